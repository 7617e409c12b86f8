"""The rights of a learner, or of the person behind a record. Their ids travel in bodies."""

from typing import Annotated

from fastapi import Path

from app.api.guard import Admin, keyed_router
from app.api.parameters import AppState, DemoName, body_examples, example
from app.services.fields import Name
from app.services.privacy import erasure, subjects
from app.services.privacy.erasure import Erased, ErasureRequest
from app.services.privacy.subjects import Subject, SubjectRequest

router = keyed_router("Access and erasure")

Imported = Annotated[Name, Path(**example("copy"))]


@router.post("/datasets/{name}/subject-access", summary="Export all that is held about one person")
def export_subject(
    principal: Admin,
    state: AppState,
    name: DemoName,
    body: Annotated[SubjectRequest, body_examples(demo={"id": "u0017"})],
) -> Subject:
    return subjects.export_subject(state.versions, principal, name, body.id)


@router.post("/datasets/{name}/erasures", summary="Erase learners or records")
def erase(
    principal: Admin,
    state: AppState,
    name: DemoName,
    body: Annotated[ErasureRequest, body_examples(demo={"ids": ["u1999"]})],
) -> Erased:
    """From this dataset and all that was made from it. Versions hold no one, and stay as they are.

    The embedded store is then rewritten, which takes time in proportion to its size, so send many ids in one call.
    """
    return erasure.erase(state.database, principal, name, body.ids)


@router.post("/models/{name}/subject-access", summary="Export one learner's sessions")
def export_sessions(
    principal: Admin,
    state: AppState,
    name: Imported,
    body: Annotated[SubjectRequest, body_examples(demo={"id": "u0017"})],
) -> Subject:
    """For a model with no dataset, such as an imported bank. A dataset's call covers the others."""
    return subjects.export_from_model(state.versions, principal, name, body.id)


@router.post("/models/{name}/erasures", summary="Erase learners' sessions")
def erase_sessions(
    principal: Admin,
    state: AppState,
    name: Imported,
    body: Annotated[ErasureRequest, body_examples(demo={"ids": ["u0017"]})],
) -> Erased:
    """For a model with no dataset, such as an imported bank. A dataset's call covers the others."""
    return erasure.erase_from_model(state.database, principal, name, body.ids)

"""All that is held about a learner or a record."""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, Field

from app.problems import ConflictError
from app.services.auth import audit_trail
from app.services.auth.principal import Principal
from app.services.datasets.catalogue import find_dataset
from app.services.fields import Id, Request
from app.services.kinds import KINDS
from app.services.registry.cache import VersionCache
from app.services.registry.models import find_model
from app.services.sessions.shapes import Transcript
from app.services.sessions.transcripts import of_learner
from app.storage import queries
from app.storage.database import Connection, Row

Rows = list[dict[str, Any]]


class SubjectRequest(Request):
    id: Id = Field(description="Of a learner, or of a record.")


class Subject(BaseModel):
    """Every list is empty for an id that is not held."""

    id: str
    rows: Rows = Field([], description="Responses or records, each with the upload that brought it.")
    superseded_rows: Rows = Field([], description="Duplicates, and scores that were replaced. They count for nothing.")
    pseudo_groups: Rows = []
    sessions: list[Transcript]
    learner_parameters: Rows = Field([], description="Of versions whose method stores some for each learner.")
    limited: bool = Field(
        False, description="Whether models that this key cannot reach, and leaves out, may hold more."
    )


def export_subject(cache: VersionCache, principal: Principal, name: str, subject: str) -> Subject:
    with cache.database.read() as connection:
        dataset = find_dataset(connection, principal, name)
        found, around = (
            KINDS[dataset["kind"]].rows_of(connection, dataset, subject),
            queries.versions.around(connection, dataset),
        )
        reached = [one for one in around if principal.reaches(one["lineage"]["dataset"], one["model"])]
        found["pseudo_groups"] = list(_memberships(connection, principal, dataset, subject))
        found["learner_parameters"] = [
            {"model": version["model"], "version": version["version"], "parameters": row.tolist()}
            for version in reached
            for row in queries.versions.learners(connection, version["id"], [subject]).values()
        ]
    sessions = of_learner(cache, principal, [version["id"] for version in reached], subject)
    with cache.database.write() as connection:
        audit_trail.record(connection, principal, "export", dataset=name, what="subject")
    return Subject(id=subject, sessions=sessions, limited=len(reached) < len(around), **found)


def export_from_model(cache: VersionCache, principal: Principal, name: str, subject: str) -> Subject:
    """For a model whose versions have no dataset, where a learner is only in sessions."""
    with cache.database.write() as connection:
        version_ids = versions_without_data(connection, principal, name)
        audit_trail.record(connection, principal, "export", model=name, what="subject")
    return Subject(id=subject, sessions=of_learner(cache, principal, version_ids, subject))


def versions_without_data(connection: Connection, principal: Principal, name: str) -> list[int]:
    """The ids of a model's versions, if none has a dataset."""
    own = queries.versions.of_model(connection, find_model(connection, principal, name)["id"])
    for dataset in (version["lineage"]["dataset"] for version in own if version["dataset_id"]):
        raise ConflictError(
            f"Model `{name}` reads dataset `{dataset}`, which holds more. Make this call on the dataset."
        )
    return [version["id"] for version in own]


def _memberships(connection: Connection, principal: Principal, dataset: Row, subject: str) -> Iterator[dict[str, Any]]:
    for matrix in queries.pseudo_groups.of_dataset(connection, dataset["id"]):
        if principal.limits.allow_model(matrix["model"]):
            ids, membership = queries.pseudo_groups.rows(connection, matrix)
            for groups in (membership[row] for row, name in enumerate(ids) if name == subject):
                yield {"pseudo_groups": matrix["id"], "model": matrix["model"], "groups": groups.nonzero()[0].tolist()}

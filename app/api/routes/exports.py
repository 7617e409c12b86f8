"""Diagnoses and predictions in bulk, streamed."""

from collections.abc import Iterable
from functools import partial
from itertools import chain
from typing import IO, Annotated, Any

import pyarrow as pa
from fastapi import Query, Request
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, ConfigDict, Field

from app.api.files import download, file_body, with_file
from app.api.guard import Admin, keyed_router
from app.api.parameters import AppState
from app.api.state import State
from app.services.auth import audit_trail
from app.services.auth.principal import Principal
from app.services.fields import Id
from app.services.kinds import KINDS
from app.services.registry.loaded import Loaded
from app.services.serving import exports
from app.services.serving.diagnoses import concept_indexes
from app.services.serving.evidence import logged_evidence
from app.services.serving.requests import Reference
from app.tables.formats.writing import MEDIA_TYPES, Format, as_file
from app.tables.readers.prediction_inputs import PredictionOptions

router = keyed_router("Exports")

FILE: dict[int | str, dict[str, Any]] = {
    200: {"content": {kind: {"schema": {"type": "string"}} for kind in MEDIA_TYPES.values()}}
}
PAIRS = file_body("learner_id,exercise_id\nu0017,e04\n", [{"learner_id": "u0017", "exercise_id": "e04"}])


class ExportQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    model: Reference = Field(examples=["demo"])
    format: Format = "csv"


class DiagnosesQuery(ExportQuery):
    concept: list[Id] | None = Field(
        None, description="A concept to give columns to. Repeat it for more. All if not given."
    )
    with_concepts: bool = Field(True, description="False leaves out every concept.")


class PredictionsQuery(PredictionOptions, ExportQuery):
    pass


@router.get(
    "/exports/diagnoses", summary="Export every learner's diagnosis", response_class=StreamingResponse, responses=FILE
)
def export_diagnoses(principal: Admin, state: AppState, query: Annotated[DiagnosesQuery, Query()]) -> StreamingResponse:
    """One row for each learner of the version's dataset, sorted by id."""
    loaded = state.versions.get(principal, query.model)
    concepts = concept_indexes(loaded, (query.concept or None) if query.with_concepts else [])
    blocks = exports.stored_learners(state.database, loaded, exports.learners_per_block(loaded, concepts))
    tables = (
        exports.diagnosis_table(loaded, ids, logged_evidence(state.database, loaded, ids), concepts) for ids in blocks
    )
    return _stream(state, principal, tables, loaded, "diagnoses", query.format)


@router.post(
    "/exports/predictions",
    summary="Export predictions for a file",
    response_class=StreamingResponse,
    responses=FILE,
    openapi_extra=PAIRS,
)
async def export_predictions(
    principal: Admin, request: Request, state: AppState, query: Annotated[PredictionsQuery, Query()]
) -> StreamingResponse:
    """The body is a file of records, or of `learner_id` and `exercise_id`. It is not stored, and its order is kept."""

    def predict(file: IO[bytes]) -> StreamingResponse:
        loaded, limit = state.versions.get(principal, query.model), state.settings.max_upload_bytes
        evidence_of = partial(logged_evidence, state.database, loaded)
        tables, _ = KINDS[loaded.kind].predict_file(loaded, file, query, limit, evidence_of)
        return _stream(state, principal, tables, loaded, "predictions", query.format)

    return await with_file(request, predict)


def _stream(
    state: State, principal: Principal, tables: Iterable[pa.Table], loaded: Loaded, what: str, format: Format
) -> StreamingResponse:
    pieces = as_file(tables, format)
    first = next(pieces)  # while a fault can still be answered with a problem document
    with state.database.write() as connection:
        audit_trail.record(
            connection,
            principal,
            "export",
            dataset=loaded.dataset,
            model=loaded.model,
            version=loaded.version,
            what=what,
        )
    headers = download(f"{loaded.model}-{loaded.version}-{what}.{format}")
    return StreamingResponse(chain([first], pieces), media_type=MEDIA_TYPES[format], headers=headers)

"""Diagnoses and predictions."""

from collections.abc import Callable
from typing import Annotated

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic_core import to_json

from app.api.guard import keyed_router, needs
from app.api.parameters import body_examples
from app.api.state import state_of
from app.services import serving
from app.services.loaded import Loaded
from app.services.serving_requests import BatchRequest, DiagnoseRequest, PredictRequest
from app.storage.database import Database

router = keyed_router("Serving")

QUICK = 300  # responses and concepts that take less time to score than a thread takes to wake

INLINE = [{"exercise_id": "e04", "correct": 1}, {"exercise_id": "e17", "correct": 0}]
DIAGNOSE = body_examples(
    logged={"model": "demo", "learner_id": "u0017"},
    inline={"model": "demo", "responses": INLINE},
    both={"model": "demo@2", "learner_id": "u0017", "responses": INLINE},
)
BATCH = body_examples(demo={"model": "demo", "learners": [{"learner_id": "u0017"}, {"responses": INLINE}]})
PREDICT = body_examples(pairs={"model": "demo", "pairs": [{"learner_id": "u0017", "exercise_id": "e04"}]})


@router.post(
    "/diagnose", summary="Diagnose a learner", response_model=serving.Diagnosis, openapi_extra=needs("diagnose")
)
async def diagnose(request: Request, body: Annotated[DiagnoseRequest, DIAGNOSE]) -> Response:
    """Any learner, seen in training or not. A response that was logged a moment ago counts."""
    state = state_of(request)
    loaded = state.versions.at_hand(body.model) if body.learner_id is None else None
    if loaded and len(body.responses or ()) + len(loaded.scorer.concept_ids) <= QUICK:
        return _json(serving.diagnose(state.database, loaded, body))
    return await _answer(request, body.model, lambda database, loaded: serving.diagnose(database, loaded, body))


@router.post(
    "/diagnose/batch",
    summary="Diagnose many learners",
    response_model=serving.Diagnoses,
    openapi_extra=needs("diagnose"),
)
async def diagnose_batch(request: Request, body: Annotated[BatchRequest, BATCH]) -> Response:
    """In the order asked. An unknown learner gets an `error` in their place, and fails no one else."""
    return await _answer(
        request, body.model, lambda database, loaded: serving.diagnose_batch(database, loaded, body.learners)
    )


@router.post("/predict", summary="Predict answers", response_model=serving.Predictions, openapi_extra=needs("diagnose"))
async def predict(request: Request, body: Annotated[PredictRequest, PREDICT]) -> Response:
    """The chance that each learner gets each exercise right, in the order asked."""
    return await _answer(
        request, body.model, lambda database, loaded: serving.predict_pairs(database, loaded, body.pairs)
    )


async def _answer(request: Request, model: str, work: Callable[[Database, Loaded], object]) -> Response:
    state = state_of(request)
    return await run_in_threadpool(lambda: _json(work(state.database, state.versions.get(model))))


def _json(answer: object) -> Response:
    return Response(to_json(answer), media_type="application/json")

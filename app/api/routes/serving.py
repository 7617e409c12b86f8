"""Diagnoses, predictions and recommendations."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import Request, Response

from app.api.answering import answer_with, as_json
from app.api.guard import MayDiagnose, keyed_router
from app.api.parameters import body_examples
from app.api.state import state_of
from app.services.auth.principal import Principal
from app.services.records.predictions import predict_records
from app.services.registry.loaded import Loaded
from app.services.responses import predictions
from app.services.serving import diagnoses
from app.services.serving.answers import Predictions
from app.services.serving.evidence import unknown_learner
from app.services.serving.requests import BatchRequest, DiagnoseRequest, PredictRequest, RecommendRequest
from app.storage.database import Database

router = keyed_router("Serving")

QUICK = 300  # responses and concepts that take less time to score than a thread takes to wake

INLINE = [{"exercise_id": "e04", "correct": 1}, {"exercise_id": "e17", "correct": 0}]
DIAGNOSE = body_examples(
    logged={"model": "demo", "learner_id": "u0017"},
    inline={"model": "demo", "responses": INLINE},
    both={"model": "demo@2", "learner_id": "u0017", "responses": INLINE, "concepts": ["c0"]},
)
BATCH = body_examples(demo={"model": "demo", "learners": [{"learner_id": "u0017"}, {"responses": INLINE}]})
CLASS = body_examples(demo={"model": "demo", "learners": [{"learner_id": f"u001{n}"} for n in range(4)]})
RECOMMEND = body_examples(demo={"model": "demo", "learner_id": "u0017", "count": 3, "target_probability": 0.7})
PREDICT = body_examples(pairs={"model": "demo", "pairs": [{"learner_id": "u0017", "exercise_id": "e04"}]})


def _route(path: str, summary: str, answer: type) -> Callable[[Callable[..., Any]], Any]:
    return router.post(path, summary=summary, response_model=answer)


async def _answer(
    request: Request, principal: Principal, body: Any, work: Callable[[Database, Loaded, Any], object]
) -> Response:
    return await answer_with(
        request, principal, body.model, lambda loaded: work(state_of(request).database, loaded, body)
    )


@_route("/diagnose", "Diagnose a learner", diagnoses.Diagnosis)
async def diagnose(principal: MayDiagnose, request: Request, body: Annotated[DiagnoseRequest, DIAGNOSE]) -> Response:
    """Any learner, seen in training or not. A response that was logged a moment ago counts."""
    state = state_of(request)
    loaded, concepts = (
        await state.version(principal, body.model),
        None if body.concepts is None else tuple(body.concepts),
    )
    size = len(body.responses or ()) + len(loaded.responses.concept_ids if concepts is None else concepts)
    found = await state.batcher.run(
        diagnoses.diagnose_each,
        state.database,
        loaded,
        concepts,
        item=body,
        lane=size > QUICK,
        in_thread=size > QUICK or body.learner_id is not None,
    )
    if found is None:
        raise unknown_learner(loaded)
    return as_json(found)


@_route("/diagnose/batch", "Diagnose many learners", diagnoses.Diagnoses)
async def diagnose_batch(principal: MayDiagnose, request: Request, body: Annotated[BatchRequest, BATCH]) -> Response:
    """In the order asked. An unknown learner gets an `error` in their place, and fails no one else."""
    return await _answer(request, principal, body, diagnoses.diagnose_batch)


@_route("/diagnose/summary", "Summarise a class by concept", diagnoses.Summary)
async def summarise(principal: MayDiagnose, request: Request, body: Annotated[BatchRequest, CLASS]) -> Response:
    """The spread of mastery, and how many learners were assessed and are weak. Unknown learners are left out."""
    return await _answer(request, principal, body, diagnoses.summarise_learners)


@_route("/recommend", "Recommend the next exercises", predictions.Recommendations)
async def recommend(principal: MayDiagnose, request: Request, body: Annotated[RecommendRequest, RECOMMEND]) -> Response:
    """Weak concepts take turns, weakest first, each with its exercise nearest to the target chance.

    Exercises that the learner has answered right are left out, and so are suspect ones unless `exercises` names them.
    """
    return await _answer(request, principal, body, predictions.recommend)


@_route("/predict", "Predict answers or labels", Predictions)
async def predict(principal: MayDiagnose, request: Request, body: Annotated[PredictRequest, PREDICT]) -> Response:
    """The chance that each learner gets each exercise right, or that each record is positive, in the order asked."""
    return await _answer(request, principal, body, _predictions)


def _predictions(database: Database, loaded: Loaded, body: PredictRequest) -> Predictions:
    if body.pairs is None:
        return predict_records(loaded, body.records or [])
    return predictions.predict_pairs(database, loaded, body.pairs)

"""The chance that a learner gets an exercise right, and the exercises that they should try next."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from typing_extensions import TypedDict

from app.core.cognitive.scoring import recommendation
from app.core.cognitive.scoring.scorer import PairPredictions
from app.services.registry.loaded import Loaded
from app.services.serving.answers import Answer, Predictions, predictions
from app.services.serving.diagnoses import concept_indexes
from app.services.serving.evidence import Evidence, gather, logged_evidence, unknown_learner
from app.services.serving.requests import Pair, RecommendRequest
from app.storage.database import Database

_UNKNOWN: tuple[list[str], ...] = ([], ["learner_id"], ["exercise_id"], ["learner_id", "exercise_id"])


class Recommendation(TypedDict):
    exercise_id: str
    probability: Annotated[float, Field(description="The calibrated chance of success.")]
    weak_concept_id: Annotated[str | None, Field(description="The weakness that it is for, if it is for one.")]


class Recommendations(Answer):
    recommendations: Annotated[list[Recommendation], Field(description="The best first. Empty if nothing is left.")]
    unknown_exercises: Annotated[list[str], Field(description="Attempted or allowed, but not in this version.")]


def predict_pairs(database: Database, loaded: Loaded, pairs: Sequence[Pair]) -> Predictions:
    places = {name: place for place, name in enumerate(dict.fromkeys(pair["learner_id"] for pair in pairs))}
    evidence = logged_evidence(database, loaded, list(places))
    learner = np.array([places[pair["learner_id"]] for pair in pairs], np.int32)
    found, unknown = predict(loaded, evidence, learner, evidence.exercises.of([pair["exercise_id"] for pair in pairs]))
    answers = predictions(found.predicted, found.probability, found.fair_probability, unknown)
    if reason := loaded.responses.fair_unavailable:
        for answer in answers:
            if answer["fair_probability"] is None:
                answer["fair_unavailable"] = reason
    return {"model": loaded.model, "version": loaded.version, "predictions": answers}


def predict(
    loaded: Loaded, evidence: Evidence, learner: NDArray[np.int32], exercise: NDArray[np.int32]
) -> tuple[PairPredictions, list[list[str]]]:
    """For pairs of indexes into `evidence`, with each pair's fields that are new to the version."""
    responses = loaded.responses.evidence(evidence.attempts, len(evidence.known))
    unknown = (np.diff(responses.starts.numpy()) == 0)[learner] + 2 * (exercise >= len(evidence.exercises.known))
    found = loaded.responses.predict(responses, learner, exercise, evidence.rows)
    return found, [_UNKNOWN[fields] for fields in unknown.tolist()]


def recommend(database: Database, loaded: Loaded, request: RecommendRequest) -> Recommendations:
    scorer, evidence = loaded.responses, gather(database, loaded, [request])
    if not evidence.known[0]:
        raise unknown_learner(loaded)
    chosen = recommendation.recommend(
        scorer,
        evidence.attempts,
        count=request.count,
        target=request.target_probability,
        concepts=concept_indexes(loaded, request.concepts),
        exercises=None if request.exercises is None else evidence.exercises.of(request.exercises).tolist(),
    )
    return {
        "model": loaded.model,
        "version": loaded.version,
        "recommendations": [
            {
                "exercise_id": scorer.model.exercise_ids[one.exercise],
                "probability": round(one.probability, 6),
                "weak_concept_id": None if one.weak_concept is None else scorer.concept_ids[one.weak_concept],
            }
            for one in chosen
        ],
        "unknown_exercises": sorted(evidence.exercises.unknown),
    }

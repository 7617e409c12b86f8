"""Diagnoses and predictions. Answers are plain dictionaries, because they are many and built from trusted parts."""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from typing_extensions import TypedDict

from app.problems import TooLargeError, UnknownLearnerError
from app.services.evidence import gather
from app.services.loaded import Loaded
from app.services.serving_requests import Learner, Pair
from app.storage.database import Database

MAX_CONCEPT_FIGURES = 1_000_000

Fair = Annotated[float | None, Field(description="The fair model's output. Null on a base version.")]


class ConceptMastery(TypedDict):
    concept_id: str
    fair_mastery: Fair
    mastery: Annotated[float, Field(description="The calibrated share of the concept's exercises that they get right.")]
    mastery_standard_error: float
    response_count: Annotated[int, Field(description="0 says that mastery is inferred from other concepts.")]


class Diagnosis(TypedDict):
    model: str
    version: int
    fair_proficiency: Fair
    proficiency: Annotated[float, Field(description="The calibrated share of the bank that the learner gets right.")]
    ability: Annotated[float, Field(description="In standard deviations of the cohort.")]
    ability_standard_error: float
    response_count: Annotated[int, Field(description="The responses that count: one for each known exercise.")]
    repeated_attempts: Annotated[int, Field(description="Other attempts at those exercises, which do not count.")]
    unknown_exercises: Annotated[list[str], Field(description="Attempted, but not in this version. They do not count.")]
    concepts: list[ConceptMastery]


class Failure(TypedDict):
    error: Annotated[dict[str, str | int], Field(description="The problem document that the learner would get alone.")]


class Diagnoses(TypedDict):
    model: str
    version: int
    diagnoses: list[Diagnosis | Failure]


class Prediction(TypedDict):
    predicted: Annotated[bool, Field(description="The decision. A fair version says true as often as its base does.")]
    fair_probability: Fair
    probability: Annotated[float, Field(description="The calibrated chance.")]
    unknown: Annotated[list[str], Field(description="The fields whose value is new to the version, and got the prior.")]


class Predictions(TypedDict):
    model: str
    version: int
    predictions: list[Prediction]


def diagnose(database: Database, loaded: Loaded, learner: Learner) -> Diagnosis:
    (found,) = _diagnose(database, loaded, [learner])
    if found is None:
        raise _unknown_learner()
    return found


def diagnose_batch(database: Database, loaded: Loaded, learners: Sequence[Learner]) -> Diagnoses:
    """In the order asked. An unknown learner gets an error in their place."""
    concepts = len(loaded.scorer.concept_ids)
    if len(learners) * concepts > MAX_CONCEPT_FIGURES:
        most = MAX_CONCEPT_FIGURES // concepts
        raise TooLargeError(f"With {concepts:,} concepts, a batch takes {most:,} learners at most. Send it in parts.")
    failure = Failure(error=_unknown_learner().document())
    found = [diagnosis or failure for diagnosis in _diagnose(database, loaded, learners)]
    return {"model": loaded.model, "version": loaded.version, "diagnoses": found}


def predict_pairs(database: Database, loaded: Loaded, pairs: Sequence[Pair]) -> Predictions:
    places = {name: place for place, name in enumerate(dict.fromkeys(pair["learner_id"] for pair in pairs))}
    evidence = gather(database, loaded, [Learner.model_construct(learner_id=name) for name in places])
    responses = loaded.scorer.evidence(evidence.attempts, len(places))
    learner = np.array([places[pair["learner_id"]] for pair in pairs], np.int32)
    exercise = evidence.exercises.of([pair["exercise_id"] for pair in pairs])
    found = loaded.scorer.predict(responses, learner, exercise)
    unknown = (np.diff(responses.starts.numpy()) == 0)[learner] + 2 * (exercise >= len(evidence.exercises.known))
    fields: tuple[list[str], ...] = ([], ["learner_id"], ["exercise_id"], ["learner_id", "exercise_id"])
    plain, fair = _twins(found.probability, found.fair_probability)
    predictions: list[Prediction] = [
        {"predicted": predicted, "fair_probability": fair_chance, "probability": chance, "unknown": fields[new]}
        for predicted, fair_chance, chance, new in zip(
            found.predicted.tolist(), fair, plain, unknown.tolist(), strict=True
        )
    ]
    return {"model": loaded.model, "version": loaded.version, "predictions": predictions}


def _diagnose(database: Database, loaded: Loaded, learners: Sequence[Learner]) -> list[Diagnosis | None]:
    scorer, evidence = loaded.scorer, gather(database, loaded, learners)
    found = scorer.diagnose(scorer.evidence(evidence.attempts, len(learners)))
    ability, ability_error = _listed(found.ability), _listed(found.ability_standard_error)
    (share, fair), error = _twins(found.share_right, found.fair_share_right), _listed(found.standard_error)
    count, unknown, attempts = found.response_count.tolist(), evidence.unknown_exercises(), evidence.attempts
    attempted = np.bincount(
        attempts.learner[attempts.exercise < len(scorer.exercise_index)], minlength=len(learners)
    ).tolist()
    return [
        {
            "model": loaded.model,
            "version": loaded.version,
            "fair_proficiency": fair[at][0],
            "proficiency": share[at][0],
            "ability": ability[at],
            "ability_standard_error": ability_error[at],
            "response_count": count[at][0],
            "repeated_attempts": attempted[at] - count[at][0],
            "unknown_exercises": unknown.get(at, []),
            "concepts": [
                {"concept_id": name, "fair_mastery": f, "mastery": m, "mastery_standard_error": e, "response_count": n}
                for name, f, m, e, n in zip(
                    scorer.concept_ids, fair[at][1:], share[at][1:], error[at][1:], count[at][1:], strict=True
                )
            ],
        }
        if learner.responses is not None or learner.learner_id in evidence.logged
        else None
        for at, learner in enumerate(learners)
    ]


def _unknown_learner() -> UnknownLearnerError:
    return UnknownLearnerError(
        "No response is logged for that `learner_id` in the version's dataset. Log some, send them in `responses`, "
        'or send `"responses": []` for the prior.'
    )


def _listed(values: NDArray[np.float32]) -> Any:
    """To six places, past which single precision is noise."""
    return values.astype(np.float64).round(6).tolist()


def _twins(plain: NDArray[np.float32], fair: NDArray[np.float32] | None) -> tuple[Any, Any]:
    return _listed(plain), np.full(plain.shape, None).tolist() if fair is None else _listed(fair)

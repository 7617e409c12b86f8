"""Diagnoses of one learner, of a batch, and of a class as a whole."""

from collections.abc import Sequence
from typing import Annotated, NotRequired

import numpy as np
from pydantic import Field
from typing_extensions import TypedDict

from app.core.cognitive.scoring.mastery import summarise
from app.problems import InvalidRequestError, TooLargeError
from app.services.registry.loaded import Loaded
from app.services.serving.answers import Answer, Fair, FairUnavailable, listed, twins
from app.services.serving.evidence import Evidence, distinct, gather, unknown_learner
from app.services.serving.requests import BatchRequest, Learner
from app.storage.database import Database

MAX_CONCEPT_FIGURES = 1_000_000
MAX_UNKNOWN_EXERCISES = 1_000_000


class ConceptMastery(TypedDict):
    concept_id: str
    fair_mastery: Fair
    mastery: Annotated[float, Field(description="The calibrated share of the concept's exercises that they get right.")]
    mastery_standard_error: float
    response_count: int
    assessed: Annotated[
        bool, Field(description="False with no response: mastery is then inferred from other concepts.")
    ]
    weak: Annotated[bool, Field(description="Attempted, and clearly worse than the learner's ability predicts.")]


class Diagnosis(Answer):
    fair_proficiency: Fair
    proficiency: Annotated[
        float, Field(description="The calibrated share right, of the bank that set the model's scale.")
    ]
    ability: Annotated[float, Field(description="In standard deviations of the cohort that set the model's scale.")]
    ability_standard_error: float
    response_count: Annotated[int, Field(description="The responses that count: one for each known exercise.")]
    repeated_attempts: Annotated[int, Field(description="Other attempts at those exercises, which do not count.")]
    unknown_exercises: Annotated[list[str], Field(description="Attempted, but not in this version. They do not count.")]
    concepts: list[ConceptMastery]
    fair_unavailable: NotRequired[FairUnavailable]


class Failure(TypedDict):
    error: Annotated[dict[str, str | int], Field(description="The problem document that the learner would get alone.")]


class Diagnoses(Answer):
    diagnoses: list[Diagnosis | Failure]


class Spread(TypedDict):
    mean: float
    fair_mean: Fair
    quartiles: Annotated[list[float], Field(description="The lower quartile, the median and the upper quartile.")]


class ConceptSummary(TypedDict):
    concept_id: str
    mastery: Annotated[Spread, Field(description="Over all the learners, those who were not assessed included.")]
    assessed_learners: int
    weak_learners: int
    response_count: int


class Summary(Answer):
    learners: Annotated[int, Field(description="How many are summarised.")]
    unknown_learners: Annotated[list[int], Field(description="The positions, from 0, of those who are left out.")]
    proficiency: Spread
    concepts: list[ConceptSummary]


def diagnose_each(
    database: Database, loaded: Loaded, concepts: Sequence[str] | None, learners: Sequence[Learner]
) -> list[Diagnosis | None]:
    """In the order asked, with None for an unknown learner."""
    chosen, (asked, places) = concept_indexes(loaded, concepts), distinct(learners)
    evidence = gather(database, loaded, asked)
    found = describe(loaded, evidence, chosen)
    return [found[place] if evidence.known[place] else None for place in places]


def diagnose_batch(database: Database, loaded: Loaded, request: BatchRequest) -> Diagnoses:
    """An unknown learner gets an error in their place."""
    _batch_concepts(loaded, request)
    found = diagnose_each(database, loaded, request.concepts, request.learners)
    if sum(len(one["unknown_exercises"]) for one in found if one) > MAX_UNKNOWN_EXERCISES:
        raise TooLargeError(
            f"The answer would list over {MAX_UNKNOWN_EXERCISES:,} `unknown_exercises`. Send fewer learners, or train "
            "a version that has their exercises."
        )
    failure = Failure(error=unknown_learner(loaded).document())
    return {"model": loaded.model, "version": loaded.version, "diagnoses": [one or failure for one in found]}


def summarise_learners(database: Database, loaded: Loaded, request: BatchRequest) -> Summary:
    """A list of learners by concept, for a teacher's view of a class."""
    scorer, concepts = loaded.responses, _batch_concepts(loaded, request)
    asked, places = distinct(request.learners)
    evidence = gather(database, loaded, asked)
    if not any(evidence.known):
        raise (
            unknown_learner(loaded)
            if evidence.known
            else InvalidRequestError("`learners` is empty. Name at least one.")
        )
    known = [place for place in places if evidence.known[place]]
    found = summarise(evidence.diagnoses(scorer, concepts).take(known))
    spreads = [
        Spread(mean=mean, fair_mean=fair, quartiles=quartiles)
        for mean, fair, quartiles in zip(*twins(found.mean, found.fair_mean), listed(found.quartiles.T), strict=True)
    ]
    counts = (column.tolist()[1:] for column in (found.assessed_learners, found.weak_learners, found.response_count))
    return {
        "model": loaded.model,
        "version": loaded.version,
        "learners": len(known),
        "unknown_learners": [at for at, place in enumerate(places) if not evidence.known[place]],
        "proficiency": spreads[0],
        "concepts": [
            ConceptSummary(
                concept_id=name, mastery=spread, assessed_learners=assessed, weak_learners=weak, response_count=n
            )
            for name, spread, assessed, weak, n in zip(
                concept_names(loaded, concepts), spreads[1:], *counts, strict=True
            )
        ],
    }


def describe(loaded: Loaded, evidence: Evidence, concepts: Sequence[int] | None) -> list[Diagnosis]:
    """A diagnosis for each learner of `evidence`."""
    scorer, attempts, learners = loaded.responses, evidence.attempts, len(evidence.known)
    found = evidence.diagnoses(scorer, concepts)
    ability, ability_error = listed(found.ability), listed(found.ability_standard_error)
    (share, fair), error = twins(found.share_right, found.fair_share_right), listed(found.standard_error)
    count, weak, unknown = found.response_count.tolist(), found.weak.tolist(), evidence.unknown_exercises()
    attempted = np.bincount(attempts.learner[attempts.exercise < len(scorer.exercise_index)], minlength=learners)
    names = concept_names(loaded, concepts)
    described: list[Diagnosis] = [
        {
            "model": loaded.model,
            "version": loaded.version,
            "fair_proficiency": fair[at][0],
            "proficiency": share[at][0],
            "ability": ability[at],
            "ability_standard_error": ability_error[at],
            "response_count": count[at][0],
            "repeated_attempts": total - count[at][0],
            "unknown_exercises": unknown.get(at, []),
            "concepts": [
                {
                    "concept_id": name,
                    "fair_mastery": fair[at][column],
                    "mastery": share[at][column],
                    "mastery_standard_error": error[at][column],
                    "response_count": count[at][column],
                    "assessed": count[at][column] > 0,
                    "weak": weak[at][column],
                }
                for column, name in enumerate(names, start=1)
            ],
        }
        for at, total in enumerate(attempted.tolist())
    ]
    if reason := scorer.fair_unavailable:
        for diagnosis in described:
            if diagnosis["fair_proficiency"] is None:
                diagnosis["fair_unavailable"] = reason
    return described


def concept_indexes(loaded: Loaded, names: Sequence[str] | None) -> list[int] | None:
    """None stands for all concepts."""
    index = loaded.responses.concept_index
    for place, name in enumerate(names or ()):
        if name not in index:
            remedy = "A diagnosis without `concepts` lists them." if index else "Upload a Q-matrix, and train again."
            raise InvalidRequestError(f"`concepts[{place}]` is not a concept of this version. {remedy}")
    return None if names is None else [index[name] for name in dict.fromkeys(names)]


def _batch_concepts(loaded: Loaded, request: BatchRequest) -> list[int] | None:
    concepts = concept_indexes(loaded, request.concepts)
    count = len(concept_names(loaded, concepts))
    if len(request.learners) * count > MAX_CONCEPT_FIGURES:
        raise TooLargeError(
            f"With {count:,} concepts, one call takes {MAX_CONCEPT_FIGURES // count:,} learners at most. Send fewer, "
            "or name those that you need in `concepts`."
        )
    return concepts


def concept_names(loaded: Loaded, concepts: Sequence[int] | None) -> Sequence[str]:
    names = loaded.responses.concept_ids
    return names if concepts is None else [names[index] for index in concepts]

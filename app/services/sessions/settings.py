"""An adaptive test's settings as users give them, for the API and the command line alike."""

import hashlib
from collections.abc import Iterable, Mapping
from typing import Annotated

import numpy as np
from pydantic import Field

from app.core.cognitive.adaptive.exposure import Usage
from app.core.cognitive.adaptive.rules import Quota, Rules
from app.core.cognitive.adaptive.step import AdaptiveTest
from app.core.cognitive.scoring.scorer import ResponseScorer
from app.core.errors import UnsuitableDataError
from app.services.fields import BoundedList, Id, Request
from app.services.serving.requests import MAX_RESPONSES

MAX_LENGTH = 1000
MAX_CONCEPTS = 200

Count = Annotated[int, Field(ge=0, le=MAX_LENGTH)]


class ConceptQuota(Request):
    """How many of a test's exercises involve a concept. An exercise counts toward each of its concepts."""

    concept_id: Id
    minimum: Count = 0
    maximum: Count | None = None


class AdaptiveSettings(Request):
    """How a test chooses its exercises, and when it stops. Abilities are on the version's scale."""

    max_exercises: int = Field(Rules.max_exercises, ge=1, le=MAX_LENGTH, description="The test stops at this length.")
    min_exercises: int = Field(
        Rules.min_exercises, ge=1, le=MAX_LENGTH, description="It does not stop on precision or a decision before this."
    )
    target_standard_error: float | None = Field(
        None,
        gt=0,
        description="Stops once the standard error of ability, or of that in each of `concepts`, is this low.",
    )
    cut_score: float | None = Field(
        None, description="The ability that passes. Stops once the learner is above or below it with `confidence`."
    )
    confidence: float = Field(Rules.confidence, gt=0.5, lt=1, description="How sure a pass or a fail must be.")
    concepts: BoundedList[Id] | None = Field(
        None,
        min_length=1,
        max_length=MAX_CONCEPTS,
        description="Measures these, and asks only their exercises. If not given, it measures overall ability.",
    )
    quotas: BoundedList[ConceptQuota] = Field(
        [], max_length=MAX_CONCEPTS, description="The least and the most exercises to ask from some concepts."
    )
    allowed_exercises: BoundedList[Id] | None = Field(
        None, max_length=MAX_RESPONSES, description="Asks only these. If not given, any that is not suspect."
    )
    excluded_exercises: BoundedList[Id] = Field([], max_length=MAX_RESPONSES, description="Never asks these.")
    max_exposure: float | None = Field(
        None, gt=0, le=1, description="The largest share of candidates who may see any one exercise."
    )

    def on(self, scorer: ResponseScorer) -> AdaptiveTest:
        """Raises UnsuitableDataError for an id that the version lacks, and for settings that cannot be met."""
        exercises, concepts, allowed = scorer.exercise_index, scorer.concept_index, self.allowed_exercises
        with_quota = _indexes("quotas", (quota.concept_id for quota in self.quotas), concepts, "a concept")
        if len(set(with_quota)) < len(with_quota):
            raise UnsuitableDataError("`quotas` names a concept twice. Give each concept one quota.")
        rules = Rules(
            max_exercises=self.max_exercises,
            min_exercises=self.min_exercises,
            target_standard_error=self.target_standard_error,
            cut_score=self.cut_score,
            confidence=self.confidence,
            concepts=tuple(sorted({*_indexes("concepts", self.concepts or (), concepts, "a concept")})),
            quotas=tuple(Quota(at, own.minimum, own.maximum) for at, own in zip(with_quota, self.quotas, strict=True)),
            allowed=None if allowed is None else _indexes("allowed_exercises", allowed, exercises, "an exercise"),
            # One list of exclusions can serve every version, whichever exercises it has.
            excluded=tuple(exercises[name] for name in self.excluded_exercises if name in exercises),
            max_exposure=self.max_exposure,
        )
        return AdaptiveTest(scorer, rules)


def keyed_test(scorer: ResponseScorer, settings: bytes) -> tuple[AdaptiveTest, str]:
    """The test whose settings are this JSON, and a key that it shares with those that differ only in exclusions."""
    parsed = AdaptiveSettings.model_validate_json(settings)
    shared = parsed.model_dump_json(exclude={"excluded_exercises"})
    return parsed.on(scorer), hashlib.sha256(shared.encode()).hexdigest()[:32]


def answers_of(scorer: ResponseScorer, responses: Iterable[tuple[str, bool]]) -> list[tuple[int, bool]]:
    """From exercise ids to indexes. Raises UnsuitableDataError for one that the version lacks."""
    given = list(responses)
    indexes = _indexes("responses", (name for name, _ in given), scorer.exercise_index, "an exercise")
    return [(index, correct) for index, (_, correct) in zip(indexes, given, strict=True)]


def usage_of(scorer: ResponseScorer, sessions: int, exposures: Mapping[str, int]) -> Usage:
    """From counts by exercise id. An exercise that is not there has not been asked."""
    index = scorer.exercise_index
    counts = np.zeros(len(index) + 1, np.int64)  # the last place takes exercises of other versions
    counts[[index.get(name, -1) for name in exposures]] = list(exposures.values())
    return Usage(sessions, counts[:-1])


def _indexes(field: str, names: Iterable[str], index: Mapping[str, int], what: str) -> tuple[int, ...]:
    found = tuple(index.get(name, -1) for name in names)
    if -1 in found:
        raise UnsuitableDataError(
            f"`{field}[{found.index(-1)}]` is not {what} of this version. Use the ids in its list of exercises."
        )
    return found

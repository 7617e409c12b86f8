"""A test's settings. Exercises and concepts are a version's indexes, and abilities are on its scale."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from app.core.cognitive.scoring.scorer import ResponseScorer
from app.core.errors import UnsuitableDataError


@dataclass(frozen=True)
class Quota:
    """How many of a test's exercises involve a concept."""

    concept: int
    minimum: int = 0
    maximum: int | None = None


@dataclass(frozen=True)
class Rules:
    max_exercises: int = 20
    min_exercises: int = 1
    target_standard_error: float | None = None
    cut_score: float | None = None
    confidence: float = 0.95
    concepts: tuple[int, ...] = ()
    """To measure these, and to ask only their exercises. With none, the test measures overall ability."""
    quotas: tuple[Quota, ...] = ()
    allowed: tuple[int, ...] | None = None
    excluded: tuple[int, ...] = ()
    max_exposure: float | None = None

    def __post_init__(self) -> None:
        if self.min_exercises > self.max_exercises:
            raise UnsuitableDataError("`min_exercises` is above `max_exercises`. Lower the one or raise the other.")
        if any(quota.maximum is not None and quota.minimum > quota.maximum for quota in self.quotas):
            raise UnsuitableDataError("A quota's `minimum` is above its `maximum`. Lower the one or raise the other.")

    def pool(self, scorer: ResponseScorer) -> NDArray[np.bool_]:
        """Which exercises may be asked, (exercises,)."""
        if self.allowed is None:
            pool = ~scorer.exercise_table.suspect
        else:
            pool = np.zeros(len(scorer.exercise_index), bool)
            pool[list(self.allowed)] = True
        pool[list(self.excluded)] = False
        if self.concepts:
            pool &= membership(scorer, self.concepts).any(1)
        if not pool.any():
            raise UnsuitableDataError(
                "No exercise is left to ask. Widen `allowed_exercises` or `concepts`, or shorten `excluded_exercises`. "
                "A suspect exercise is asked only if `allowed_exercises` names it."
            )
        return pool


def membership(scorer: ResponseScorer, concepts: tuple[int, ...]) -> NDArray[np.bool_]:
    """Whether each exercise involves each of `concepts`, (exercises, concepts)."""
    member = np.zeros((len(scorer.exercise_index), len(concepts)), bool)
    q_matrix = scorer.model.backbone.q_matrix
    for column, concept in enumerate(concepts):
        member[q_matrix.exercise.numpy()[q_matrix.concept.numpy() == concept], column] = True
    return member

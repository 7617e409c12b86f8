"""Simulated cohorts, with known abilities and a hidden group, for the demo, the tests and the benchmarks."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from app.core.cognitive.attempts import Attempts, Log


@dataclass(frozen=True)
class Simulation:
    """A log, and the truth behind it."""

    log: Log
    q_pairs: list[tuple[str, str]]
    ability: NDArray[np.float64]
    hidden_group: NDArray[np.bool_]
    slope: NDArray[np.float64]
    intercept: NDArray[np.float64]

    def rows(self) -> Iterator[tuple[str, str, int]]:
        """The log as (learner id, exercise id, 0 or 1)."""
        log, attempts = self.log, self.log.attempts
        columns = attempts.learner.tolist(), attempts.exercise.tolist(), attempts.correct.tolist()
        for learner, exercise, correct in zip(*columns, strict=True):
            yield log.learner_ids[learner], log.exercise_ids[exercise], int(correct)


def simulate(
    learners: int,
    exercises: int,
    responses_each: int,
    *,
    concepts: int = 0,
    group_gap: float = 0.5,
    easiness: float = 0.0,
    seed: int = 0,
) -> Simulation:
    """A 2PL cohort of mean 0 and variance 1, whose two hidden groups are `group_gap` apart in mean ability.

    Each learner answers a run of `responses_each` exercises from one of a few orders, as in a booklet design.
    `easiness` is the mean intercept.
    """
    random = np.random.default_rng(seed)
    hidden_group = random.random(learners) < 0.5
    ability = np.sqrt(1 - group_gap**2 / 4) * random.standard_normal(learners) + group_gap * (hidden_group - 0.5)
    slope, intercept = random.lognormal(0.1, 0.3, exercises), random.normal(easiness, 1.0, exercises)
    orders = random.permuted(np.tile(np.arange(exercises, dtype=np.int32), (16, 1)), axis=1)
    places = (random.integers(exercises, size=(learners, 1)) + np.arange(responses_each)) % exercises
    exercise = orders[random.integers(len(orders), size=(learners, 1)), places]
    correct = random.random(exercise.shape) < expit(slope[exercise] * ability[:, None] + intercept[exercise])
    attempts = Attempts(np.arange(learners, dtype=np.int32).repeat(responses_each), exercise.ravel(), correct.ravel())
    log = Log(_ids("u", learners), _ids("e", exercises), attempts)
    concept_ids = _ids("c", concepts)
    q_pairs = [(name, concept_ids[index % concepts]) for index, name in enumerate(log.exercise_ids) if concepts]
    return Simulation(log, q_pairs, ability, hidden_group, slope, intercept)


def _ids(prefix: str, count: int) -> list[str]:
    width = len(str(count - 1))
    return [f"{prefix}{index:0{width}}" for index in range(count)]

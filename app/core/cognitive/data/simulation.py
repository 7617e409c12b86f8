"""Simulated cohorts, with known abilities and a hidden group, for the demo, the tests and the benchmarks."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from app.core.cognitive.data.attempts import Attempts, Log
from app.core.cognitive.likelihoods.guessing import Guessing

DAY = 86_400_000_000  # microseconds
FIRST_TIME = 19_723 * DAY  # 1 January 2024


@dataclass(frozen=True)
class Simulation:
    """A log, and the truth behind it."""

    log: Log
    q_pairs: list[tuple[str, str]]
    ability: NDArray[np.float64]
    """At the learner's last response."""
    hidden_group: NDArray[np.bool_]
    slope: NDArray[np.float64]
    intercept: NDArray[np.float64]
    exercise_concepts: NDArray[np.intp]  # (exercises, concepts of each)
    offset: NDArray[np.float64] | None  # (learners, concepts)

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
    concepts_each: int = 1,
    concept_spread: float = 0.0,
    guessing: float = 0.0,
    gain: float | None = None,
    seed: int = 0,
) -> Simulation:
    """A 2PL cohort of mean 0 and variance 1, whose two hidden groups are `group_gap` apart in mean ability.

    Each learner answers a run of `responses_each` exercises from one of a few orders, as in a booklet design.
    `easiness` is the mean intercept. `concept_spread` is the standard deviation, in log odds, of a learner's offset in
    each concept. With a `gain`, responses are a day apart and ability rises by that much from the first to the last.
    """
    random = np.random.default_rng(seed)
    hidden_group = random.random(learners) < 0.5
    ability = np.sqrt(1 - group_gap**2 / 4) * random.standard_normal(learners) + group_gap * (hidden_group - 0.5)
    slope, intercept = random.lognormal(0.1, 0.3, exercises), random.normal(easiness, 1.0, exercises)
    orders = random.permuted(np.tile(np.arange(exercises, dtype=np.int32), (16, 1)), axis=1)
    places = (random.integers(exercises, size=(learners, 1)) + np.arange(responses_each)) % exercises
    exercise = orders[random.integers(len(orders), size=(learners, 1)), places]
    luck = random.random(exercise.shape)
    logit = slope[exercise] * ability[:, None] + intercept[exercise]
    # An exercise's further concepts follow its first at a distance that varies, so that concepts pair up variously.
    index = np.arange(exercises)[:, None]
    stride = 1 + index // max(concepts, 1) % max((concepts - 1) // max(concepts_each - 1, 1), 1)
    exercise_concepts = (index + stride * np.arange(concepts_each if concepts else 0)) % max(concepts, 1)
    offset, time = None, None
    if concept_spread:
        offset = random.normal(0, concept_spread, (learners, concepts))
        logit += offset[np.arange(learners)[:, None, None], exercise_concepts[exercise]].mean(2)
    if gain is not None:
        logit += slope[exercise] * gain * np.linspace(-0.5, 0.5, responses_each)
        ability, time = ability + gain / 2, np.tile(FIRST_TIME + DAY * np.arange(responses_each), learners)
    correct = luck < Guessing(guessing).chance(logit)
    learner = np.arange(learners, dtype=np.int32).repeat(responses_each)
    log = Log(_ids("u", learners), _ids("e", exercises), Attempts(learner, exercise.ravel(), correct.ravel(), time))
    concept_ids, rows = _ids("c", concepts), zip(log.exercise_ids, exercise_concepts, strict=True)
    q_pairs = [(name, concept_ids[concept]) for name, own in rows for concept in own]
    return Simulation(log, q_pairs, ability, hidden_group, slope, intercept, exercise_concepts, offset)


def _ids(prefix: str, count: int) -> list[str]:
    width = len(str(count - 1))
    return [f"{prefix}{index:0{width}}" for index in range(count)]

"""One step of an adaptive test. It keeps no state, so the same inputs give the same step on any replica."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from app.core.arrays import Floats
from app.core.cognitive.adaptive.exposure import Usage, load_without_counts
from app.core.cognitive.adaptive.quotas import Quotas
from app.core.cognitive.adaptive.rules import Rules, membership
from app.core.cognitive.backbones.base import Reading
from app.core.cognitive.data.attempts import Attempts
from app.core.cognitive.scoring.scorer import ResponseScorer
from app.core.errors import UnsuitableDataError

StopReason = Literal["decision", "standard_error", "max_exercises", "bank_exhausted"]
Answers = Sequence[tuple[int, bool]]
"""Each exercise that the test has asked, in order, and whether the answer was right."""


@dataclass(slots=True)
class Position:
    """Where a candidate stands. `seed` and `usage` serve the exposure cap alone."""

    answers: Answers
    history: Attempts | None = None
    """The learner's earlier attempts, which count as evidence and are not asked again."""
    seed: int | None = None
    """0 or more, and the same throughout one test."""
    usage: Usage | None = None
    among: NDArray[np.bool_] | None = None
    """Narrows the pool for this candidate, as a replay must to the exercises whose answers it has."""


@dataclass(slots=True)
class Step:
    """Either the next exercise or the reason for stopping, with the estimate that a diagnosis would give."""

    exercise: int | None
    stop_reason: StopReason | None
    ability: float
    standard_error: float
    pass_probability: float | None
    """That ability is at the cut score or above, where there is one."""

    @property
    def passed(self) -> bool | None:
        """Once a test with a cut score is over. It has the confidence that was asked only if that is why it stopped."""
        return None if self.stop_reason is None or self.pass_probability is None else self.pass_probability >= 0.5


class AdaptiveTest:
    """Rules applied to a version. Raises UnsuitableDataError for rules that cannot be met."""

    def __init__(self, scorer: ResponseScorer, rules: Rules) -> None:
        self.scorer, self.rules, self.pool = scorer, rules, rules.pool(scorer)
        self._backbone, self._quotas = scorer.model.measure, Quotas(scorer, rules)
        self._concepts, self._member = np.array(rules.concepts, np.int64), membership(scorer, rules.concepts)
        self._quotas.check(self.pool)

    def step(self, answers: Answers, **rest: Any) -> Step:
        """For one candidate, given the fields of their `Position`."""
        return next(self.steps([Position(answers, **rest)]))

    def steps(self, positions: Sequence[Position]) -> Iterator[Step]:
        """For several candidates, whose posteriors are found together. Each one's usage is read at their turn."""
        attempts = Attempts.of_each([evidence_of(one.answers, one.history) for one in positions])
        readings = self._backbone.readings(self.scorer.evidence(attempts, len(positions)), self._concepts)
        return map(self._step, positions, readings)

    def _step(self, position: Position, reading: Reading) -> Step:
        rules, prior = self.rules, self.scorer.model.scale.prior
        asked, seed, history = [exercise for exercise, _ in position.answers], position.seed, position.history
        left = self.pool.copy() if position.among is None else self.pool & position.among
        if rules.max_exposure is not None and seed is None:
            raise UnsuitableDataError(
                "`max_exposure` needs a `seed` that differs between candidates and stays the same through one test."
            )
        if len(set(asked)) < len(asked):
            raise UnsuitableDataError(
                "An exercise is answered twice, and a test asks each once. Send the first answer."
            )
        if history is not None:
            left[history.exercise[history.exercise < len(left)]] = False
            if not asked:
                self._check_unseen(left)
        left[asked] = False
        ability, error = prior.mean + prior.sd * reading.ability, prior.sd * reading.standard_error
        chance = None if rules.cut_score is None else math.erfc((rules.cut_score - ability) / error / math.sqrt(2)) / 2
        reason = self._settled(prior.sd * reading.target_error, chance) if len(asked) >= rules.min_exercises else None
        open_ = left
        if reason is not None and rules.quotas and (wanted := self._quotas.wanted(self._quotas.count(asked))).any():
            reason, open_ = None, left & wanted[self._quotas.kind]
        if reason is None and len(asked) >= rules.max_exercises:
            reason = "max_exercises"
        if reason is not None:
            return Step(None, reason, ability, error, chance)
        exercise = self._quotas.best(
            np.where(open_, self._worth(reading, asked, seed or 0, position.usage), -np.inf), asked, left
        )
        return Step(exercise, "bank_exhausted" if exercise is None else None, ability, error, chance)

    def _check_unseen(self, unseen: NDArray[np.bool_]) -> None:
        try:
            self._quotas.check(unseen)
        except UnsuitableDataError as error:
            raise UnsuitableDataError(
                f"The learner's history leaves too few exercises that they have not seen. Start without it. {error}"
            ) from None

    def _settled(self, error: float, pass_probability: float | None) -> StopReason | None:
        rules = self.rules
        if pass_probability is not None and max(pass_probability, 1 - pass_probability) >= rules.confidence:
            return "decision"
        if rules.target_standard_error is not None and error <= rules.target_standard_error:
            return "standard_error"
        return None

    def _worth(self, reading: Reading, asked: list[int], seed: int, usage: Usage | None) -> Floats:
        """Information. An exercise that the cap closes comes after all the rest, the least loaded first."""
        worth, cap = reading.information, self.rules.max_exposure
        if self.rules.concepts and not self._backbone.reads_by_concept:
            # One dimension cannot tell the concepts apart, yet each needs answers of its own to show a weakness.
            worth = worth * (self._member @ (1 / (1 + self._member[asked].sum(0))))
        if cap is None:
            return worth
        load = load_without_counts(cap, seed, self._quotas.kind, self.pool) if usage is None else usage.load(cap, seed)
        return np.where(load < 1, worth, -load)


def evidence_of(answers: Answers, history: Attempts | None = None) -> Attempts:
    """The attempts that a step rests on, as learner 0's. A diagnosis of them has the step's ability and error."""
    exercise, time = np.array([pair[0] for pair in answers], np.int32), None
    correct = np.array([pair[1] for pair in answers], bool)
    if history is not None:
        exercise, correct = np.append(history.exercise, exercise), np.append(history.correct, correct)
        if history.time is not None:
            time = np.append(history.time, history.time.max(initial=0) + 1 + np.arange(len(answers)))
    return Attempts(np.zeros(len(exercise), np.int32), exercise, correct, time)

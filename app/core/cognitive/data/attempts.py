"""Attempts as they were logged, and the rule that leaves one response per learner and exercise."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

Encounter = Literal["first", "latest", "last-attempt"]
Repeats = Literal["encounters", "first", "latest", "last-attempt"]
"""The rule for repeated attempts. Under `encounters`, training takes the first encounter and a diagnosis the latest.
Each of the others is one rule for both."""

ENCOUNTER_GAP = 30 * 60 * 10**6  # microseconds
LAST_IN_ORDER = 10**14  # 1973. Up to then, a time is a place in a plain order, and a gap between two is no span


def for_training(repeats: Repeats) -> Encounter:
    """Which attempt trains a model."""
    return "first" if repeats == "encounters" else repeats


def for_diagnosis(repeats: Repeats) -> Encounter:
    """Which attempt a diagnosis rests on."""
    return "latest" if repeats == "encounters" else repeats


@dataclass(frozen=True)
class Attempts:
    """Parallel arrays, one entry per attempt, in the order of arrival. Times are microseconds since 1970."""

    learner: NDArray[np.int32]
    exercise: NDArray[np.int32]
    correct: NDArray[np.bool_]
    time: NDArray[np.int64] | None = None

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """End to end. Where only some have times, the rest are all at time 0, which leaves their order and weights."""
        time = None
        if any(part.time is not None for part in parts):
            time = np.concatenate([np.zeros(len(part), np.int64) if part.time is None else part.time for part in parts])
        return cls(
            np.concatenate([part.learner for part in parts]),
            np.concatenate([part.exercise for part in parts]),
            np.concatenate([part.correct for part in parts]),
            time,
        )

    @classmethod
    def of_each(cls, learners: Sequence[Self]) -> Self:
        """The same, with each part as one learner's, numbered in order."""
        learner = np.arange(len(learners), dtype=np.int32).repeat([len(one) for one in learners])
        return replace(cls.joined(learners), learner=learner)

    def __len__(self) -> int:
        return len(self.learner)

    def take(self, chosen: NDArray[np.bool_] | NDArray[np.intp] | slice) -> Self:
        """The attempts at some positions."""
        time = None if self.time is None else self.time[chosen]
        return type(self)(self.learner[chosen], self.exercise[chosen], self.correct[chosen], time)

    def pairs(self) -> NDArray[np.int64]:
        """A number for each attempt that sorts by learner and then by exercise."""
        return self.learner.astype(np.int64) << 32 | self.exercise

    def in_order(self) -> Self:
        """Sorted by learner, then by time, then as they arrived."""
        order = self._order()
        return self if order is None else self.take(order)

    def encounters(self, keep: Encounter) -> Self:
        """One attempt per learner and exercise, sorted by both."""
        return self.take(self.counted(keep))

    def counted(self, keep: Encounter) -> NDArray[np.intp]:
        """The positions of `encounters`.

        Attempts in a row at one exercise, each within 30 minutes of the last, are one encounter. Its outcome is the
        first attempt's: retrying until right proves nothing. Of several encounters, `keep` says which counts. Only
        `last-attempt` lets a retry count.
        """
        in_time = self._order()
        ordered = self if in_time is None else self.take(in_time)
        pair = ordered.pairs()
        order = pair.argsort(kind="stable")
        pair = pair[order]
        repeated = pair[1:] == pair[:-1]
        if repeated.any():
            if keep == "latest":
                retry = repeated & (order[1:] == order[:-1] + 1)
                if ordered.time is not None:
                    time = ordered.time[order]
                    retry &= (np.diff(time) <= ENCOUNTER_GAP) | (time[1:] < LAST_IN_ORDER)
                opens = np.append(True, ~retry)
                order, pair = order[opens], pair[opens]
            differs = pair[1:] != pair[:-1]
            order = order[np.append(True, differs) if keep == "first" else np.append(differs, True)]
        return order if in_time is None else in_time[order]

    def _order(self) -> NDArray[np.intp] | None:
        """The positions of `in_order`, or None where they are in order."""
        step = self.learner[1:] - self.learner[:-1]
        misplaced = step < 0
        if self.time is not None:
            misplaced |= (step == 0) & (self.time[1:] < self.time[:-1])
        if not misplaced.any():
            return None
        return np.lexsort((self.learner,) if self.time is None else (self.time, self.learner))


@dataclass(frozen=True)
class Log:
    """Attempts with the ids that their indexes stand for. Ids are sorted, so the order of rows leaves no trace."""

    learner_ids: list[str]
    exercise_ids: list[str]
    attempts: Attempts
    stated_times: bool = True
    """False where any times are only those of uploads, which tell encounters apart and are no order of answering."""

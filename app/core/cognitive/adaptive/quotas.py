"""Whether a test can still be completed within its quotas and its length.

An exercise may count toward several quotas, so a greedy choice can leave no way to finish. Exercises that count toward
the same quotas are one *kind*, and a test is completed by choosing how many of each kind to ask.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from app.core.arrays import Floats
from app.core.cognitive.adaptive.plans import Counts, Plan, Planner, Tally, UndecidedError
from app.core.cognitive.adaptive.rules import Rules, membership
from app.core.cognitive.scoring.scorer import ResponseScorer
from app.core.errors import UnsuitableDataError

MOVES_IN_A_TRY = 150  # to make room in the plan for one exercise
MOVES_IN_A_STEP = 4500  # over all of its tries
MOVES_IN_A_TEST = 16_000  # over the tries that succeed, which every later step goes through again
FIRST_PLANS_KEPT = 32


class Quotas:
    def __init__(self, scorer: ResponseScorer, rules: Rules) -> None:
        self._rules = rules
        member = membership(scorer, tuple(quota.concept for quota in rules.quotas))
        self.kind: Counts = np.zeros(len(member), np.intp)  # (exercises,)
        first = self.kind[:1]
        if rules.quotas:
            packed = np.packbits(member, axis=1)
            _, first, self.kind = np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], True, True)
        self._member = member[first]  # (kinds, quotas)
        self._tally = Tally(self._member)
        self._overlap = bool((self._member.sum(1) > 1).any())
        self._minimum = np.array([quota.minimum for quota in rules.quotas], np.intp)
        most = [rules.max_exercises if quota.maximum is None else quota.maximum for quota in rules.quotas]
        self._maximum = np.array(most, np.intp)
        self._planner = self._planner_from(rules.min_exercises)
        self._moves = min(MOVES_IN_A_TRY, MOVES_IN_A_TEST // rules.max_exercises)
        self._first_plan = lru_cache(FIRST_PLANS_KEPT)(self._find_first_plan)

    def count(self, exercises: list[int] | NDArray[np.bool_]) -> Counts:
        """How many of some exercises are of each kind."""
        return np.bincount(self.kind[exercises], minlength=len(self._member))

    def wanted(self, asked: Counts) -> NDArray[np.bool_]:
        """The kinds that count toward a minimum that is not yet met."""
        return self._toward_any(self._tally(asked) < self._minimum)

    def best(self, worth: Floats, asked: list[int], left: NDArray[np.bool_]) -> int | None:
        """The exercise of most worth after which the quotas can still be met. One of worth -inf is not asked."""
        if not self._rules.quotas:
            return best if worth[best := int(worth.argmax())] > -np.inf else None
        full = self._toward_any(self._tally(self.count(asked)) >= self._maximum)
        open_ = np.flatnonzero((worth > -np.inf) & ~full[self.kind])
        ranked = open_[(-worth[open_]).argsort(kind="stable")]
        leaders: list[int] = ranked[np.sort(np.unique(self.kind[ranked], return_index=True)[1])].tolist()
        allows = (self._allowed_by_plan if self._overlap else self._allowed_by_count)(asked, self.count(left))
        return next((exercise for exercise in leaders if allows(self.kind[exercise])), None)

    def check(self, pool: NDArray[np.bool_]) -> None:
        """Raises UnsuitableDataError where no test from `pool` meets the rules."""
        rules, left = self._rules, self.count(pool)
        if (size := int(left.sum())) < rules.min_exercises:
            raise UnsuitableDataError(
                f"Only {size} exercises can be asked, and `min_exercises` is {rules.min_exercises}. Lower it, or allow "
                "more exercises."
            )
        if not rules.quotas and rules.max_exposure is None:
            return
        for place in np.flatnonzero((supply := self._tally(left)) < self._minimum):
            raise UnsuitableDataError(
                f"`quotas[{place}]` needs {self._minimum[place]} exercises, and only {supply[place]} of its concept "
                "can be asked. Lower its `minimum`, or allow more exercises."
            )
        if not self._can_be_met(left):
            raise UnsuitableDataError(
                f"No test of {rules.min_exercises} to {rules.max_exercises} exercises meets all the quotas. Lower "
                "their minimums or `min_exercises`, or raise their maximums or `max_exercises`."
            )
        if (cap := rules.max_exposure) is not None and (length := self._length_past_cap(left, cap)):
            raise UnsuitableDataError(
                f"With `max_exposure` at {cap:g}, every exercise that a test asks needs {1 / cap:.3g} in the pool, in "
                f"each quota too, and there are {size} for tests that can reach {length}. Raise `max_exposure`, lower "
                "`max_exercises` or the quotas, or allow more exercises."
            )

    def _toward_any(self, quotas: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """The kinds that count toward any of some quotas."""
        return np.asarray(self._member[:, quotas].any(1))

    def _can_be_met(self, left: Counts) -> bool:
        if self._overlap:
            return self._first_plan(left.tobytes()) is not None
        return self._longest(0 * left, left) >= max(self._rules.min_exercises, 1)

    def _length_past_cap(self, left: Counts, cap: float) -> int | None:
        """A length that a test can reach, and that the pool cannot supply under the cap."""
        supply = cap * left + 1e-9
        if not self._overlap:
            longest = self._longest(0 * left, left)
            return int(longest) if self._longest(0 * left, supply) < longest else None
        if (supplied := self._planner.longest_on_average(supply)) < 0:
            return self._rules.max_exercises
        if supplied < self._rules.max_exercises:
            with suppress(UndecidedError):  # a length that is so hard to reach is not one that tests will have
                return int(supplied) + 1 if self._planner_from(int(supplied) + 1).find(0 * left, left) else None
        return None

    def _allowed_by_count(self, asked: list[int], left: Counts) -> Callable[[int], bool]:
        counts, kinds = self.count(asked), np.arange(len(left))
        return lambda kind: self._longest(counts + (kinds == kind), left - (kinds == kind)) >= self._rules.min_exercises

    def _longest(self, asked: Counts, left: Counts | NDArray[np.float64]) -> float:
        """The length of the longest test that starts with `asked` and meets quotas that do not overlap, or else -1."""
        done, slots = self._tally(asked), self._rules.max_exercises - int(asked.sum())
        need, room, supply = np.maximum(self._minimum - done, 0), self._maximum - done, self._tally(left)
        if (room < 0).any() or (need > supply).any() or need.sum() > slots:
            return -1
        return float(asked.sum() + min(slots, left.sum() - np.maximum(supply - room, 0).sum()))

    def _allowed_by_plan(self, asked: list[int], left: Counts) -> Callable[[int], bool]:
        """Once a step's moves are spent, only the plan's own kinds are allowed."""
        plan, tries = self._plan(asked, left), iter(range(MOVES_IN_A_STEP // self._moves))

        def allows(kind: int) -> bool:
            if plan is None or (next(tries, None) is None and not plan.ahead[kind]):
                return False
            return self._planner.after(plan, kind, self._moves) is not None

        return allows

    def _plan(self, asked: list[int], left: Counts) -> Plan | None:
        """A step keeps no state, so it goes through the moves of those before it, and gets the plan that they left."""
        counts = self.count(asked)
        plan = self._first_plan((counts + left).tobytes())
        for kind in self.kind[asked].tolist():
            if plan is None:
                break
            if (plan := self._planner.after(plan, kind, self._moves)) is None:  # the caller chose this exercise
                return self._planner.find(counts, left)
        return plan

    def _find_first_plan(self, pool: bytes) -> Plan | None:
        left = np.frombuffer(pool, np.intp)
        return self._planner.find(0 * left, left)

    def _planner_from(self, length: int) -> Planner:
        member = np.column_stack([self._member, np.ones(len(self._member), bool)])
        return Planner(member, np.append(self._minimum, length), np.append(self._maximum, self._rules.max_exercises))

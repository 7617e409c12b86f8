"""Whether a test can still be completed within its quotas and its length.

An exercise may count toward several quotas, so a greedy choice can leave no way to finish. Exercises that count toward
the same quotas are one *kind*, and a test is completed by choosing how many of each kind to ask.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import Bounds, LinearConstraint, milp

from app.core.cognitive.adaptive.rules import Rules, membership
from app.core.cognitive.scoring import Scorer
from app.core.errors import UnsuitableDataError

Counts = NDArray[np.intp]


class Quotas:
    def __init__(self, scorer: Scorer, rules: Rules) -> None:
        self._rules = rules
        member = membership(scorer, tuple(quota.concept for quota in rules.quotas))
        self.kind: Counts = np.zeros(len(member), np.intp)  # (exercises,)
        first = self.kind[:1]
        if rules.quotas:
            packed = np.packbits(member, axis=1)
            _, first, self.kind = np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], True, True)
        self._member = member[first].astype(np.intp)  # (kinds, quotas)
        self._overlap = bool((self._member.sum(1) > 1).any())
        self._minimum = np.array([quota.minimum for quota in rules.quotas], np.intp)
        most = [rules.max_exercises if quota.maximum is None else quota.maximum for quota in rules.quotas]
        self._maximum = np.array(most, np.intp)

    def count(self, exercises: list[int] | NDArray[np.bool_]) -> Counts:
        """How many of some exercises are of each kind."""
        return np.bincount(self.kind[exercises], minlength=len(self._member))

    def wanted(self, asked: Counts) -> NDArray[np.bool_]:
        """The kinds that count toward a minimum that is not yet met."""
        kinds: NDArray[np.bool_] = self._member @ (asked @ self._member < self._minimum) > 0
        return kinds

    def allows(self, kind: int, asked: Counts, left: Counts) -> bool:
        """Whether the test can be completed after one more exercise of a kind."""
        one = np.arange(len(asked)) == kind
        return self._longest(asked + one, left - one) >= self._rules.min_exercises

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
        for place in np.flatnonzero((supply := left @ self._member) < self._minimum):
            raise UnsuitableDataError(
                f"`quotas[{place}]` needs {self._minimum[place]} exercises, and only {supply[place]} of its concept "
                "can be asked. Lower its `minimum`, or allow more exercises."
            )
        if (longest := self._longest(0 * left, left)) < max(rules.min_exercises, 1):
            raise UnsuitableDataError(
                f"No test of {rules.min_exercises} to {rules.max_exercises} exercises meets all the quotas. Lower "
                "their minimums or `min_exercises`, or raise their maximums or `max_exercises`."
            )
        cap = rules.max_exposure
        if cap is not None and self._longest(0 * left, cap * left + 1e-9, whole=False) < longest:
            raise UnsuitableDataError(
                f"With `max_exposure` at {cap:g}, every exercise that a test asks needs {1 / cap:.3g} in the pool, in "
                f"each quota too, and there are {size} for tests of {longest:.0f}. Raise `max_exposure`, lower "
                "`max_exercises` or the quotas, or allow more exercises."
            )

    def _longest(self, asked: Counts, left: Counts | NDArray[np.float64], *, whole: bool = True) -> float:
        """The length of the longest test that meets the quotas and starts with `asked`, or -1 if there is none."""
        done, slots = asked @ self._member, self._rules.max_exercises - int(asked.sum())
        need, room = np.maximum(self._minimum - done, 0), self._maximum - done
        if (room < 0).any():
            return -1
        if not self._overlap:
            supply = left @ self._member
            if (need > supply).any() or need.sum() > slots:
                return -1
            return float(asked.sum() + min(slots, left.sum() - np.maximum(supply - room, 0).sum()))
        ones = np.ones(len(left))
        limits = LinearConstraint(np.vstack([self._member.T, ones]), np.append(need, 0), np.append(room, slots))
        found = milp(-ones, integrality=np.full(len(left), int(whole)), bounds=Bounds(0, left), constraints=limits)
        return -1 if found.fun is None else round(float(asked.sum() - found.fun), 5)

"""Plans: how many more exercises of each kind would complete a test whose quotas overlap.

Whether there is one is as hard as set cover. So plans are found by a local search of a fixed number of moves, which
gives every replica the same answer, and an integer solver with a time limit has the last word only where that fails.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import Bounds, LinearConstraint, OptimizeResult, milp
from scipy.sparse import csr_array

from app.core.errors import UnsuitableDataError

Counts = NDArray[np.intp]

FIRST_MOVES = 2500
MOST_WEIGHED = 128  # kinds in one move
SOLVER_SECONDS = 0.4
MOST_SOLVED = 100_000  # pairs of a kind and a quota. With more, the solver overruns its time before it looks at a clock
INFEASIBLE = 2  # the solver's status


class UndecidedError(UnsuitableDataError):
    """Neither a plan nor a proof that there is none was found in time."""

    def __init__(self) -> None:
        super().__init__(
            "The quotas overlap and are too tight to tell quickly whether a test can meet them. Give them more room: "
            "lower their minimums or `min_exercises`, raise their maximums or `max_exercises`, or use fewer quotas."
        )


class Tally:
    """From amounts by kind to totals by limit. It is sparse, since a large bank has thousands of kinds."""

    def __init__(self, member: NDArray[np.bool_]) -> None:
        """`member` says which limits each kind counts toward, (kinds, limits)."""
        self.matrix = csr_array(member.T).astype(np.intp)

    def __call__(self, amounts: Counts | NDArray[np.float64]) -> NDArray[Any]:
        return np.asarray(self.matrix @ amounts)


@dataclass(frozen=True)
class Plan:
    """Its arrays are never changed."""

    left: Counts  # (kinds,): exercises that have not been asked
    ahead: Counts  # (kinds,): those of them that it would ask
    totals: Counts  # (limits,): of the whole test, asked and ahead


class Planner:
    """The limits are the quotas and, last, the test's length."""

    def __init__(self, member: NDArray[np.bool_], least: Counts, most: Counts) -> None:
        self._member, self._least, self._most = member, least, most
        self._tally, self._kinds_of = Tally(member), [np.flatnonzero(column) for column in member.T]

    def find(self, asked: Counts, left: Counts) -> Plan | None:
        """None if there is none. Raises UndecidedError."""
        done = self._tally(asked)
        if plan := self._mended(Plan(left, 0 * left, done), FIRST_MOVES):
            return plan
        found = self._solve(np.zeros(len(left)), done, left, whole=True)
        if found.status == INFEASIBLE:
            return None
        ahead = found.x.round().astype(np.intp)
        return Plan(left, ahead, done + self._tally(ahead))

    def after(self, plan: Plan, kind: int, moves: int) -> Plan | None:
        """The plan once an exercise of a kind has been asked, if it has one of those or `moves` make room for it."""
        left, ahead = plan.left.copy(), plan.ahead.copy()
        left[kind] -= 1
        if ahead[kind]:
            ahead[kind] -= 1
            return Plan(left, ahead, plan.totals)
        return self._mended(Plan(left, ahead, plan.totals + self._member[kind]), moves)

    def longest_on_average(self, supply: NDArray[np.float64]) -> float:
        """The greatest length if fractions of exercises may be asked, or -1. Where that takes too long, a bound."""
        try:
            found = self._solve(-np.ones(len(supply)), 0 * self._least, supply, whole=False)
        except UndecidedError:
            return -1 if (self._tally(supply) < self._least).any() else float(supply.sum())
        return -1 if found.status == INFEASIBLE else round(-float(found.fun), 5)

    def _mended(self, plan: Plan, moves: int) -> Plan | None:
        """Each move adds or drops the exercise that mends one broken limit at the least harm to the others.

        A limit weighs more for each move that it stays broken, which leads the search out of dead ends.
        """
        ahead, totals = plan.ahead.copy(), plan.totals.copy()
        weight, moved_at = np.ones(len(totals)), np.full(len(ahead), -moves)
        for move in range(moves + 1):
            short, over = totals < self._least, totals > self._most
            if not len(broken := (short | over).nonzero()[0]):
                return Plan(plan.left, ahead, totals)
            weight[broken] += 1
            limit = broken[move % len(broken)]
            kinds = self._kinds_of[limit]
            if short[limit]:
                change, kinds = 1, kinds[ahead[kinds] < plan.left[kinds]]
                harm = weight * (totals >= self._most) - weight * short
            else:
                change, kinds = -1, kinds[ahead[kinds] > 0]
                harm = weight * (totals <= self._least) - weight * over
            if not len(kinds):
                break
            stride = -(-len(kinds) // MOST_WEIGHED)
            kinds = kinds[move % stride :: stride]
            # Ties go to the kind that has rested longest, and one that has just moved is the last resort.
            rested = move - moved_at[kinds]
            kind = kinds[np.lexsort((-rested, self._member[kinds] @ harm, rested <= 2))[0]]
            ahead[kind] += change
            totals += change * self._member[kind]
            moved_at[kind] = move
        return None

    def _solve(
        self, cost: NDArray[np.float64], done: Counts, left: Counts | NDArray[np.float64], *, whole: bool
    ) -> OptimizeResult:
        if self._tally.matrix.nnz > MOST_SOLVED:
            raise UndecidedError
        found = milp(
            cost,
            integrality=np.full(len(left), int(whole)),
            bounds=Bounds(0, left),
            constraints=LinearConstraint(self._tally.matrix, self._least - done, self._most - done),
            options={"time_limit": SOLVER_SECONDS, "presolve": False},
        )
        if not found.success and found.status != INFEASIBLE:
            raise UndecidedError
        return found

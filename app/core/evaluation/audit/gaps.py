"""The papers' gaps between groups, and changes from a base, with 95% intervals.

Between more than two groups a gap is the widest, as in fairlearn. A percentile interval for that never reaches 0, and
would call every gap real. So the intervals come from the signed differences between pairs of groups instead.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from app.core.evaluation.accuracy import share_below
from app.core.evaluation.audit.inputs import Floats, Judged, Mask
from app.core.evaluation.audit.rates import EXCESS, FALSE_POSITIVE, POSITIVE, TRUE_POSITIVE, Rates

CONFIDENCE, Z = 0.95, 1.959964

METRICS = {
    "eo": (TRUE_POSITIVE,),  # FairWISA Eq. 14
    "neo": (FALSE_POSITIVE,),  # FairWISA Eq. 15: true negative rates are as far apart as false positive ones
    "f_cd": (EXCESS,),  # FairWISA Eq. 16
    "demographic_parity": (POSITIVE,),  # FairInt Eq. 12
    "equalized_odds_sum": (TRUE_POSITIVE, FALSE_POSITIVE),  # FairInt Eq. 13
}
"""The rates whose gaps each metric adds up."""


@dataclass(frozen=True)
class Estimate:
    """All None where it is undefined. It is `significant` if the interval leaves out 0."""

    value: float | None = None
    low: float | None = None
    high: float | None = None
    significant: bool | None = None

    @classmethod
    def of(cls, value: float, low: float, high: float) -> Self:
        return cls(float(value), float(min(low, value)), float(max(high, value)), bool(low > 0 or high < 0))


class _Pairs:
    """One rate's differences between every two groups that have it, (groups, groups)."""

    def __init__(self, rates: Rates, which: int, rate: int) -> None:
        defined = ~np.isnan(rates.value[which, :, rate])
        self.value, self.error = rates.value[which, defined, rate], rates.error[:, which, defined, rate]
        self.difference = self.value[:, None] - self.value
        np.fill_diagonal(self.difference, -np.inf)
        self.least_error, self.share_right = rates.least_error[which, defined, rate], rates.share_right[defined]

    @cached_property
    def standard_error(self) -> Floats:
        own = np.maximum(self.error.std(0), self.least_error)
        both: Floats = np.hypot(own[:, None], own)  # groups share no person
        return both

    def bounds(self, errors: float) -> Floats:
        return np.asarray(self.difference + errors * self.standard_error)

    def worst(self, among: Mask) -> Floats:
        """By how many standard errors each resample overstates any of the pairs `among`, (resamples,)."""
        scale, worst = among / self.standard_error, np.zeros(len(self.error))
        for first, row in enumerate(scale):
            np.maximum(worst, ((self.error[:, [first]] - self.error) * row).max(1), out=worst)
        return worst


def _pairs(rates: Rates | None, metric: str, which: int) -> list[_Pairs]:
    """One for each of the metric's rates, or none if any is not known for two groups."""
    parts = [_Pairs(rates, which, rate) for rate in METRICS[metric]] if rates else []
    return [] if any(len(part.value) < 2 for part in parts) else parts


def gap(rates: Rates | None, metric: str, which: int = 0) -> Estimate:
    """FairWISA Eq. 14 to 16 and FairInt Eq. 12 and 13: a metric under the set of predictions `which`.

    It is the sum, over the metric's rates (groups,), of the widest difference between two groups.
    """
    if not (parts := _pairs(rates, metric, which)):
        return Estimate()
    value = sum(part.difference.max() for part in parts)
    if not len(parts[0].error):
        return Estimate(float(value) * _direction(metric, parts[0]))
    high = max(_bound(parts, errors, Z) for errors in (0, Z))
    # Any pair could look widest by luck, so the lower end allows for all that are in the running to be the widest.
    critical = _critical(parts, [np.isfinite(part.difference) for part in parts])
    if (low := _lowest(parts, critical)) > 0:
        running = [part.bounds(critical) >= part.bounds(-critical).max() for part in parts]
        low = max(low, _lowest(parts, _critical(parts, running)))
    if metric != "f_cd":
        return Estimate.of(value, max(low, 0), min(high, len(parts)))
    sign = _direction(metric, parts[0])
    return Estimate.of(sign * value, *sorted((sign * low, sign * high)))


def change(rates: Rates | None, metric: str) -> Estimate:
    """The size of the gap under the first set of predictions, less that under the second, on the same resamples."""
    sets = [_pairs(rates, metric, which) for which in (0, 1)]
    if not all(sets):
        return Estimate()
    sizes = [sum(np.ptp(np.vstack([one.value, one.value + one.error]), axis=1) for one in parts) for parts in sets]
    changes = np.asarray(sizes[0] - sizes[1])
    return Estimate.of(changes[0], *np.quantile(changes[1:], [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]))


def auc_change(judged: Judged, base: Judged) -> Estimate:
    """The AUC less the base's, with DeLong's paired interval, in which one person's predictions count as one."""
    label = judged.label
    if judged.chance is None or base.chance is None or label.all() or not label.any():
        return Estimate()
    gain = np.empty(len(label))
    for side, sign in ((label, 1), (~label, -1)):
        ours, theirs = (share_below(chance[side], chance[~side]) for chance in (judged.chance, base.chance))
        gain[side] = sign * (ours - theirs)
    value = gain[label].mean()
    influence = (gain - value) / np.where(label, label.sum(), (~label).sum())
    error = np.linalg.norm(np.bincount(judged.person, influence))
    return Estimate.of(value, value - Z * error, value + Z * error)


def _direction(metric: str, pairs: _Pairs) -> int:
    """F_CD alone has a sign. It is positive where predictions widen the gap that the two groups really have."""
    actual = pairs.share_right
    return -1 if metric == "f_cd" and actual[pairs.value.argmax()] < actual[pairs.value.argmin()] else 1


def _critical(parts: Sequence[_Pairs], among: Sequence[Mask]) -> float:
    worst = np.linalg.norm([part.worst(mask) for part, mask in zip(parts, among, strict=True)], axis=0)
    return float(np.quantile(worst, CONFIDENCE))


def _lowest(parts: Sequence[_Pairs], critical: float) -> float:
    """The lower of the bound that holds for many pairs at once and the bound for the one pair that it picks."""
    picked = [part.bounds(-critical).argmax() for part in parts]
    value = sum(part.difference.flat[at] for part, at in zip(parts, picked, strict=True))
    spread = np.linalg.norm([part.standard_error.flat[at] for part, at in zip(parts, picked, strict=True)])
    return min(float(value - critical * spread), _bound(parts, -critical, -Z))


def _bound(parts: Sequence[_Pairs], picking: float, errors: float) -> float:
    """The sum of the differences that are widest at `picking` standard errors, moved by `errors` of its own."""
    value, error, floor = 0.0, np.zeros(len(parts[0].error)), 0.0
    for part in parts:
        first, second = np.unravel_index(part.bounds(picking).argmax(), part.difference.shape)
        value += part.difference[first, second]
        error += part.error[:, first] - part.error[:, second]
        floor = max(floor, part.standard_error[first, second])
    return value + errors * max(float(error.std()), floor)

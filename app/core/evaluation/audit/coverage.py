"""Who an attribute's gaps say nothing about."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from app.core.evaluation.audit.inputs import Attribute
from app.core.evaluation.audit.rates import FALSE_POSITIVE, TRUE_POSITIVE, Rates

Reason = Literal["no_predictions", "too_small", "too_few_positives", "too_few_negatives"]

_LACKING: dict[int, Reason] = {TRUE_POSITIVE: "too_few_positives", FALSE_POSITIVE: "too_few_negatives"}


@dataclass(frozen=True)
class NotJudged:
    """A group with too few positives is in no EO, one with too few negatives in no NEO, and the others in no gap."""

    group: str
    people: int
    reason: Reason


def not_judged(attribute: Attribute, sizes: list[int], large: list[int], rates: Rates | None) -> list[NotJudged]:
    """From what `Auditor.rates` gives. The largest groups come first."""
    reasons: list[tuple[int, Reason]] = [
        (level, "too_small" if size else "no_predictions") for level, size in enumerate(sizes) if level not in large
    ]
    if rates:
        for rate, reason in _LACKING.items():
            reasons += [(large[place], reason) for place in np.flatnonzero(np.isnan(rates.value[0, :, rate]))]
    found = [NotJudged(attribute.levels[level], sizes[level], reason) for level, reason in reasons]
    return sorted(found, key=lambda one: -one.people)

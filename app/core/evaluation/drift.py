"""Whether a version's calibrated chances still fit new outcomes."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from app.core.evaluation import metrics

LEAST_OUTCOMES = 500
MOST_UNKNOWN, LEAST_UNKNOWN = 0.1, 10
MOST_CALIBRATION_ERROR = 0.03
ITEM_GAP, ITEM_SIGNIFICANCE, MOST_IN_DRIFTED = 0.1, 4.0, 0.05
ITEM_SKEW = (ITEM_SIGNIFICANCE**2 - 1) / 6
"""Cornish and Fisher's term, in responses. Without it, one slip at an easy exercise is four standard errors."""


@dataclass(frozen=True)
class Drift:
    """Figures for new outcomes. `reasons` is empty where there is no sign that the version needs retraining."""

    count: int
    unknown_share: float
    auc: float | None
    log_loss: float | None
    calibration_error: float | None
    predicted: float | None
    observed: float | None
    drifted: list[int]
    reasons: list[str]


def measure(
    logit: Tensor,
    label: Tensor,
    *,
    unknown_share: float,
    rows: int,
    novel_share: float | None = None,
    exercise: Tensor | None = None,
) -> Drift:
    """Every tensor is (outcomes,).

    Of the new `rows`, `unknown_share` have an exercise or a category that the version lacks. Where it lacks some that
    were there at training too, `novel_share` is the part that those do not explain.
    """
    chance, count, reasons = logit.double().sigmoid(), len(label), []
    novel = unknown_share if novel_share is None else novel_share
    if novel > MOST_UNKNOWN and novel * rows > LEAST_UNKNOWN - 0.5:
        reasons.append(f"{novel:.0%} of the new rows have an exercise or a category that is new to the version.")
    if not count:
        return Drift(0, unknown_share, None, None, None, None, None, [], reasons)
    error, drifted = metrics.calibration_error(chance, label), []
    # Sampling alone gives an error of about 1.2 / sqrt(count) over ten bins, and seldom twice that.
    if count >= LEAST_OUTCOMES and error > MOST_CALIBRATION_ERROR + 2 / math.sqrt(count):
        reasons.append(f"The predicted chances are off by {error:.3f} on average.")
    if exercise is not None:
        counts, missed = exercise.bincount(), exercise.bincount(label.double() - chance).abs()
        off = (missed > ITEM_GAP * counts) & (
            missed > ITEM_SIGNIFICANCE * exercise.bincount(chance * (1 - chance)).sqrt() + ITEM_SKEW
        )
        drifted = torch.nonzero(off).flatten().tolist()
        if (share := float(counts[off].sum()) / count) > MOST_IN_DRIFTED:
            reasons.append(f"{share:.0%} of the new responses are to exercises that have become easier or harder.")
    rates = float(chance.mean()), float(label.double().mean())
    return Drift(
        count, unknown_share, metrics.auc(logit, label), metrics.log_loss(logit, label), error, *rates, drifted, reasons
    )

"""Whether a version's calibrated chances still fit new outcomes."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from app.core import metrics

LEAST_OUTCOMES = 500
MOST_UNKNOWN = 0.1
MOST_CALIBRATION_ERROR = 0.03
ITEM_GAP, ITEM_SIGNIFICANCE, MOST_IN_DRIFTED = 0.1, 4.0, 0.05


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


def measure(logit: Tensor, label: Tensor, *, unknown_share: float, exercise: Tensor | None = None) -> Drift:
    """Every tensor is (outcomes,). `unknown_share` is that of exercises or categories which the version lacks."""
    chance, count, reasons = logit.double().sigmoid(), len(label), []
    if unknown_share > MOST_UNKNOWN:
        reasons.append(f"{unknown_share:.0%} of the new rows have an exercise or a category that the version lacks.")
    if not count:
        return Drift(0, unknown_share, None, None, None, None, None, [], reasons)
    error, drifted = metrics.calibration_error(chance, label), []
    # Sampling alone gives an error of about 1.2 / sqrt(count) over ten bins, and seldom twice that.
    if count >= LEAST_OUTCOMES and error > MOST_CALIBRATION_ERROR + 2 / math.sqrt(count):
        reasons.append(f"The predicted chances are off by {error:.3f} on average.")
    if exercise is not None:
        counts, missed = exercise.bincount(), exercise.bincount(label.double() - chance).abs()
        off = (missed > ITEM_GAP * counts) & (
            missed > ITEM_SIGNIFICANCE * exercise.bincount(chance * (1 - chance)).sqrt()
        )
        drifted = torch.nonzero(off).flatten().tolist()
        if (share := float(counts[off].sum()) / count) > MOST_IN_DRIFTED:
            reasons.append(f"{share:.0%} of the new responses are to exercises that have become easier or harder.")
    rates = float(chance.mean()), float(label.double().mean())
    return Drift(
        count, unknown_share, metrics.auc(logit, label), metrics.log_loss(logit, label), error, *rates, drifted, reasons
    )

"""AUC and calibration, in NumPy so that an audit need not wait for torch to load."""

from dataclasses import dataclass

import numpy as np

from app.core.evaluation.accuracy import auc, share_below
from app.core.evaluation.audit.gaps import Estimate, Z
from app.core.evaluation.audit.inputs import Judged

BINS = 10


@dataclass(frozen=True)
class Accuracy:
    """Figures for some predictions. Those that need a probability are None without one."""

    predictions: int
    accuracy: float
    share_right: float
    positive_rate: float
    auc: float | None
    mean_probability: float | None
    calibration_error: float | None
    calibration: list[dict[str, float]]
    """The `count`, the mean `predicted` chance and the `observed` share in each of ten bins of equal width."""


def accuracy_of(judged: Judged) -> Accuracy:
    label, chance = judged.label, judged.chance
    plain = len(label), float(np.mean(judged.predicted == label)), float(label.mean()), float(judged.predicted.mean())
    if chance is None:
        return Accuracy(*plain, None, None, None, [])
    band = np.minimum(chance * BINS, BINS - 1).astype(np.intp)
    counts, said, seen = (np.bincount(band, weights, BINS).tolist() for weights in (None, chance, label))
    bins = [
        {"count": n, "predicted": p / n, "observed": o / n} for n, p, o in zip(counts, said, seen, strict=True) if n
    ]
    error = float(np.abs(np.subtract(said, seen)).sum() / len(label))
    return Accuracy(*plain, auc(chance, label), float(chance.mean()), error, bins)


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

"""AUC and calibration, in NumPy: it sorts faster than torch does, and an audit need not load torch."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

BINS = 10


@dataclass(frozen=True)
class Band:
    """The mean prediction and the share of positives among some rows."""

    count: int
    predicted: float
    observed: float


def auc(score: NDArray[np.floating], label: NDArray[np.bool_]) -> float | None:
    """The chance that a positive outscores a negative, ties counting half. None where a label is absent."""
    if label.all() or not label.any():
        return None
    return float(share_below(np.sort(score[label]), score[~label]).mean())


def share_below(values: NDArray[np.floating], others: NDArray[np.floating]) -> NDArray[np.float64]:
    """For each of `values`, the share of `others` that are lower, ties counting half."""
    ordered = np.sort(others)
    return (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) / (2 * len(ordered))


def calibration(
    chance: NDArray[np.floating], label: NDArray[np.bool_], band: NDArray[np.intp] | None = None
) -> list[Band]:
    """Within each `band` that holds a row. By default the bands are ten bins of chance, of equal width."""
    band = np.minimum(chance * BINS, BINS - 1).astype(np.intp) if band is None else band
    counts, said, seen = (np.bincount(band, weights).tolist() for weights in (None, chance, label))
    return [Band(n, p / n, o / n) for n, p, o in zip(counts, said, seen, strict=True) if n]


def calibration_error(bands: list[Band]) -> float:
    """The expected calibration error: the mean over rows of their band's distance from what happened."""
    return sum(band.count * abs(band.predicted - band.observed) for band in bands) / sum(band.count for band in bands)

"""The area under the ROC curve, in NumPy: it sorts faster than torch does, and an audit need not load torch."""

import numpy as np
from numpy.typing import NDArray


def auc(score: NDArray[np.floating], label: NDArray[np.bool_]) -> float | None:
    """The chance that a positive outscores a negative, ties counting half. None where a label is absent."""
    if label.all() or not label.any():
        return None
    return float(share_below(np.sort(score[label]), score[~label]).mean())


def share_below(values: NDArray[np.floating], others: NDArray[np.floating]) -> NDArray[np.float64]:
    """For each of `values`, the share of `others` that are lower, ties counting half."""
    ordered = np.sort(others)
    return (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) / (2 * len(ordered))

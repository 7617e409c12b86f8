"""Choosing alpha for records, whose held-out part is far smaller than a response log's."""

import math
from collections.abc import Callable
from typing import Literal

from torch import Tensor

from app.core.alpha import LEAST_HELD_OUT, AlphaTrial, Choice, choose_alpha
from app.core.progress import Progress
from app.core.tabular.data.sample import Sample
from app.core.tabular.fairness.gaps import figures
from app.core.tabular.fairness.heads import corrected

LEAST_RARER = 100
"""A loss of AUC is as certain as the rarer label is common. Under this count, no budget can be verified."""
CAUTION = 8.0
"""This, over the root of the rarer label's count, is the share of the budget that is left for sampling error."""

JudgedOn = Literal["held_out", "all_records"]


def judges(train: Sample, test: Sample) -> tuple[Sample, JudgedOn]:
    """The records that settle alpha: the held-out ones if they are enough, and otherwise all."""
    return (test, "held_out") if _rarer(test) >= LEAST_RARER else (train.joined(test), "all_records")


def settle_alpha(
    solve: Callable[[float], Tensor], sample: Sample, features: Tensor, budget: float, progress: Progress
) -> Choice:
    """`choose_alpha` on `sample`, given a correction's `features` there and its weights at any alpha."""

    def attempt(alpha: float) -> AlphaTrial:
        found = figures(sample, corrected(features, solve(alpha)), features[:, 0])
        return AlphaTrial(alpha, found.auc, found.l_fair)

    rarer = _rarer(sample)
    # choose_alpha counts responses, so the count is put on its scale.
    enough = rarer * LEAST_HELD_OUT // LEAST_RARER
    margin = CAUTION / math.sqrt(max(rarer, LEAST_RARER))
    return choose_alpha(attempt, attempt(0.0), held_out=enough, budget=budget, margin=margin, progress=progress)


def _rarer(sample: Sample) -> int:
    positives = int(sample.label.sum())
    return min(positives, len(sample) - positives)

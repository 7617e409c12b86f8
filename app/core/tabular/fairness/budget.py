"""Choosing alpha and the threshold for records, whose held-out part is far smaller than a response log's."""

import math
from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor

from app.core.alpha import LEAST_HELD_OUT, AlphaTrial, Choice, choose_alpha
from app.core.evaluation import metrics
from app.core.progress import Progress
from app.core.tabular.data.sample import Sample
from app.core.tabular.fairness.gaps import leading_l_fair

LEAST_RARER = 100
"""A loss of AUC is as certain as the rarer label is common. Under this count, no budget can be verified."""
CAUTION = 8.0
"""This, over the root of the rarer label's count, is the share of the budget that is left for sampling error."""

JudgedOn = Literal["held_out", "all_records"]


def judges(train: Sample, test: Sample) -> tuple[Sample, JudgedOn]:
    """The records that alpha is chosen on: the held-out ones if they are enough, and otherwise all."""
    return (test, "held_out") if _rarer(test) >= LEAST_RARER else (train.joined(test), "all_records")


def alpha_within_budget(logits: Callable[[float], Tensor], sample: Sample, budget: float, progress: Progress) -> Choice:
    """`choose_alpha` on `sample`, given the fair log odds there at any alpha."""

    def attempt(alpha: float) -> AlphaTrial:
        logit = logits(alpha)
        return AlphaTrial(alpha, metrics.auc(logit, sample.label), leading_l_fair(sample, logit))

    rarer = _rarer(sample)
    # choose_alpha counts responses, so the count is put on its scale.
    enough = rarer * LEAST_HELD_OUT // LEAST_RARER
    margin = CAUTION / math.sqrt(max(rarer, LEAST_RARER))
    return choose_alpha(attempt, attempt(0.0), held_out=enough, budget=budget, margin=margin, progress=progress)


def holding_threshold(logit: Tensor, base_logit: Tensor) -> float:
    """The threshold on fair chances at which as many records are positive as under the base model.

    Records with the same features tie. The threshold falls between two ties and never on one, where the last bit of
    a sum would decide.
    """
    rate = (base_logit >= 0).double().mean()
    steps = (logit.sort().values.diff() > 1e-5).nonzero()[:, 0] + 1
    possible = 1 - torch.cat([steps, steps.new_tensor([0, len(logit)])]).double() / len(logit)
    return metrics.matching_threshold(logit, float(possible[(possible - rate).abs().argmin()]))


def _rarer(sample: Sample) -> int:
    positives = int(sample.label.sum())
    return min(positives, len(sample) - positives)

"""From a fair model's log odds to a decision."""

import torch
from torch import Tensor

from app.core.evaluation import metrics


def holding_threshold(logit: Tensor, base_logit: Tensor) -> float:
    """The threshold on fair chances at which as many records are positive as under the base model.

    Records with the same features tie. The threshold falls between two ties and never on one, where the last bit of
    a sum would decide.
    """
    rate = (base_logit >= 0).double().mean()
    steps = (logit.sort().values.diff() > 1e-5).nonzero()[:, 0] + 1
    possible = 1 - torch.cat([steps, steps.new_tensor([0, len(logit)])]).double() / len(logit)
    return metrics.matching_threshold(logit, float(possible[(possible - rate).abs().argmin()]))

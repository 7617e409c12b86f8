"""The prejudice remover (Kamishima et al., 2012): a penalty on what a prediction tells of a true attribute."""

import torch
from torch import Tensor

from app.core.cognitive.fairness.free_training import cross_entropy
from app.core.evaluation.comparison.bench import Bench, Informed


def prejudice(chance: Tensor, levels: Tensor) -> Tensor:
    """The mutual information between a decision drawn with `chance` and the level, over rows whose level is not -1."""
    member = (levels == levels[levels >= 0].unique()[:, None]).to(chance.dtype)
    joint: Tensor = (member @ torch.stack([1 - chance, chance], 1) / member.sum().clamp_min(1)).clamp_min(1e-12)
    return (joint * (joint / (joint.sum(0) * joint.sum(1, keepdim=True))).log()).sum()


def train(bench: Bench, levels: Tensor, weight: float) -> Tensor:
    task = cross_entropy(bench.label)
    return bench.fit(lambda logit, at: task(logit, at) + weight * prejudice(logit.sigmoid(), levels[at]))


METHOD = Informed("pr", "PR", train, "weight", (0.3, 1, 3, 10))

"""FairRF (Zhao et al., 2022): a penalty on the prediction's correlation with features related to the attribute.

The paper has an expert name those features. Here they are the leading pseudo-groups, so that it needs no attribute.
"""

import torch
from torch import Tensor

from app.core.cognitive.fairness.free_training import cross_entropy
from app.core.evaluation.comparison.bench import Method
from app.core.evaluation.comparison.records import RecordBench

BETA = 0.5


def feature_weights(penalties: Tensor) -> Tensor:
    """The point of the simplex that minimises weights . penalties + BETA x |weights|^2."""
    wanted = -penalties / (2 * BETA)
    ranks = torch.arange(1, len(wanted) + 1, device=wanted.device)
    return (wanted - ((wanted.sort(descending=True).values.cumsum(0) - 1) / ranks).max()).clamp_min(0)


def train(bench: RecordBench, weight: float) -> Tensor:
    task, related = cross_entropy(bench.label), bench.sample.member.float()
    related = (related - related.mean(0)) / related.std(0).clamp_min(1e-6)

    def loss(logit: Tensor, at: Tensor) -> Tensor:
        chance = logit.sigmoid()
        penalties = ((chance - chance.mean()) @ related[at]).abs() / len(at)
        return task(logit, at) + weight * penalties @ feature_weights(penalties.detach())

    return bench.fit(loss)


METHOD = Method("fair-rf", "FairRF", train, "weight", (0, 0.5, 1, 2, 4))

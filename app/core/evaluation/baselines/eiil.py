"""Environment inference for invariant learning (Creager et al., 2021), followed by IRMv1."""

import torch
from torch import Tensor

from app.core.cognitive.fairness.free_training import cross_entropy
from app.core.evaluation.comparison.bench import Method
from app.core.evaluation.comparison.responses import ResponseBench


def scale_gradients(logit: Tensor, target: Tensor) -> Tensor:
    """The derivative of each row's cross-entropy in a factor on its log odds, at 1."""
    return (logit.sigmoid() - target) * logit


def train(bench: ResponseBench, weight: float) -> Tensor:
    backbone, responses, target = bench.model.backbone, bench.cohort.responses, bench.label.float()
    reference = backbone.logits(backbone.infer(responses), responses.learner, responses.exercise)
    # Splitting the rows by the sign of their gradient is the exact maximum of EIIL's objective.
    side, task = (scale_gradients(reference, target) > 0).float(), cross_entropy(target)

    def loss(logit: Tensor, at: Tensor) -> Tensor:
        environments = torch.stack([side[at], 1 - side[at]])
        means = environments @ scale_gradients(logit, target[at]) / environments.sum(1).clamp_min(1)
        return task(logit, at) + weight * means.square().mean()

    return bench.fit(loss)


METHOD = Method("eiil", "EIIL", train, "weight", (0, 0.3, 1, 3, 10, 30))

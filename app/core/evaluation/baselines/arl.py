"""Adversarially reweighted learning (Lahoti et al., 2020): an adversary gives more weight where the loss is high."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from app.core.cognitive.fairness.free_training import Loss
from app.core.evaluation.comparison.bench import Bench, Method

RATE = 0.02


def reweighted(features: Tensor, label: Tensor, strength: float) -> Loss:
    """The adversary is linear in the features, for each label, and takes one step for each of the model's.

    A row's weight is 1 + strength x f / mean(f), scaled to a mean of 1. The paper's strength is 1.
    """
    standard = (features - features.mean(0)) / features.std(0).clamp_min(1e-6)
    inputs, target = (
        torch.cat([standard / standard.shape[1] ** 0.5, torch.ones_like(standard[:, :1])], 1),
        label.float(),
    )
    adversary = inputs.new_zeros(inputs.shape[1], 2, requires_grad=True)
    optimiser = torch.optim.Adam([adversary], lr=RATE, maximize=True)

    def loss(logit: Tensor, at: Tensor) -> Tensor:
        own, scores = target.index_select(0, at), inputs.index_select(0, at) @ adversary
        losses = binary_cross_entropy_with_logits(logit, own, reduction="none")
        attention = scores[:, 0].lerp(scores[:, 1], own).sigmoid()
        attention = attention / attention.mean()
        if logit.requires_grad:
            optimiser.zero_grad()
            (attention * losses.detach()).mean().backward()
            optimiser.step()
        return ((1 + strength * attention.detach()) * losses).mean() / (1 + strength)

    return loss


def train(bench: Bench, strength: float) -> Tensor:
    return bench.fit(reweighted(bench.features(), bench.label, strength))


METHOD = Method("arl", "ARL", train, "strength", (0, 0.25, 0.5, 1, 2))

"""The losses of FairInt, and the constraint that takes the place of its Eq. 10 where no attribute is known."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

VARIANCE_FLOOR = 0.01
"""This share of the mean variance is added to each, since ReLU can leave a coordinate constant on one side."""
SOFTNESS = 0.15
"""The width of a soft decision, in standard deviations of the log odds."""
FIRMNESS = 30.0
"""The weight of a group's widening. A guard's is 1, since a gap over so few records is noisy."""


def reconstruction_loss(reconstructed: Tensor, member: Tensor) -> Tensor:
    """FairInt Eq. 4, as a mean over records and a sum over heads. Both are (records, heads)."""
    return (reconstructed - member.to(reconstructed.dtype)).square().sum() / max(1, len(member))


def interaction_constraint(interaction: Tensor, side: Tensor) -> Tensor:
    """FairInt Eq. 9, averaged over heads, for `interaction` (records, heads, width) and `side` (records, heads).

    The paper does not say how vectors become a distribution. Here each side is a normal one with independent
    coordinates. Unlike a softmax of the mean, that cannot be satisfied by shrinking the vectors.
    """
    outside, inside, both = _side_means(interaction, side)
    outside_square, inside_square, _ = _side_means(interaction.square(), side)
    floor = VARIANCE_FLOOR * interaction.var(0, correction=0).mean(1, keepdim=True) + 1e-6
    first = (outside_square - outside.square()).relu() + floor
    second = (inside_square - inside.square()).relu() + floor
    distance = (inside - outside).square()
    both_ways = ((first + distance) / second + (second + distance) / first) / 2 - 1
    return (both_ways.sum(1) * both).mean()


def cross_entropy_constraint(logit: Tensor, target: Tensor, side: Tensor) -> Tensor:
    """FairInt Eq. 10, averaged over heads, for `logit` and `target` (records,) and boolean `side` (records, heads)."""
    entropy = binary_cross_entropy_with_logits(logit, target, reduction="none")
    outside, inside, both = _side_means(entropy[:, None, None], side)
    return 2 * ((inside - outside)[:, 0].abs() * both).mean()


def _side_means(values: Tensor, side: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The means (heads, width) outside and inside, and whether a head has records on both sides, (heads,)."""
    weights = torch.stack([~side, side]).to(values.dtype)
    counts = weights.sum(1)
    means = (weights[..., None] * values).sum(1) / counts.clamp_min(1)[..., None]
    return means[0], means[1], (counts > 0).all(0)


def contrasts(member: Tensor, label: Tensor) -> Tensor:
    """Weights (records, 2 x groups) that turn predictions into their covariance with each group, within each label.

    Membership (records, groups) is standardised within the label. Where it does not vary, the weights are zero.
    """
    weights = []
    for among in (~label[:, None], label[:, None]):
        count = among.sum().clamp_min(1)
        share = (member & among).sum(0) / count
        weights.append((member.float() - share) * among / ((share * (1 - share)).sqrt().clamp_min(1e-6) * count))
    return torch.cat(weights, 1)


def soft_decisions(logit: Tensor, negatives: int) -> Tensor:
    """A smooth stand-in (records,) for the decisions that leave `negatives` records negative, whatever the scale."""
    scaled = logit / (SOFTNESS * (logit.var(correction=0) + 1e-12).sqrt())
    centred = scaled - _smallest(scaled, max(1, negatives))
    # The threshold moves as the records near it do. Its own gradient would be one record's.
    nearness = centred.detach().sigmoid() * (-centred.detach()).sigmoid()
    drift = scaled @ nearness / nearness.sum()
    return (centred - drift + drift.detach()).sigmoid()


def _smallest(values: Tensor, rank: int) -> float:
    """`Tensor.kthvalue`, in a fraction of its time."""
    return float(np.partition(values.numpy(force=True), rank - 1)[rank - 1])


class PredictionConstraint:
    """What takes the place of FairInt Eq. 10 on one set of records."""

    def __init__(self, member: Tensor, guard: Tensor, label: Tensor, base_logit: Tensor) -> None:
        """`member` is (records, groups), `guard` is (records, guards), and the others are (records,)."""
        self.groups, self.guards = contrasts(member, label), contrasts(guard, label)
        self.negatives = int((base_logit < 0).sum())
        self.allowed = self._decision_gaps(base_logit)

    def __call__(self, logit: Tensor) -> Tensor:
        return self.unfairness(logit) + self.widening(logit)

    def unfairness(self, logit: Tensor) -> Tensor:
        """The squared covariance of the chance with a group within a label, as a mean over groups and labels.

        One term is q (1 - q) times the squared gap in mean chance between a group of share q and the rest. That is
        FairWISA Eq. 3 with the two sides weighted by size, so that a side of a few records cannot dominate.
        """
        return (logit.sigmoid() @ self.groups).square().mean()

    def widening(self, logit: Tensor) -> Tensor:
        """The same for decisions, over groups and guards, counting only what exceeds the base model's.

        `unfairness` damps the strongest column. Alone, that hands its say in the decisions to the others, proxies
        included, even as every gap in the chances narrows.
        """
        excess, count = (self._decision_gaps(logit) - self.allowed).relu().square(), self.groups.shape[1]
        return (FIRMNESS * excess[:count].sum() + excess[count:].sum()) / count

    def _decision_gaps(self, logit: Tensor) -> Tensor:
        decisions = soft_decisions(logit, self.negatives)
        return torch.cat([decisions @ self.groups, decisions @ self.guards]).abs()


def joint_loss(
    task: Tensor, interaction: Tensor, prediction: Tensor, reconstruction: Tensor, *, weights: tuple[float, float]
) -> Tensor:
    """FairInt Eq. 11, from its four terms, each of shape (), and the `weights` (lambda_IFC, lambda_FC)."""
    return task + weights[0] * interaction + weights[1] * prediction + reconstruction

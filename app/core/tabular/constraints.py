"""The losses of FairInt, and the constraint that takes the place of its Eq. 10 where no attribute is known."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

VARIANCE_FLOOR = 0.01
"""This share of the mean variance is added to each, since ReLU can leave a coordinate constant on one side."""
GUARD_FIRMNESS = 3.0
"""A guard's covariance counts so many times a group's, which makes its limit hard to cross."""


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


class PredictionConstraint:
    """The squared covariances of predictions with the groups within each label, as a mean over groups and labels.

    A covariance is the gap in mean prediction between a group and the rest, times a factor that grows with the
    smaller side. So this is FairWISA Eq. 3, weighted so that a side of a few records cannot dominate. A guard adds a
    term only for as much as its covariance outgrows the base model's.
    """

    def __init__(self, member: Tensor, guard: Tensor, label: Tensor, base_chance: Tensor) -> None:
        """`member` is (records, groups), `guard` is (records, guards), and the others are (records,)."""
        groups, guards = contrasts(member, label), contrasts(guard, label) * GUARD_FIRMNESS
        self.terms, self.contrast = groups.shape[1], torch.cat([groups, guards], 1)
        self.allowed = torch.cat([groups.new_zeros(self.terms), (base_chance @ guards).abs()])

    def __call__(self, chance: Tensor) -> Tensor:
        return ((chance @ self.contrast).abs() - self.allowed).relu().square().sum() / self.terms


def joint_loss(
    task: Tensor, interaction: Tensor, prediction: Tensor, reconstruction: Tensor, *, weights: tuple[float, float]
) -> Tensor:
    """FairInt Eq. 11, from its four scalar terms and the `weights` (lambda_IFC, lambda_FC)."""
    return task + weights[0] * interaction + weights[1] * prediction + reconstruction

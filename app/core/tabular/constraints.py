"""The losses of FairInt, and the constraint that takes the place of its Eq. 10 where no attribute is known."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

GUARD_FIRMNESS = 3.0
"""A guard's covariance counts so many times a group's, which makes its limit hard to cross."""


def reconstruction_loss(reconstructed: Tensor, member: Tensor) -> Tensor:
    """FairInt Eq. 4, as a mean over records and a sum over heads. Both are (records, heads)."""
    return (reconstructed - member.to(reconstructed.dtype)).square().sum() / max(1, len(member))


def interaction_constraint(interaction: Tensor, side: Tensor) -> Tensor:
    """FairInt Eq. 9, summed over heads, for `interaction` (records, heads, width) and boolean `side` (records, heads).

    The paper does not say how vectors become a distribution. Here it is the softmax of a side's mean vector.
    """
    outside, inside, both = _side_means(interaction, side)
    log_outside, log_inside = outside.log_softmax(1), inside.log_softmax(1)
    return (((log_inside.exp() - log_outside.exp()) * (log_inside - log_outside)).sum(1) * both).sum()


def cross_entropy_constraint(logit: Tensor, target: Tensor, side: Tensor) -> Tensor:
    """FairInt Eq. 10, summed over heads, for `logit` and `target` (records,) and boolean `side` (records, heads)."""
    entropy = binary_cross_entropy_with_logits(logit, target, reduction="none")
    outside, inside, both = _side_means(entropy[:, None, None], side)
    return 2 * ((inside - outside)[:, 0].abs() * both).sum()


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

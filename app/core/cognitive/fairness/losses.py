"""FairWISA's measure of unfairness. Throughout, the last axis is the label: 0 for wrong, 1 for right."""

import torch
from torch import Tensor


def sums_and_counts(group: Tensor, label: Tensor, values: Tensor, groups: int) -> tuple[Tensor, Tensor]:
    """The sums and the counts of `values` (n,) by group and label, both (groups, 2), in double precision."""
    cell = torch.add(label, group.long(), alpha=2)
    sums = torch.zeros(groups * 2, dtype=torch.float64, device=values.device).scatter_add_(0, cell, values.double())
    return sums.view(groups, 2), cell.bincount(minlength=groups * 2).double().view(groups, 2)


def group_means(sums: Tensor, counts: Tensor) -> Tensor:
    """FairWISA Eq. 4 and 5: each group's mean prediction over its wrong and its right answers, (k, 2)."""
    return sums / torch.where(counts > 0, counts, 1)


def deviations(sums: Tensor, counts: Tensor) -> Tensor:
    """The group means less their mean, scaled so that their squares add up to L_fair, (k, 2).

    A group with no answer of one label has no mean there. It is left out of that label's variance.
    """
    present = counts > 0
    groups = present.sum(0).clamp_min(1).to(sums.dtype)
    means = group_means(sums, counts) * present
    return (means - means.sum(0) / groups) * present / groups.sqrt()


def l_fair(sums: Tensor, counts: Tensor) -> Tensor:
    """FairWISA Eq. 3, from the sums and counts of predictions (k, 2), with the population variance."""
    return deviations(sums, counts).square().sum()


def l_total(l_cd: Tensor, sums: Tensor, counts: Tensor, alpha: float) -> Tensor:
    """FairWISA Eq. 11, from the mean cross-entropy () and the sums and counts of predictions (k, 2)."""
    return l_cd + alpha * l_fair(sums, counts)

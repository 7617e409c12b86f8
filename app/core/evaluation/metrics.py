"""A model's figures on held-out rows, from tensors. `accuracy` has the equations that an audit shares."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from app.core.cognitive.fairness.losses import group_means, l_fair, sums_and_counts
from app.core.evaluation import accuracy
from app.core.evaluation.accuracy import Band
from app.core.linear import rising_order


@dataclass(frozen=True)
class Figures:
    """How a version did on responses that it was not fitted on."""

    count: int
    auc: float | None
    accuracy: float
    log_loss: float
    calibration_error: float
    positive_rate: float
    l_fair: float
    group_means: list[list[float | None]]
    by_ability_decile: list[Band]


def auc(score: Tensor, label: Tensor) -> float | None:
    """None where a label is absent."""
    return accuracy.auc(score.numpy(force=True), label.numpy(force=True))


def losses(logit: Tensor, label: Tensor) -> Tensor:
    """The terms of FairWISA Eq. 2, (responses,)."""
    return binary_cross_entropy_with_logits(logit.double(), label.double(), reduction="none")


def log_loss(logit: Tensor, label: Tensor) -> float:
    """FairWISA Eq. 2, as a mean over responses."""
    return float(losses(logit, label).mean())


def clustered_mean(values: Tensor, cluster: Tensor) -> tuple[float, float]:
    """The mean of `values` (n,) and its standard error, where those in one cluster need not be independent."""
    mean = values.mean()
    return float(mean), float(cluster.bincount(values - mean).norm() / len(values))


def calibration_error(chance: Tensor, label: Tensor) -> float:
    return accuracy.calibration_error(accuracy.calibration(chance.numpy(force=True), label.numpy(force=True)))


def quantile_bands(values: Tensor, count: int) -> Tensor:
    """Each value's band, from 0 for the lowest. The bands' sizes differ by one at most."""
    band = torch.empty_like(values, dtype=torch.long)
    band[rising_order(values)] = torch.arange(len(values), device=values.device) * count // len(values)
    return band


def matching_threshold(logit: Tensor, positive_rate: float) -> float:
    """The threshold on chances that `positive_rate` of these reach."""
    ordered = np.sort(np.append(logit.double().sigmoid().numpy(force=True), [0, 1]))
    below = round(len(logit) * (1 - positive_rate))
    return float(ordered[below : below + 2].mean())


def evaluate(logit: Tensor, label: Tensor, *, group: Tensor, ability: Tensor, threshold: float = 0.5) -> Figures:
    """All figures for held-out responses. Every tensor is (responses,)."""
    chance, decile = logit.sigmoid(), quantile_bands(ability, 10)
    said_yes = chance >= threshold
    sums, counts = sums_and_counts(group, label, chance, int(group.max()) + 1)
    return Figures(
        count=len(label),
        auc=auc(logit, label),
        accuracy=float((said_yes == label).double().mean()),
        log_loss=log_loss(logit, label),
        calibration_error=calibration_error(chance, label),
        positive_rate=float(said_yes.double().mean()),
        l_fair=float(l_fair(sums, counts)),
        group_means=listed_means(sums, counts),
        by_ability_decile=accuracy.calibration(*(one.numpy(force=True) for one in (chance, label, decile))),
    )


def listed_means(sums: Tensor, counts: Tensor) -> list[list[float | None]]:
    """The group means as lists, with None for a group that has no answer of a label."""
    rows = zip(group_means(sums, counts).tolist(), counts.tolist(), strict=True)
    return [[mean if count else None for mean, count in zip(*row, strict=True)] for row in rows]

"""The prior on exercise parameters, learnt from the bank by empirical Bayes.

Throughout, an exercise's parameters are a row: its intercept, its slope on general ability and its further loadings.
"""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from app.core.cognitive.backbones.factors.links import Links

# Where the intercept's and the slope's priors start. This counts as that many exercises.
START_MEAN = (0.0, 1.0)
START_VARIANCE = (1.0, 0.1)
START_WEIGHT = 4.0
LEAST_VARIANCE = (0.3**2, 0.2**2)
# A further dimension starts as noise. Its variance, if learnt from that, would reach 0 before it found its direction.
LEAST_LOADING_VARIANCE = 0.03
DAMPING = 0.5  # the bank's mean and the concepts' effects are moved at once, and each alone would explain the rest


@dataclass(frozen=True)
class Prior:
    """Intercept and slope are normal around the bank's mean plus their concepts' mean effect, and loadings around 0."""

    mean: Tensor  # (1 + factors,)
    variance: Tensor  # (1 + factors,)
    effect: Tensor  # (concepts, 2)
    effect_variance: Tensor  # (2,)

    @classmethod
    def initial(cls, parameters: Tensor, concepts: int) -> Self:
        """For a first guess at the parameters, (exercises, 1 + factors)."""
        mean = torch.zeros_like(parameters[0])
        mean[:2] = parameters[:, :2].mean(0)
        variance = _with_loadings(START_VARIANCE, mean)
        return cls(mean, variance, mean.new_zeros(concepts, 2), variance[:2] / 2)

    def centres(self, links: Links) -> Tensor:
        """Each exercise's prior mean, (exercises + 1, 1 + factors)."""
        centres = self.mean.repeat(len(links.share), 1)
        centres[:, :2] += (self.effect[links.concept] * links.share[:, :, None]).sum(1)
        return centres

    def updated(self, parameters: Tensor, uncertainty: Tensor, links: Links) -> Self:
        """One step toward the prior that makes the responses likeliest, from posterior means and variances.

        Each exercise counts by how far its responses determine it (MacKay's rule), which takes a few steps on a
        sparse bank where plain EM takes hundreds.
        """
        determined = (1 - uncertainty / self.variance).clamp_min(0)
        pull = ((parameters - self.centres(links)) / self.variance)[:, :2]
        weight = (determined / self.variance)[:, :2]
        start_mean, start_variance = self.mean.new_tensor(START_MEAN), self.mean.new_tensor(START_VARIANCE)
        mean = self.mean.clone()
        total_pull = pull.sum(0) + (start_mean - mean[:2]) / (4 * start_variance)
        mean[:2] += DAMPING * total_pull / (weight.sum(0) + 1 / (4 * start_variance))

        def by_concept(values: Tensor) -> Tensor:
            shared = (links.share[:, :, None] * values[:, None]).flatten(0, 1)
            return torch.zeros_like(self.effect).index_add_(0, links.concept.flatten(), shared)

        effect_doubt = 1 / (by_concept(weight) + 1 / self.effect_variance)
        effect = self.effect + DAMPING * effect_doubt * (by_concept(pull) - self.effect / self.effect_variance)
        used = by_concept(torch.ones_like(pull))[:, 0] > 0
        effect_variance = ((effect.square() + effect_doubt)[used].sum(0) + start_variance / 2) / (used.sum() + 1)
        centres = type(self)(mean, self.variance, effect, effect_variance).centres(links)
        scatter = (parameters - centres).square().sum(0) + START_WEIGHT * _with_loadings(START_VARIANCE, mean)
        variance = (scatter / (determined.sum(0) + START_WEIGHT)).maximum(_with_loadings(LEAST_VARIANCE, mean))
        return type(self)(mean, variance, effect, effect_variance)


def _with_loadings(first: tuple[float, float], like: Tensor) -> Tensor:
    return like.new_tensor([*first, *[LEAST_LOADING_VARIANCE] * (len(like) - 2)])

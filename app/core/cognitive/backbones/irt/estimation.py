"""The logistic model, its exact posterior, and marginal maximum a posteriori estimation by whole-data EM steps."""

import math

import torch
from torch import Tensor

from app.core.arrays import Array, like, softmax
from app.core.cognitive.backbones.calibration import LEAST_SLOPE, cohort_spread, first_intercepts
from app.core.cognitive.data.responses import Responses
from app.core.cognitive.likelihoods.base import Likelihood
from app.core.cognitive.likelihoods.right_or_wrong import RIGHT_OR_WRONG
from app.core.linear import solve_2x2
from app.core.progress import Progress

MOST_STEPS = 100
TOLERANCE = 2e-3  # on the root mean square change of the parameters in one step
GRID_REACH = 4.5

START_WEIGHT = 4.0  # how many exercises the priors' starting point counts as


def irt_logits(slope: Tensor, intercept: Tensor, ability: Tensor) -> Tensor:
    """FairWISA Eq. 17 before its sigmoid, with its sign mended so that the chance rises. The shapes broadcast."""
    return torch.addcmul(intercept, slope, ability)


def grid_posterior(responses: Responses, log_chances: Tensor, log_prior: Array) -> Array:
    """Each learner's mass at each point, (learners, grid), in the same kind of array as `log_prior` (grid,)."""
    log_mass = like(responses.sum_by_learner(log_chances), log_prior)
    log_mass += log_prior
    return softmax(log_mass)


def summed_residuals(likelihood: Likelihood, chance: Tensor, counts: Tensor) -> tuple[Tensor, Tensor]:
    """`Likelihood.residuals` summed over expected counts of outcomes (exercises, 2, grid), each (exercises, grid)."""
    total = counts.sum(1)
    return counts[:, 1] - total * chance, total * likelihood.variance(chance)


class Form:
    """The 2PL's parameters, a slope and an intercept, and their M step. Variants override what differs."""

    # The priors are learnt from the bank, and start here.
    start_mean: tuple[float, ...] = (1.0, 0.0)
    start_variance: tuple[float, ...] = (0.5**2, 2.0**2)
    least_variance: tuple[float, ...] = (0.25**2, 0.5**2)

    def likelihood(self, parameters: Tensor) -> Likelihood:
        return RIGHT_OR_WRONG

    def latent_curves(self, parameters: Tensor, ability: Tensor) -> Tensor:
        """(exercises, abilities)."""
        return irt_logits(parameters[:, :1], parameters[:, 1:2], ability)

    def maximise(
        self, counts: Tensor, powers: Tensor, parameters: Tensor, prior_mean: Tensor, prior_variance: Tensor
    ) -> tuple[Tensor, Tensor]:
        """One Newton step for every exercise, on expected counts (exercises, 2, grid). Also gives its variances."""
        likelihood = self.likelihood(parameters)[:, None]
        chance = likelihood.chance(self.latent_curves(parameters, powers[:, 1]))
        residual, variance = summed_residuals(likelihood, chance, counts)
        gradient = (residual @ powers[:, :2]).flip(1) - (parameters - prior_mean) / prior_variance
        curvature = (variance @ powers).flip(1)
        curvature[:, ::2] += 1 / prior_variance
        # A slope that would cross its floor stops there, and the intercept takes the best step given that.
        slope_step = self.slope_step(curvature, gradient, parameters, prior_mean, prior_variance)
        slope_step = slope_step.clamp(-0.5, 0.5).maximum(LEAST_SLOPE - parameters[:, 0])
        intercept_step = ((gradient[:, 1] - curvature[:, 1] * slope_step) / curvature[:, 2]).clamp(-1, 1)
        determinant = curvature[:, 0] * curvature[:, 2] - curvature[:, 1].square()
        uncertainty = curvature[:, ::2].flip(1) / determinant[:, None]
        return parameters + torch.stack([slope_step, intercept_step], dim=1), uncertainty

    def slope_step(
        self, curvature: Tensor, gradient: Tensor, parameters: Tensor, prior_mean: Tensor, prior_variance: Tensor
    ) -> Tensor:
        """The slopes' part of Newton's step, from the log posterior's curvature (exercises, 3) and gradient."""
        return solve_2x2(curvature, gradient)[:, 0]


def estimate(
    responses: Responses, progress: Progress, start: tuple[Tensor, Tensor] | None, form: Form
) -> tuple[Tensor, Tensor]:
    """The parameters with the prior's mean as the last row (exercises + 1, p), and the prior's variance (p,)."""
    grid = _grid(responses)
    powers = torch.stack([torch.ones_like(grid), grid, grid.square()], dim=1)
    table, prior_variance = start or _first_guess(responses, form)
    parameters, prior_mean = table[:-1], table[-1]
    for step in range(MOST_STEPS):
        progress(1 - 0.85**step)
        log_chances = form.likelihood(parameters)[:, None].log_chances(form.latent_curves(parameters, grid))
        posterior = grid_posterior(responses, log_chances, -grid.square() / 2)
        counts = responses.sum_by_outcome(posterior)
        fitted, uncertainty = form.maximise(counts, powers, parameters, prior_mean, prior_variance)
        fitted = _standardise(fitted, posterior.mean(0) @ powers, responses.learner_count)
        answered = counts.sum((1, 2)) > 0
        prior_mean, prior_variance = _learn_prior(fitted[answered], uncertainty[answered], form)
        change = float((fitted - parameters).square().mean().sqrt())
        parameters = fitted
        if change < TOLERANCE:
            break
    return torch.cat([parameters, prior_mean[None]]), prior_variance


def _grid(responses: Responses) -> Tensor:
    """Points at most about 1.5 posterior standard deviations apart for the learner behind a typical response."""
    lengths = responses.starts.diff().float()
    typical = float(lengths.square().sum() / lengths.sum())
    spacing = 1.5 / math.sqrt(1 + 0.25 * typical)
    points = min(128, max(24, 8 * math.ceil(2 * GRID_REACH / spacing / 8)))
    return torch.linspace(-GRID_REACH, GRID_REACH, points, device=responses.device)


def _first_guess(responses: Responses, form: Form) -> tuple[Tensor, Tensor]:
    counts = responses.outcome_counts() + 1.0
    parameters = counts.new_tensor(form.start_mean).repeat(len(counts), 1)
    parameters[:, 1] = first_intercepts(counts)
    return torch.cat([parameters, parameters.mean(0, keepdim=True)]), parameters.new_tensor(form.start_variance)


def _standardise(parameters: Tensor, moments: Tensor, learners: int) -> Tensor:
    """Parameter expansion: moves the scale so that the cohort has mean 0 and variance 1.

    Plain EM gets there in hundreds of small steps.
    """
    mean = moments[1]
    spread = cohort_spread(learners * (moments[2] - mean.square()), learners)
    slope, intercept, *others = parameters.unbind(1)
    return torch.stack([(slope * spread).clamp_min(LEAST_SLOPE), intercept + slope * mean, *others], dim=1)


def _learn_prior(parameters: Tensor, uncertainty: Tensor, form: Form) -> tuple[Tensor, Tensor]:
    """The empirical Bayes update of the prior's mean and variance, each (p,)."""
    start_mean, start_variance, least = parameters.new_tensor(
        [form.start_mean, form.start_variance, form.least_variance]
    )
    weight = len(parameters) + START_WEIGHT
    mean = (parameters.sum(0) + START_WEIGHT * start_mean) / weight
    scatter = ((parameters - mean).square() + uncertainty).sum(0) + START_WEIGHT * start_variance
    return mean, (scatter / weight).maximum(least)

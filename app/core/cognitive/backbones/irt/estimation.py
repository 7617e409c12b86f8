"""Marginal maximum a posteriori estimation of logistic models by whole-data EM steps."""

import math

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from app.core.cognitive.backbones.base import LEAST_SLOPE
from app.core.cognitive.data.responses import Responses
from app.core.linear import solve_2x2
from app.core.progress import Progress

MOST_STEPS = 100
TOLERANCE = 2e-3  # on the root mean square change of the parameters in one step
GRID_REACH = 4.5

START_WEIGHT = 4.0  # how many exercises the priors' starting point counts as


class Form:
    """The 2PL's parameters, a slope and an intercept, and their M step. Variants override what differs."""

    # The priors are learnt from the bank, and start here.
    start_mean: tuple[float, ...] = (1.0, 0.0)
    start_variance: tuple[float, ...] = (0.5**2, 2.0**2)
    least_variance: tuple[float, ...] = (0.25**2, 0.5**2)

    def curves(self, parameters: Tensor, ability: Tensor) -> Tensor:
        """The log odds of a right answer, (exercises, abilities)."""
        return torch.addcmul(parameters[:, 1:2], parameters[:, :1], ability)

    def maximise(
        self, counts: Tensor, powers: Tensor, parameters: Tensor, prior_mean: Tensor, prior_variance: Tensor
    ) -> tuple[Tensor, Tensor]:
        """One Newton step for every exercise, on expected counts (exercises, 2, grid). Also gives its variances."""
        right, total = counts[:, 1], counts.sum(1)
        chance = self.curves(parameters, powers[:, 1]).sigmoid()
        gradient = ((right - total * chance) @ powers[:, :2]).flip(1) - (parameters - prior_mean) / prior_variance
        curvature = ((total * chance * (1 - chance)) @ powers).flip(1)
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


def floored_step(
    parameters: Tensor, gradient: Tensor, curvature: Tensor, *, slope_column: int
) -> tuple[Tensor, Tensor]:
    """The parameters (exercises, p) after a Newton step of at most 1 in any of them, and their variances.

    A slope that would cross its floor stops there, and the other parameters take their best step given that.
    """
    covariance = torch.linalg.inv_ex(curvature).inverse
    step, with_slope = torch.linalg.vecdot(covariance, gradient[:, None]), covariance[:, slope_column]
    excess = (LEAST_SLOPE - (parameters + step)[:, slope_column]).clamp_min(0)
    step += with_slope * (excess / with_slope[:, slope_column])[:, None]
    return parameters + step / step.abs().amax(1, keepdim=True).clamp_min(1), covariance.diagonal(dim1=1, dim2=2)


def outcome_log_chances(logits: Tensor) -> Tensor:
    """From log odds (exercises, grid) to the log chance of each outcome, (2 x exercises, grid)."""
    table = logsigmoid(logits).repeat_interleave(2, dim=0)
    table[::2] -= logits
    return table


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
        logits = form.curves(parameters, grid)
        posterior = responses.sum_by_learner(outcome_log_chances(logits)).sub_(grid.square() / 2).softmax(1)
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
    parameters[:, 1] = 1.2 * (counts[:, 1] / counts[:, 0]).log()
    return torch.cat([parameters, parameters.mean(0, keepdim=True)]), parameters.new_tensor(form.start_variance)


def _standardise(parameters: Tensor, moments: Tensor, learners: int) -> Tensor:
    """Parameter expansion: moves the scale so that the cohort has mean 0 and variance 1.

    Plain EM gets there in hundreds of small steps.
    """
    mean = moments[1]
    # One imagined learner keeps a cohort of equals from shrinking the scale to nothing.
    spread = ((learners * (moments[2] - mean.square()) + 1) / (learners + 1)).sqrt()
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

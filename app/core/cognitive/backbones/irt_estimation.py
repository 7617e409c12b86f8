"""Marginal maximum a posteriori estimation of the 2PL by whole-data EM steps."""

import math

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from app.core.cognitive.responses import Responses
from app.core.linear import solve_2x2
from app.core.progress import Progress

LEAST_SLOPE = 0.01
MOST_STEPS = 100
TOLERANCE = 2e-3  # on the root mean square change of the parameters in one step
GRID_REACH = 4.5

# The priors on slope and intercept are learnt from the bank. They start here, and this counts as that many exercises.
START_MEAN = (1.0, 0.0)
START_VARIANCE = (0.5**2, 2.0**2)
START_WEIGHT = 4.0
LEAST_PRIOR_VARIANCE = (0.25**2, 0.5**2)


def outcome_log_chances(logits: Tensor) -> Tensor:
    """From log odds (exercises, grid) to the log chance of each outcome, (2 x exercises, grid)."""
    right = logsigmoid(logits)
    return torch.stack([right - logits, right], dim=1).flatten(0, 1)


def estimate(responses: Responses, progress: Progress, start: tuple[Tensor, Tensor] | None) -> tuple[Tensor, Tensor]:
    """Slopes and intercepts with the prior's mean as the last row (exercises + 1, 2), and the prior's variance (2,)."""
    grid = _grid(responses)
    powers = torch.stack([torch.ones_like(grid), grid, grid.square()], dim=1)
    table, prior_variance = start or _first_guess(responses)
    parameters, prior_mean = table[:-1], table[-1]
    for step in range(MOST_STEPS):
        progress(1 - 0.85**step)
        logits = torch.addcmul(parameters[:, 1:], parameters[:, :1], grid)
        posterior = responses.sum_by_learner(outcome_log_chances(logits)).sub_(grid.square() / 2).softmax(1)
        counts = responses.sum_by_outcome(posterior)
        fitted, uncertainty = _maximise(counts, powers, parameters, prior_mean, prior_variance)
        fitted = _standardise(fitted, posterior.mean(0) @ powers, responses.learner_count)
        answered = counts.sum((1, 2)) > 0
        prior_mean, prior_variance = _learn_prior(fitted[answered], uncertainty[answered])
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


def _first_guess(responses: Responses) -> tuple[Tensor, Tensor]:
    counts = responses.outcome.bincount(minlength=2 * responses.exercise_count).view(-1, 2) + 1.0
    intercept = 1.2 * (counts[:, 1] / counts[:, 0]).log()
    parameters = torch.stack([torch.full_like(intercept, START_MEAN[0]), intercept], dim=1)
    return torch.cat([parameters, parameters.mean(0, keepdim=True)]), parameters.new_tensor(START_VARIANCE)


def _maximise(
    counts: Tensor, powers: Tensor, parameters: Tensor, prior_mean: Tensor, prior_variance: Tensor
) -> tuple[Tensor, Tensor]:
    """One Newton step for every exercise, on expected counts (exercises, 2, grid). Also gives its variances."""
    right, total = counts[:, 1], counts.sum(1)
    chance = torch.addcmul(parameters[:, 1:], parameters[:, :1], powers[:, 1]).sigmoid()
    gradient = ((right - total * chance) @ powers[:, :2]).flip(1) - (parameters - prior_mean) / prior_variance
    curvature = ((total * chance * (1 - chance)) @ powers).flip(1)
    curvature[:, ::2] += 1 / prior_variance
    step = solve_2x2(curvature, gradient)
    # A slope that would cross its floor stops there, and the intercept takes the best step given that.
    slope_step = step[:, 0].clamp(-0.5, 0.5).maximum(LEAST_SLOPE - parameters[:, 0])
    intercept_step = ((gradient[:, 1] - curvature[:, 1] * slope_step) / curvature[:, 2]).clamp(-1, 1)
    determinant = curvature[:, 0] * curvature[:, 2] - curvature[:, 1].square()
    uncertainty = curvature[:, ::2].flip(1) / determinant[:, None]
    return parameters + torch.stack([slope_step, intercept_step], dim=1), uncertainty


def _standardise(parameters: Tensor, moments: Tensor, learners: int) -> Tensor:
    """Parameter expansion: moves the scale so that the cohort has mean 0 and variance 1.

    Plain EM gets there in hundreds of small steps.
    """
    mean = moments[1]
    # One imagined learner keeps a cohort of equals from shrinking the scale to nothing.
    spread = ((learners * (moments[2] - mean.square()) + 1) / (learners + 1)).sqrt()
    slope, intercept = parameters.unbind(1)
    return torch.stack([(slope * spread).clamp_min(LEAST_SLOPE), intercept + slope * mean], dim=1)


def _learn_prior(parameters: Tensor, uncertainty: Tensor) -> tuple[Tensor, Tensor]:
    """The empirical Bayes update of the prior's mean and variance, each (2,)."""
    weight = len(parameters) + START_WEIGHT
    mean = (parameters.sum(0) + START_WEIGHT * parameters.new_tensor(START_MEAN)) / weight
    scatter = ((parameters - mean).square() + uncertainty).sum(0) + START_WEIGHT * parameters.new_tensor(START_VARIANCE)
    return mean, (scatter / weight).maximum(parameters.new_tensor(LEAST_PRIOR_VARIANCE))

"""What the backbones' fits of their exercises share."""

import torch
from torch import Tensor

LEAST_SLOPE = 0.01


def first_intercepts(counts: Tensor) -> Tensor:
    """A guess at each exercise's intercept under a slope of 1, from its wrong and right answers (exercises, 2)."""
    return 1.2 * (counts[:, 1] / counts[:, 0]).log()


def cohort_spread(scatter: Tensor, learners: Tensor | int) -> Tensor:
    """The standard deviation of ability, from the learners' summed squares around their mean.

    One imagined learner keeps a cohort of equals from shrinking the scale to nothing.
    """
    return ((scatter + 1) / (learners + 1)).sqrt()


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

"""Any likelihood, where the latent log odds are known only as a normal posterior."""

import math

import numpy as np
from torch import Tensor

from app.core.arrays import Array, Floats, rsqrt
from app.core.cognitive.likelihoods.base import Likelihood

PROBIT = math.pi / 8


def attenuation(variance: Array) -> Array:
    """The factor on the mean of normal log odds that gives the log odds of their mean chance (probit approximation)."""
    return rsqrt(variance * PROBIT + 1)


def mean_derivatives(likelihood: Likelihood, mean: Array, variance: Array, outcome: Array) -> tuple[Array, Array]:
    """The slope and the curvature of E[log likelihood] in the mean of the log odds, by the probit approximation."""
    scale = attenuation(variance)
    slope, information = likelihood.derivatives(mean * scale, outcome)
    return slope, information * scale


def without_response(
    variance: Tensor, slope: Tensor, information: Tensor, least_share: Tensor | float
) -> tuple[Tensor, Tensor]:
    """How far the mean moves when one Newton step takes a response's own derivatives out, and the variance then.

    At least `least_share` of the precision stays.
    """
    variance = variance / (1 - information * variance).clamp(min=least_share)
    return -variance * slope, variance


def quadrature(points: int) -> tuple[Floats, Floats]:
    """Gauss-Hermite nodes and weights for a mean over the standard normal, each (points,)."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(points)
    return nodes, weights / weights.sum()

"""Normal posteriors over learners' factors and concept offsets, and the Newton step that finds them.

    latent log odds = intercept + loadings . factors + the mean of the learner's offsets over the exercise's concepts

Factors are N(0, I), the first being general ability, and offsets are N(0, offset variance). Given the factors, offsets
are taken as independent. So a learner costs one small solve, however many concepts there are. A *cell* is a learner
and a concept.

The equations here serve torch and NumPy alike. How rows are laid out, gathered and summed is left to `ragged` and
`padded`, so "..." in a shape stands for the leading axes of either.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic

from torch import Tensor

from app.core.arrays import Array, at, clamp, dots, inverse
from app.core.cognitive.backbones.factors.links import Links
from app.core.cognitive.likelihoods.base import Likelihood
from app.core.cognitive.likelihoods.normal import mean_derivatives
from app.core.linear import outer

LONGEST_STEP = 2.0  # Newton's method overshoots where a learner's answers are all far from what was expected
SCORING_STEPS = 3  # fixed, so that a learner's figures are the same in any batch


@dataclass(frozen=True)
class Exercises:
    """The parameters that learners are scored against. The last row stands for an unseen exercise."""

    intercept: Tensor  # (exercises + 1,)
    loadings: Tensor  # (exercises + 1, factors)
    doubt: Tensor  # (exercises + 1,): the variance of the log odds that comes from not knowing the two above
    links: Links
    offset_variance: float
    likelihood: Likelihood

    @cached_property
    def products(self) -> Tensor:
        """Each exercise's loadings times themselves, (exercises + 1, factors x factors)."""
        return outer(self.loadings, self.loadings)


@dataclass(slots=True)
class Posterior(Generic[Array]):
    """Given the factors, a cell's offset is N(offset - lean . (factors - their mean), offset_variance)."""

    factors: Array  # (learners, factors)
    covariance: Array  # (learners, factors, factors)
    offset: Array  # (cells...)
    lean: Array  # (cells..., factors)
    offset_variance: Array  # (cells...)

    def error_variance(self, ability: Array) -> Array:
        """The mean square error of an estimate of general ability, (learners,)."""
        return self.covariance[:, 0, 0] + (self.factors[:, 0] - ability) ** 2


@dataclass(slots=True)
class Projection(Generic[Array]):
    """The posterior of some rows."""

    mean: Array  # (...)
    variance: Array  # (...)
    loadings: Array  # (..., factors): net of the offsets' lean
    with_factors: Array  # (..., factors): the covariance


class Rows(ABC, Generic[Array]):
    """Linear functions of learners' states: `loadings` . factors + `share` . the offsets of `cell`."""

    loadings: Array  # (..., factors)
    share: Array  # (..., width), of width 0 in a model without offsets
    cell: Any  # (..., width)

    @abstractmethod
    def of_learner(self, values: Array) -> Array:
        """For each row, its learner's entry of `values` (learners, ...)."""

    @abstractmethod
    def times_matrix(self, vectors: Array, matrices: Array) -> Array:
        """Each of `vectors` (..., factors) times its learner's entry of `matrices` (learners, factors, factors)."""

    @abstractmethod
    def of_cells(self, values: Array) -> Array:
        """For each row, the sum of its cells' `values` (cells..., factors) by their shares."""

    def mean(self, factors: Array, offset: Array) -> Array:
        mean = dots(self.of_learner(factors), self.loadings)
        return mean + dots(at(offset, self.cell), self.share) if self.share.shape[-1] else mean

    def project(self, posterior: Posterior[Array]) -> Projection[Array]:
        has_offsets = self.share.shape[-1] > 0
        loadings = self.loadings - self.of_cells(posterior.lean) if has_offsets else self.loadings
        with_factors = self.times_matrix(loadings, posterior.covariance)
        variance = dots(with_factors, loadings)
        if has_offsets:
            variance += dots(at(posterior.offset_variance, self.cell), self.share * self.share)
        return Projection(self.mean(posterior.factors, posterior.offset), variance, loadings, with_factors)


class Histories(Rows[Array]):
    """Some learners' responses, as the rows that give their latent log odds less the intercepts."""

    intercept: Array  # (...)
    doubt: Array  # (...)
    outcome: Array  # (...)
    weight: Array | None  # (...)
    likelihood: Likelihood
    offset_variance: float
    identity: Array  # (factors, factors)
    no_offset: Array  # (cells...), all 0

    @abstractmethod
    def sums_by_learner(self, slope: Array, information: Array) -> tuple[Array, Array]:
        """Of slope x loadings (learners, factors), and information x their products (learners, factors, factors)."""

    @abstractmethod
    def sums_by_cell(self, slope: Array, information: Array) -> tuple[Array, Array, Array, Array]:
        """Of share x slope, of share x information, of that x loadings, and of share squared x information."""

    @abstractmethod
    def sums_over_cells(self, lean: Array, vector: Array, matrix: Array) -> tuple[Array, Array]:
        """For each learner, of `lean` times `vector` (cells...), and of its products with `matrix`, like `lean`."""

    @abstractmethod
    def to_cells(self, values: Array) -> Array:
        """For each cell, its learner's entry of `values` (learners, factors)."""

    def derivatives(self, mean: Array, variance: Array) -> tuple[Array, Array]:
        """The slope and the curvature of each response's expected log likelihood, given its row's posterior."""
        slope, information = mean_derivatives(
            self.likelihood, mean + self.intercept, variance + self.doubt, self.outcome
        )
        return (slope, information) if self.weight is None else (slope * self.weight, information * self.weight)

    def newton_step(self, factors: Array, offset: Array, variance: Array) -> Posterior[Array]:
        """One step toward the normal that fits the responses best (a variational fit), given each row's variance."""
        slope, information = self.derivatives(self.mean(factors, offset), variance)
        gradient, precision = self.sums_by_learner(slope, information)
        gradient -= factors
        precision += self.identity
        if not self.share.shape[-1]:
            covariance, move = _solved(precision, gradient)
            return Posterior(factors + move, covariance, offset, offset[..., None], offset)
        # A response with several concepts adds to each one's curvature by its share. That is exact where the offsets
        # move together, and too much otherwise, so steps are safe. In an offset's variance it counts by the square.
        pull, curvature, cross, own = self.sums_by_cell(slope, information)
        prior = 1 / self.offset_variance
        pull, give = pull - prior * offset, 1 / (curvature + prior)
        lean = cross * give[..., None]
        # The offsets are eliminated by their Schur complement.
        explained_gradient, explained_precision = self.sums_over_cells(lean, pull, cross)
        covariance, move = _solved(precision - explained_precision, gradient - explained_gradient)
        offset_move = clamp(pull * give - dots(lean, self.to_cells(move)), -LONGEST_STEP, LONGEST_STEP)
        return Posterior(factors + move, covariance, offset + offset_move, lean, 1 / (own + prior))

    def posterior(self, ability: Array, variance: Array) -> Posterior[Array]:
        """Starting from the posterior of general ability alone, each (learners,)."""
        factors, offset = ability[:, None] * self.identity[0], self.no_offset
        variance = self.loadings[..., 0] ** 2 * self.of_learner(variance)
        for _ in range(SCORING_STEPS - 1):
            rough = self.newton_step(factors, offset, variance)
            factors, offset = rough.factors, rough.offset
        return self.newton_step(factors, offset, self.project(rough).variance)


def _solved(precision: Array, gradient: Array) -> tuple[Array, Array]:
    """The covariance, and Newton's move."""
    covariance = inverse(precision)
    return covariance, clamp(dots(covariance, gradient[:, None]), -LONGEST_STEP, LONGEST_STEP)

"""Normal posteriors over learners' factors and concept offsets, and the Newton step that finds them.

    log odds = intercept + loadings . factors + the mean of the learner's offsets over the exercise's concepts

Factors are N(0, I), the first being general ability, and offsets are N(0, offset variance). Given the factors, offsets
are taken as independent. So a learner costs one small solve, however many concepts there are, and only a *cell* (a
learner and a concept that they attempted) is ever stored.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import pad

from app.core.cognitive.backbones.base import attenuation
from app.core.cognitive.backbones.factors.links import Links
from app.core.cognitive.data.responses import Responses
from app.core.linear import at, dots, outer, sum_rows

LONGEST_STEP = 2.0  # Newton's method overshoots where a learner's answers are all far from what was expected
SCORING_STEPS = 3  # fixed, so that a learner's figures are the same in any batch
MOST_PAIRS = 1 << 17  # projected at once
KEY_SHIFT = 32  # a cell's key is its learner in the upper bits and its concept in the lower
LAST_KEY = 1 << 62


@dataclass(frozen=True)
class Exercises:
    """The parameters that learners are scored against. The last row stands for an unseen exercise."""

    intercept: Tensor  # (exercises + 1,)
    loadings: Tensor  # (exercises + 1, factors)
    doubt: Tensor  # (exercises + 1,): the variance of the log odds that comes from not knowing the two above
    links: Links
    offset_variance: float

    @cached_property
    def products(self) -> Tensor:
        """Each exercise's loadings times themselves, (exercises + 1, factors x factors)."""
        return outer(self.loadings, self.loadings)


@dataclass(frozen=True)
class Offsets:
    """Given the factors, a cell's offset is N(mean - lean . (factors - their mean), variance).

    The last cell is the prior, and stands for every concept that was not attempted.
    """

    key: Tensor  # (cells + 1,), rising
    mean: Tensor  # (cells + 1, 1)
    lean: Tensor  # (cells + 1, factors)
    variance: Tensor  # (cells + 1, 1)

    @property
    def learner(self) -> Tensor:
        """Whose each cell is, (cells,), leaving out the last."""
        return self.key[:-1] >> KEY_SHIFT

    def find(self, learner: Tensor, concept: Tensor) -> Tensor:
        """The cell of each learner (n,) and each of the concepts beside them (n, width)."""
        key = _keys(learner, concept)
        cell = torch.searchsorted(self.key, key)
        return cell.masked_fill_(self.key.take(cell) != key, len(self.key) - 1)


@dataclass(frozen=True)
class Projection:
    """The posterior of n linear functions of learners' states."""

    mean: Tensor  # (n,)
    variance: Tensor  # (n,)
    with_factors: Tensor  # (n, factors): the covariance


@dataclass(frozen=True)
class States:
    """The posteriors of some learners."""

    mean: Tensor  # (learners, factors)
    covariance: Tensor  # (learners, factors, factors)
    offsets: Offsets | None

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Consecutive runs of learners as one."""
        if len(parts) == 1:
            return parts[0]
        pieces, first = [], 0
        for part in parts:
            if (own := part.offsets) is not None:
                cells = slice(None if part is parts[-1] else -1)
                columns = own.key + (first << KEY_SHIFT), own.mean, own.lean, own.variance
                pieces.append([column[cells] for column in columns])
            first += len(part.mean)
        offsets = Offsets(*map(torch.cat, zip(*pieces, strict=True))) if pieces else None
        return cls(torch.cat([part.mean for part in parts]), torch.cat([part.covariance for part in parts]), offsets)

    def project(self, learner: Tensor, loadings: Tensor, links: Links, cell: Tensor | None = None) -> Projection:
        """`loadings` . factors + `links` . offsets, row by row. `cell` is the links' cells, where they are known."""
        mean = dots(self.mean.index_select(0, learner), loadings)
        variance: Tensor | float = 0.0
        if self.offsets is not None:
            cell = self.offsets.find(learner, links.concept) if cell is None else cell
            mean += dots(at(self.offsets.mean, cell), links.share)
            variance = dots(at(self.offsets.variance, cell), links.share.square())
            loadings = loadings - sum_rows(self.offsets.lean, cell, links.share)
        with_factors = self.times_covariance(learner, loadings)
        return Projection(mean, dots(with_factors, loadings).add_(variance), with_factors)

    def times_covariance(self, learner: Tensor, rows: Tensor) -> Tensor:
        """Each of `rows` (n, factors) times its learner's covariance, without gathering n matrices."""
        if (factors := rows.shape[1]) == 1:
            return rows * at(self.covariance, learner)[:, None]
        index = torch.arange(factors, dtype=learner.dtype, device=learner.device).add(learner[:, None], alpha=factors)
        return sum_rows(self.covariance.flatten(0, 1), index, rows)


class Solver:
    """Moves some learners' posteriors toward the normal that fits their responses best (a variational fit)."""

    def __init__(self, responses: Responses, links: Links, factors: Tensor) -> None:
        """`factors` (learners, factors) is where to start."""
        self.responses, self.factors = responses, factors
        self.correct, self.starts = responses.correct.float(), responses.starts[:-1]
        self.identity = torch.eye(factors.shape[1], device=factors.device)
        self.links = links.take(responses.exercise)
        self.cells = _Cells(responses, self.links) if links.width and len(factors) else None

    def step(self, exercises: Exercises, variance: Tensor) -> States:
        """One Newton step, given the posterior variance of each response's log odds, (responses,)."""
        exercise, cells = self.responses.exercise, self.cells
        loadings = exercises.loadings.index_select(0, exercise)
        mean = dots(self.factors.index_select(0, self.responses.learner), loadings)
        if cells is not None:
            mean += dots(at(cells.mean, cells.of_link), self.links.share)
        residual, information = self.pull(exercises, mean, variance)
        precision = sum_rows(exercises.products, exercise, information, self.starts)
        gradient = sum_rows(exercises.loadings, exercise, residual, self.starts).sub_(self.factors)
        if cells is not None:
            # The offsets are eliminated by their Schur complement.
            cross, offset_gradient, give = cells.sums(loadings, residual, information, exercises)
            lean = cross * give
            precision -= torch.cat([cells.by_learner(cross, column) for column in torch.stack(lean.unbind(1))], dim=1)
            gradient -= cells.by_learner(lean, offset_gradient[:, 0])
        covariance = torch.linalg.inv_ex(precision.view(-1, *self.identity.shape).add_(self.identity)).inverse
        move = torch.linalg.vecdot(covariance, gradient.unsqueeze(1)).clamp_(-LONGEST_STEP, LONGEST_STEP)
        self.factors = self.factors + move
        if cells is None:
            return States(self.factors, covariance, None)
        explained = dots(lean, move.index_select(0, cells.learner))[:, None]
        offset_move = offset_gradient.mul_(give).sub_(explained).clamp_(-LONGEST_STEP, LONGEST_STEP)
        cells.mean = cells.mean + offset_move
        return States(
            self.factors, covariance, Offsets(cells.key, cells.mean, lean, cells.variance(information, exercises))
        )

    def project(self, states: States, exercises: Exercises) -> Projection:
        """The posterior of each response's log odds, less its intercept."""
        loadings = exercises.loadings.index_select(0, self.responses.exercise)
        cell = None if self.cells is None else self.cells.of_link
        return states.project(self.responses.learner, loadings, self.links, cell)

    def pull(self, exercises: Exercises, mean: Tensor, variance: Tensor) -> tuple[Tensor, Tensor]:
        """The slope and the curvature of each response's expected log likelihood in its log odds, each (responses,)."""
        exercise, weight = self.responses.exercise, self.responses.weight
        logit = mean + exercises.intercept.index_select(0, exercise)
        residual, information = site(self.correct, logit, variance + exercises.doubt.index_select(0, exercise))
        return (residual, information) if weight is None else (residual.mul_(weight), information.mul_(weight))


def site(correct: Tensor, mean: Tensor, variance: Tensor) -> tuple[Tensor, Tensor]:
    """The slope and the curvature of E[log likelihood] in the mean of normal log odds, by the probit approximation."""
    scale = attenuation(variance)
    chance = (mean * scale).sigmoid_()
    return correct - chance, torch.addcmul(chance, chance, chance, value=-1).mul_(scale)


class _Cells:
    """The cells of some responses, with their offsets so far."""

    def __init__(self, responses: Responses, links: Links) -> None:
        keys = _keys(responses.learner, links.concept)
        ordered, order = keys.flatten().sort(stable=True)
        distinct, cell, sizes = ordered.unique_consecutive(return_inverse=True, return_counts=True)
        self.key = pad(distinct, (0, 1), value=LAST_KEY)
        self.of_link = torch.empty_like(cell).scatter_(0, order, cell).view_as(keys)
        self.learner = (self.key >> KEY_SHIFT).clamp_max_(responses.learner_count - 1)
        self.mean = links.share.new_zeros(len(self.key), 1)
        self._links = order // links.width, at(links.share, order), pad(sizes.cumsum(0), (1, 0))
        self._index = torch.arange(len(self.key), device=keys.device)
        self._starts = torch.searchsorted(self.learner, torch.arange(responses.learner_count, device=keys.device))

    def sums(
        self, loadings: Tensor, residual: Tensor, information: Tensor, exercises: Exercises
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Each offset's cross term with the factors (cells, factors), its gradient, and one over its curvature.

        A response with several concepts adds to each one's curvature by its share. That is exact where the offsets move
        together, and too much otherwise, so steps are safe.
        """
        response, share, starts = self._links
        cross = sum_rows(loadings, response, at(information, response).mul_(share), starts)
        gradient, curvature = sum_rows(torch.stack([residual, information], dim=1), *self._links).split(1, dim=1)
        prior = 1 / exercises.offset_variance
        return cross, gradient.sub(self.mean, alpha=prior), (curvature + prior).reciprocal_()

    def variance(self, information: Tensor, exercises: Exercises) -> Tensor:
        """Each offset's variance given the rest, (cells, 1). Here a response counts by the square of its share."""
        response, share, starts = self._links
        return 1 / (sum_rows(information[:, None], response, share.square(), starts) + 1 / exercises.offset_variance)

    def by_learner(self, values: Tensor, weights: Tensor) -> Tensor:
        """Sums of `values` (cells, d) times `weights` (cells,) over each learner's cells."""
        return sum_rows(values, self._index, weights, self._starts)


def _keys(learner: Tensor, concept: Tensor) -> Tensor:
    return concept.add(learner.unsqueeze(1), alpha=1 << KEY_SHIFT)

"""Rows end to end in torch, for training and predictions. Only the cells that a learner attempted are stored.

A last cell holds the prior, and stands for all the others.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad

from app.core.arrays import at
from app.core.cognitive.backbones.factors.links import Links
from app.core.cognitive.backbones.factors.posterior import Exercises, Histories, Posterior, Rows
from app.core.cognitive.data.responses import Responses
from app.core.linear import sum_rows

KEY_SHIFT = 32  # a cell's key is its learner in the upper bits and its concept in the lower
LAST_KEY = 1 << 62


class OffsetCells:
    """The cells of some responses, and which responses are in each."""

    def __init__(self, responses: Responses, links: Links) -> None:
        self.responses = responses
        own = (links if responses.learner_count else links.emptied()).take(responses.exercise)
        keys, device = _keys(responses.learner, own.concept), responses.device
        ordered, order = keys.flatten().sort(stable=True)
        distinct, cell, sizes = ordered.unique_consecutive(return_inverse=True, return_counts=True)
        self.key = pad(distinct, (0, 1), value=LAST_KEY)
        self.share, self.of_link = own.share, torch.empty_like(cell).scatter_(0, order, cell).view_as(keys)
        self.learner = (self.key >> KEY_SHIFT).clamp_max_(responses.learner_count - 1)
        self.members = order // max(own.width, 1), at(own.share, order), pad(sizes.cumsum(0), (1, 0))
        """In order of cell, the responses and their shares, and where each cell starts."""
        self._index = torch.arange(len(self.key), device=device)
        self._starts = torch.searchsorted(self.learner, torch.arange(responses.learner_count, device=device))

    def by_learner(self, values: Tensor, weights: Tensor) -> Tensor:
        """Sums of `values` (cells, d) times `weights` (cells,) over each learner's cells."""
        return sum_rows(values, self._index, weights, self._starts)


@dataclass
class RaggedRows(Rows[Tensor]):
    learner: Tensor  # (rows,)
    loadings: Tensor
    share: Tensor
    cell: Tensor

    def of_learner(self, values: Tensor) -> Tensor:
        return values.contiguous().index_select(0, self.learner)

    def times_matrix(self, vectors: Tensor, matrices: Tensor) -> Tensor:
        return times_matrix(vectors, matrices, self.learner)

    def of_cells(self, values: Tensor) -> Tensor:
        return sum_rows(values, self.cell, self.share)


class RaggedHistories(RaggedRows, Histories[Tensor]):
    def __init__(self, cells: OffsetCells, exercises: Exercises) -> None:
        responses, exercise = cells.responses, cells.responses.exercise
        super().__init__(responses.learner, exercises.loadings.index_select(0, exercise), cells.share, cells.of_link)
        self.cells, self._exercises = cells, exercises
        self.intercept, self.doubt = at(exercises.intercept, exercise), at(exercises.doubt, exercise)
        self.outcome, self.weight = responses.correct.float(), responses.weight
        self.likelihood, self.offset_variance = exercises.likelihood[exercise], exercises.offset_variance
        self.identity = torch.eye(self.loadings.shape[1], device=responses.device)
        self.no_offset = self.loadings.new_zeros(len(cells.key))

    def sums_by_learner(self, slope: Tensor, information: Tensor) -> tuple[Tensor, Tensor]:
        exercises, exercise, starts = self._exercises, self.cells.responses.exercise, self.cells.responses.starts[:-1]
        products = sum_rows(exercises.products, exercise, information, starts).view(-1, *self.identity.shape)
        return sum_rows(exercises.loadings, exercise, slope, starts), products

    def sums_by_cell(self, slope: Tensor, information: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        response, share, starts = self.cells.members
        pull, curvature = sum_rows(torch.stack([slope, information], dim=1), response, share, starts).unbind(1)
        cross = sum_rows(self.loadings, response, at(information, response).mul_(share), starts)
        return pull, curvature, cross, sum_rows(information[:, None], response, share.square(), starts)[:, 0]

    def sums_over_cells(self, lean: Tensor, vector: Tensor, matrix: Tensor) -> tuple[Tensor, Tensor]:
        products = [self.cells.by_learner(matrix, column) for column in torch.stack(lean.unbind(1))]
        return self.cells.by_learner(lean, vector), torch.stack(products, dim=1)

    def to_cells(self, values: Tensor) -> Tensor:
        return values.index_select(0, self.cells.learner)


def times_matrix(vectors: Tensor, matrices: Tensor, learner: Tensor) -> Tensor:
    """Each of `vectors` (n, factors) times its `learner`'s matrix, without gathering n matrices."""
    if (factors := vectors.shape[1]) == 1:
        return vectors * at(matrices, learner)[:, None]
    index = torch.arange(factors, dtype=learner.dtype, device=learner.device).add(learner[:, None], alpha=factors)
    return sum_rows(matrices.flatten(0, 1), index, vectors)


def find_cells(keys: Tensor, learner: Tensor, concept: Tensor) -> Tensor:
    """Among cells with `keys`, that of each learner (n,) and each of the concepts beside them (n, width)."""
    wanted = _keys(learner, concept)
    cell = torch.searchsorted(keys, wanted)
    return cell.masked_fill_(keys.take(cell) != wanted, len(keys) - 1)


def joined(parts: Sequence[tuple[Posterior[Tensor], Tensor]]) -> tuple[Posterior[Tensor], Tensor]:
    """The posteriors of consecutive runs of learners as one. Each comes with its cells' keys."""
    if len(parts) == 1:
        return parts[0]
    pieces, first = [], 0
    for own, keys in parts:
        cells = slice(None if own is parts[-1][0] else -1)
        by_cell = own.offset, own.lean, own.offset_variance, keys + (first << KEY_SHIFT)
        pieces.append([own.factors, own.covariance, *(column[cells] for column in by_cell)])
        first += len(own.factors)
    *columns, keys = map(torch.cat, zip(*pieces, strict=True))
    return Posterior(*columns), keys


def _keys(learner: Tensor, concept: Tensor) -> Tensor:
    return concept.add(learner.unsqueeze(1), alpha=1 << KEY_SHIFT)

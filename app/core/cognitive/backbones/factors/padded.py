"""Rows in NumPy, for diagnoses: (learners, rows), with a cell for every learner and concept.

Double precision keeps a learner's figures the same whoever else is in the batch.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from app.core.arrays import Floats, Indexes
from app.core.cognitive.backbones.factors.links import Links
from app.core.cognitive.backbones.factors.posterior import Exercises, Histories, Rows
from app.core.cognitive.data.responses import Responses

BLOCK_NUMBERS = 1 << 17  # in the largest array of a block of learners, so that it stays in the cache
SHORT = 63  # histories up to this long share a block, whatever their lengths


@dataclass
class PaddedRows(Rows[Floats]):
    """Without a first axis for learners, they are one learner's, and `cell` is the concept."""

    loadings: Floats
    share: Floats
    cell: Indexes

    @classmethod
    def of(cls, loadings: Tensor, links: Links) -> Self:
        return cls(loadings.numpy(), links.share.numpy(), links.concept.numpy())

    def take(self, row: NDArray[np.integer]) -> "PaddedRows":
        return PaddedRows(self.loadings.take(row, 0), self.share.take(row, 0), self.cell.take(row, 0))

    def for_each(self, learners: int, concepts: int) -> "PaddedRows":
        """With the cells of some learners laid end to end."""
        if learners == 1:
            return self
        return PaddedRows(self.loadings, self.share, self.cell + np.arange(learners)[:, None, None] * concepts)

    def of_learner(self, values: Floats) -> Floats:
        return values[:, None]

    def times_matrix(self, vectors: Floats, matrices: Floats) -> Floats:
        return vectors * matrices if vectors.shape[-1] == 1 else vectors @ matrices

    def of_cells(self, values: Floats) -> Floats:
        linked = values.reshape(-1, values.shape[-1]).take(self.cell, 0)
        sums: Floats = np.einsum("...w,...wk->...k", self.share, linked)
        return sums


class PaddedBank:
    """A model's exercises in double precision."""

    def __init__(self, exercises: Exercises, concepts: int) -> None:
        links = Links(exercises.links.concept, exercises.links.share.double())
        self.exercises, self.rows = exercises, PaddedRows.of(exercises.loadings.double(), links)
        self.intercept, self.doubt = exercises.intercept.double().numpy(), exercises.doubt.double().numpy()
        self.concepts = concepts if links.width else 0
        self.identity = np.eye(exercises.loadings.shape[1])

    def blocks(self, responses: Responses, least_links: int) -> Iterator[Indexes]:
        """The learners, in sets whose histories are of like length, since each is padded to its longest."""
        starts = responses.starts.numpy()
        octave = np.frexp(np.maximum(starts[1:] - starts[:-1], SHORT))[1]
        for power in set(octave.tolist()):
            alike, links = (octave == power).nonzero()[0], (self.rows.share.shape[1] + 1) << power
            size = max(1, BLOCK_NUMBERS // (max(links, least_links) * (len(self.identity) + 2)))
            yield from (alike[first : first + size] for first in range(0, len(alike), size))


class PaddedHistories(PaddedRows, Histories[Floats]):
    """Padding weighs nothing."""

    def __init__(self, bank: PaddedBank, responses: Responses, learners: Indexes) -> None:
        starts = responses.starts.numpy()
        first, end = starts[learners, None], starts[learners + 1, None]
        place = first + np.arange((end - first).max())
        self.weight = (place < end).astype(float)
        if responses.weight is not None:
            self.weight *= responses.weight.numpy().take(place, mode="clip")
        exercise = responses.exercise.numpy().take(place, mode="clip").astype(np.intp)
        self.outcome = responses.correct.numpy().take(place, mode="clip").astype(float)
        rows = bank.rows.take(exercise).for_each(len(learners), bank.concepts)
        super().__init__(rows.loadings, rows.share, rows.cell)
        self.intercept, self.doubt = bank.intercept.take(exercise), bank.doubt.take(exercise)
        self.likelihood, self.offset_variance = bank.exercises.likelihood[exercise], bank.exercises.offset_variance
        self.identity, self.no_offset = bank.identity, np.zeros((len(learners), bank.concepts))
        self._entry = self.cell[..., None] * len(self.identity) + np.arange(len(self.identity))  # a cell and a factor

    def sums_by_learner(self, slope: Floats, information: Floats) -> tuple[Floats, Floats]:
        return self.sums_over_cells(self.loadings, slope, self.loadings * information[..., None])

    def sums_by_cell(self, slope: Floats, information: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        cells, shared = self.no_offset.shape, self.share * information[..., None]
        terms = self.share * slope[..., None], shared, shared * self.share
        pull, curvature, own = (_sums(self.cell, values, cells) for values in terms)
        cross = _sums(self._entry, shared[..., None] * self.loadings[:, :, None], (*cells, len(self.identity)))
        return pull, curvature, cross, own

    def sums_over_cells(self, lean: Floats, vector: Floats, matrix: Floats) -> tuple[Floats, Floats]:
        return np.vecmat(vector, lean), lean.mT @ matrix

    def to_cells(self, values: Floats) -> Floats:
        return values[:, None]


def _sums(place: Indexes, values: Floats, shape: tuple[int, ...]) -> Floats:
    """Adds each of `values` at its `place` in a flattened array of `shape`."""
    return np.bincount(place.ravel(), values.ravel(), math.prod(shape)).reshape(shape).astype(float, copy=False)

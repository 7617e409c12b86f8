"""What learners' responses say about each concept, beyond the mastery that the backbone gives.

A weakness is a concept that the learner has attempted and does worse on than their ability predicts. The concept of
lowest mastery will not do: it is the hardest one, the same for nearly everyone, and often never attempted.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from app.core.arrays import Floats
from app.core.cognitive.backbones.base import ABILITY_GRID, Backbone
from app.core.cognitive.data.responses import Responses
from app.core.errors import UnsuitableDataError

WEAK = 1.28  # standard deviations, which chance alone passes at most about one time in ten
IMAGINED_VARIANCE = 0.25  # that of one more response, so that a single slip is seldom a weakness


class ResponseTally:
    """Sums over each learner's responses. Column 0 is the whole bank, and the others are the concepts."""

    def __init__(self, backbone: Backbone) -> None:
        self._likelihood, self._chance = backbone.likelihood, backbone.curves(ABILITY_GRID).sigmoid_().numpy()
        self._edges = ((ABILITY_GRID[1:] + ABILITY_GRID[:-1]) / 2).numpy()
        q_matrix, exercises = backbone.q_matrix, len(self._chance) - 1
        rows = np.concatenate([np.arange(exercises), q_matrix.exercise.numpy()])
        columns = np.concatenate([np.zeros(exercises, np.int64), q_matrix.concept.numpy() + 1])
        counted_in = csr_array((np.ones(len(rows), np.int32), (rows, columns)))
        self._width, self._column = len(q_matrix.concept_ids) + 1, counted_in.indices
        self._end, self._length = counted_in.indptr[1:], np.diff(counted_in.indptr)

    def __call__(
        self, responses: Responses, ability: Floats, columns: NDArray[np.intp] | None
    ) -> tuple[NDArray[np.int32], Floats]:
        """The count of responses and the shortfall, each (learners, columns), in some columns or in all.

        shortfall = sum(expected - outcome) / sqrt(sum(the outcome's variance) + 0.25), with recency weights.
        """
        exercise, starts, learners = responses.exercise.numpy(), responses.starts.numpy(), len(ability)
        learner = np.arange(learners).repeat(starts[1:] - starts[:-1])
        expected = self._chance[exercise, self._edges.searchsorted(ability)[learner]]
        residual, variance = self._likelihood[responses.exercise].residuals(expected, responses.correct.numpy())
        if responses.weight is not None:
            weight = responses.weight.numpy()
            residual, variance = residual * weight, variance * weight * weight
        length, width = self._length[exercise], self._width
        response = np.arange(len(exercise)).repeat(length)
        column = self._column[np.arange(len(response)) + (self._end[exercise] - length.cumsum())[response]]
        if columns is not None:
            # Those not asked for go to one spare column.
            wanted, order = np.unique(columns, return_inverse=True)
            place = np.full(width, len(wanted))
            place[wanted] = np.arange(len(wanted))
            column, width = place[column], len(wanted) + 1
        cell, size = learner[response] * width + column, learners * width
        count = np.bincount(cell, None, size).astype(np.int32).reshape(learners, width)
        spread = np.sqrt(np.bincount(cell, variance[response], size) + IMAGINED_VARIANCE)
        shortfall = (np.bincount(cell, -residual[response], size) / spread).reshape(learners, width)
        return (count, shortfall) if columns is None else (count[:, order], shortfall[:, order])


@dataclass(frozen=True)
class DiagnosisTable:
    """One row per learner. In the tables, column 0 is the whole bank and the others are the concepts."""

    ability: Floats
    ability_standard_error: Floats
    share_right: Floats
    standard_error: Floats
    fair_share_right: Floats | None
    response_count: NDArray[np.int32]
    shortfall: Floats
    """By how many standard deviations the right answers fall short of what the learner's ability predicts."""

    def take(self, rows: list[int]) -> Self:
        """Of some learners, who may repeat."""
        return replace(self, **{name: values[rows] for name, values in vars(self).items() if values is not None})

    @property
    def assessed(self) -> NDArray[np.bool_]:
        """Where the learner has responses. Elsewhere, mastery is inferred from the other concepts."""
        return self.response_count > 0

    @property
    def weak(self) -> NDArray[np.bool_]:
        """Which concepts are weaknesses. The whole bank never is."""
        weak = self.shortfall > WEAK
        weak[:, 0] = False
        return weak


@dataclass(frozen=True)
class ClassSummary:
    """A list of learners, such as a class, by the columns of their diagnoses."""

    mean: Floats
    quartiles: Floats  # (3, columns)
    fair_mean: Floats | None
    assessed_learners: NDArray[np.int64]
    weak_learners: NDArray[np.int64]
    response_count: NDArray[np.int64]


def summarise(diagnoses: DiagnosisTable) -> ClassSummary:
    """The spread of at least one learner's proficiency and mastery. Those not assessed count by inferred mastery."""
    share, fair = diagnoses.share_right, diagnoses.fair_share_right
    if not len(share):
        raise UnsuitableDataError("There is no learner to summarise. Name at least one.")
    return ClassSummary(
        mean=share.mean(0),
        quartiles=np.quantile(share, [0.25, 0.5, 0.75], axis=0),
        fair_mean=None if fair is None else fair.mean(0),
        assessed_learners=diagnoses.assessed.sum(0),
        weak_learners=diagnoses.weak.sum(0),
        response_count=diagnoses.response_count.sum(0),
    )

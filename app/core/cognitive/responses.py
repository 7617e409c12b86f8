"""Responses as the models read them: a sparse learners x exercises matrix on one device."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from app.core.cognitive.attempts import Attempts

CPU = torch.device("cpu")


@dataclass(frozen=True)
class Responses:
    """Learner u's responses are the entries from `starts[u]` up to `starts[u + 1]`."""

    starts: Tensor  # (learners + 1,) int32
    exercise: Tensor  # (responses,) int32
    correct: Tensor  # (responses,) bool
    exercise_count: int

    @classmethod
    def of(cls, encounters: Attempts, learner_count: int, exercise_count: int, device: torch.device = CPU) -> Self:
        """From attempts that are sorted by learner, with at most one per exercise."""
        starts = encounters.learner.searchsorted(np.arange(learner_count + 1, dtype=np.int32)).astype(np.int32)
        arrays = starts, encounters.exercise, encounters.correct
        starts_on_device, exercise, correct = (torch.as_tensor(array, device=device) for array in arrays)
        return cls(starts_on_device, exercise, correct, exercise_count)

    def __len__(self) -> int:
        return self.exercise.shape[0]

    @property
    def learner_count(self) -> int:
        return self.starts.shape[0] - 1

    @property
    def device(self) -> torch.device:
        return self.starts.device

    @cached_property
    def learner(self) -> Tensor:
        """Whose each response is, (responses,)."""
        return torch.repeat_interleave(self.starts.diff(), output_size=len(self))

    @cached_property
    def outcome(self) -> Tensor:
        """Each response as one index: twice its exercise, plus 1 if it is right."""
        return self.exercise * 2 + self.correct

    def sum_by_learner(self, table: Tensor) -> Tensor:
        """Adds up, for each learner, the rows of `table` (2 x exercises, d) at their outcomes: (learners, d)."""
        return embedding_bag(self.outcome, table, self.starts, mode="sum", include_last_offset=True)

    def sum_by_outcome(self, table: Tensor) -> Tensor:
        """Adds up, for each outcome, the rows of `table` (learners, d) of those who had it: (exercises, 2, d)."""
        learner, starts = self._transposed
        sums = embedding_bag(learner, table, starts, mode="sum", include_last_offset=True)
        return sums.view(self.exercise_count, 2, -1)

    @cached_property
    def _transposed(self) -> tuple[Tensor, Tensor]:
        outcome, order = self.outcome.sort(stable=True)
        edges = torch.arange(2 * self.exercise_count + 1, dtype=torch.int32, device=self.device)
        return self.learner.index_select(0, order), torch.searchsorted(outcome, edges, out_int32=True)

    def select(self, chosen: Tensor) -> Self:
        """The responses where `chosen` is true. Learners and exercises keep their indexes."""
        kept = chosen.nonzero().squeeze(1)
        starts = torch.searchsorted(kept, self.starts.long(), out_int32=True)
        exercise, correct = self.exercise.index_select(0, kept), self.correct.index_select(0, kept)
        return type(self)(starts, exercise, correct, self.exercise_count)

    def blocks(self) -> Iterator[Self]:
        """Runs of learners that are small enough for a value per learner and grid point to stay in the cache."""
        size = 4096 if self.device.type == "cpu" else 1 << 19
        if self.learner_count <= size:
            yield self
            return
        for first, last in pairwise([*range(0, self.learner_count, size), self.learner_count]):
            starts = self.starts[first : last + 1]
            span = slice(int(starts[0]), int(starts[-1]))
            yield type(self)(starts - span.start, self.exercise[span], self.correct[span], self.exercise_count)

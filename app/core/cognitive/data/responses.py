"""Responses as the models read them: a sparse learners x exercises matrix on one device."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from app.core.cognitive.data.attempts import Attempts
from app.core.devices import CPU
from app.core.linear import grouped, positions, sum_rows


@dataclass(frozen=True)
class Responses:
    """Learner u's responses are the entries from `starts[u]` up to `starts[u + 1]`."""

    starts: Tensor  # (learners + 1,) int32
    exercise: Tensor  # (responses,) int32
    correct: Tensor  # (responses,) bool
    exercise_count: int
    weight: Tensor | None = None  # (responses,): the power of each response's likelihood in scoring, where it is not 1

    @classmethod
    def of(cls, encounters: Attempts, learner_count: int, exercise_count: int, device: torch.device = CPU) -> Self:
        """From attempts that are sorted by learner, with at most one per exercise."""
        starts = encounters.learner.searchsorted(np.arange(learner_count + 1, dtype=np.int32)).astype(np.int32)
        tensors = [torch.from_numpy(array) for array in (starts, encounters.exercise, encounters.correct)]
        if device != CPU:
            tensors = [tensor.to(device) for tensor in tensors]
        return cls(tensors[0], tensors[1], tensors[2], exercise_count)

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
        return self.correct.int().add_(self.exercise, alpha=2)

    def outcome_counts(self) -> Tensor:
        """How many wrong and right answers each exercise has, (exercises, 2)."""
        return self.outcome.bincount(minlength=2 * self.exercise_count).view(-1, 2)

    def sum_by_learner(self, table: Tensor) -> Tensor:
        """Adds up, for each learner, the rows of `table` (2 x exercises, d) at their outcomes: (learners, d)."""
        return sum_rows(table, self.outcome, self.weight, self.starts[:-1])

    def max_by_learner(self, values: Tensor) -> Tensor:
        """The largest of `values` (exercises,) among each learner's exercises, or 0 for none: (learners,)."""
        return embedding_bag(self.exercise, values[:, None], self.starts[:-1], mode="max")[:, 0]

    def sum_by_outcome(self, table: Tensor) -> Tensor:
        """Adds up, for each outcome, the rows of `table` (learners, d) of those who had it: (exercises, 2, d)."""
        _, learner, starts = self._transposed
        return sum_rows(table, learner, None, starts).view(self.exercise_count, 2, -1)

    def sum_by_exercise(self, table: Tensor, weights: Tensor, *, of: Literal["learners", "responses"]) -> Tensor:
        """Adds up each exercise's responses' `weights` times their rows of `table`: (exercises, d)."""
        order, learner, starts = self._transposed
        rows = learner if of == "learners" else order
        return sum_rows(table, rows, weights.index_select(0, order), starts[::2].contiguous())

    @cached_property
    def _transposed(self) -> tuple[Tensor, Tensor, Tensor]:
        """The responses in order of outcome, their learners, and where each outcome starts."""
        order, starts = grouped(self.outcome, 2 * self.exercise_count)
        return order, self.learner.index_select(0, order), starts

    def select(self, chosen: Tensor) -> Self:
        """The responses where `chosen` is true. Learners and exercises keep their indexes."""
        kept = positions(chosen)
        return self._part(torch.searchsorted(kept, self.starts.long(), out_int32=True), kept)

    def of_learners(self, chosen: Tensor) -> Self:
        """The learners where `chosen` is true, numbered afresh."""
        if bool(chosen.all()):
            return self
        starts = torch.cat([self.starts[:1], self.starts.diff()[chosen].cumsum(0, dtype=torch.int32)])
        return self._part(starts, positions(chosen.index_select(0, self.learner)))

    def blocks(self) -> Iterator[Self]:
        """Runs of learners that are small enough for the work on one to stay in the cache."""
        learners, responses = (4096, 1 << 17) if self.starts.is_cpu else (1 << 19, 1 << 23)
        if self.learner_count <= learners and len(self) <= responses:
            yield self
            return
        full = torch.arange(0, len(self), responses, dtype=torch.int32, device=self.device)
        edges = {*range(0, self.learner_count, learners), *torch.searchsorted(self.starts, full).tolist()}
        for first, last in pairwise(sorted(edges | {self.learner_count})):
            yield self.run(first, last)

    def run(self, first: int, last: int) -> Self:
        """The learners from `first` up to `last`, numbered afresh."""
        starts = self.starts[first : last + 1]
        return self._part(starts - starts[0], slice(int(starts[0]), int(starts[-1])))

    def _part(self, starts: Tensor, kept: Tensor | slice) -> Self:
        def cut(values: Tensor) -> Tensor:
            return values[kept] if isinstance(kept, slice) else values.index_select(0, kept)

        weight = None if self.weight is None else cut(self.weight)
        return type(self)(starts, cut(self.exercise), cut(self.correct), self.exercise_count, weight)

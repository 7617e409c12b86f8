"""Which concepts each exercise involves."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import torch
from torch import Tensor


@dataclass(frozen=True)
class QMatrix:
    """The ones of the exercises x concepts matrix, as pairs of indexes sorted by exercise. It may be empty."""

    concept_ids: list[str]
    exercise: Tensor  # (pairs,)
    concept: Tensor  # (pairs,)

    @classmethod
    def of(cls, pairs: Iterable[tuple[str, str]], exercise_ids: Sequence[str], device: torch.device) -> Self:
        """From (exercise id, concept id) pairs, leaving out those of other exercises."""
        exercise_index = {name: index for index, name in enumerate(exercise_ids)}
        known = sorted({(exercise_index[name], concept) for name, concept in pairs if name in exercise_index})
        concept_ids = sorted({concept for _, concept in known})
        concept_index = {name: index for index, name in enumerate(concept_ids)}
        rows = [(exercise, concept_index[concept]) for exercise, concept in known]
        exercise, concept = torch.tensor(rows, dtype=torch.long, device=device).view(-1, 2).T.contiguous()
        return cls(concept_ids, exercise, concept)

    def pairs(self, exercise_ids: Sequence[str]) -> list[tuple[str, str]]:
        """The inverse of `of`."""
        ones = zip(self.exercise.tolist(), self.concept.tolist(), strict=True)
        return [(exercise_ids[exercise], self.concept_ids[concept]) for exercise, concept in ones]

    @cached_property
    def sizes(self) -> Tensor:
        """How many exercises each concept has, (concepts,)."""
        return self.concept.bincount(minlength=len(self.concept_ids))

    def concept_means(self, values: Tensor) -> Tensor:
        """The mean of `values` (exercises, d) over each concept's exercises, (concepts, d)."""
        count = len(self.concept_ids)
        sums = values.new_zeros(count, values.shape[1]).index_add_(0, self.concept, values[self.exercise])
        return sums / self.sizes[:, None]

    def bank_and_concept_means(self, values: Tensor) -> Tensor:
        """Means of `values` (exercises + 1, d) over the bank and then over each concept, (1 + concepts, d)."""
        return torch.cat([values[:-1].mean(0, keepdim=True), self.concept_means(values)])

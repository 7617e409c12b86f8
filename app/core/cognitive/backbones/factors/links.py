"""A few weighted concepts for each row of a table, padded to one width so that look-ups are plain indexing."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from app.core.cognitive.data.qmatrix import QMatrix

MOST_PER_EXERCISE = 8
MOST_PER_CONCEPT = 16
WHOLE_BANK = 0.9


@dataclass(frozen=True)
class Links:
    """Padding has a share of 0."""

    concept: Tensor  # (rows, width)
    share: Tensor  # (rows, width)

    @classmethod
    def of_exercises(cls, q_matrix: QMatrix, exercises: int, among: Tensor | None = None) -> Self:
        """Each exercise's narrowest concepts in equal shares, and none in a last row for the unseen exercise."""
        exercise, concept = q_matrix.exercise, q_matrix.concept
        if among is not None:
            exercise, concept = exercise[among[concept]], concept[among[concept]]
        links = cls._largest(exercise, concept, 1 / q_matrix.sizes[concept], exercises + 1, MOST_PER_EXERCISE)
        present = links.share.sign()
        return cls(links.concept, present / present.sum(1, keepdim=True).clamp_min(1))

    @classmethod
    def of_offsets(cls, q_matrix: QMatrix, exercises: int) -> Self:
        """The same among the concepts whose effect can be told from that of one exercise and from general ability."""
        return cls.of_exercises(q_matrix, exercises, (q_matrix.sizes > 1) & (q_matrix.sizes <= WHOLE_BANK * exercises))

    @property
    def width(self) -> int:
        return self.concept.shape[1]

    def emptied(self) -> Self:
        """The same rows with no concept."""
        return type(self)(self.concept[:, :0], self.share[:, :0])

    def take(self, row: Tensor) -> Self:
        """Some of the rows."""
        return type(self)(self.concept.index_select(0, row), self.share.index_select(0, row))

    def concept_means(self, q_matrix: QMatrix) -> Self:
        """From a row per exercise to a row per concept, which is the mean of its exercises' rows."""
        count, own = len(q_matrix.concept_ids), self.take(q_matrix.exercise)
        pairs, position = (q_matrix.concept[:, None] * count + own.concept).flatten().unique(return_inverse=True)
        shares = own.share / q_matrix.sizes[q_matrix.concept, None]
        share = shares.new_zeros(len(pairs)).index_add_(0, position, shares.flatten())
        pairs, share = pairs[share > 0], share[share > 0]
        return self._largest(pairs // count, pairs % count, share, count, MOST_PER_CONCEPT)

    @classmethod
    def _largest(cls, row: Tensor, concept: Tensor, share: Tensor, rows: int, most: int) -> Self:
        """From a sparse matrix's entries, keeping the `most` largest of each row."""
        order = share.argsort(descending=True, stable=True)
        order = order[row[order].argsort(stable=True)]
        row, concept, share = row[order], concept[order], share[order]
        place = torch.arange(len(row), device=row.device) - torch.searchsorted(row, row)
        kept = place < most
        width = int(place[kept].max()) + 1 if len(row) else 0
        links = cls(concept.new_zeros(rows, width), share.new_zeros(rows, width))
        links.concept[row[kept], place[kept]] = concept[kept]
        links.share[row[kept], place[kept]] = share[kept]
        return links

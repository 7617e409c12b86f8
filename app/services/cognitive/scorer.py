"""A version for response logs, whichever method made its fair part."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from app.core.cognitive.mastery import Diagnoses
from app.core.cognitive.model import Model
from app.core.cognitive.published import Published
from app.core.cognitive.scoring import Predictions, Scorer

NO_PARAMETERS = (
    "This version's method, `fairwisa-published`, has fair figures only for the learners that it was trained on. "
    "The default method has them for anyone."
)

Rows = NDArray[np.float32]


class ResponseScorer(Scorer):
    """Under `fairwisa-published`, fair figures come from each learner's own row, and are NaN where that is."""

    def __init__(self, content: bytes) -> None:
        self.published = Published.from_bytes(content)
        super().__init__(Model.from_bytes(content) if self.published is None else self.published.base)

    def with_published(self, found: Diagnoses, rows: Rows | None, concepts: Sequence[int] | None) -> Diagnoses:
        if self.published is None:
            return found
        fair = np.full_like(found.share_right, np.nan)
        if rows is not None and (has_row := ~np.isnan(rows[:, 0])).any():
            fair[has_row] = self.published.share_right(rows[has_row], concepts)
        return replace(found, fair_share_right=fair)

    def with_published_pairs(
        self, found: Predictions, rows: Rows | None, learner: NDArray[np.int32], exercise: NDArray[np.int32]
    ) -> Predictions:
        """A learner with no row keeps the base model's decision."""
        if self.published is None:
            return found
        fair, predicted = np.full_like(found.probability, np.nan), found.predicted.copy()
        if rows is not None and (has_row := ~np.isnan(rows[learner, 0])).any():
            fair[has_row], predicted[has_row] = self.published.predict(rows, learner[has_row], exercise[has_row])
        return replace(found, fair_probability=fair, predicted=predicted)

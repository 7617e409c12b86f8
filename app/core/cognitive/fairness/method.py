"""What fair training and scoring need from a fairness method."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from app.core.alpha import BISECTIONS
from app.core.arrays import Floats
from app.core.bundles import Header, Sections
from app.core.cognitive.backbones.base import Backbone
from app.core.cognitive.data.qmatrix import QMatrix
from app.core.cognitive.data.responses import Responses
from app.core.cognitive.linking.scale import Scale
from app.core.progress import Progress

LearnerRows = NDArray[np.float32]
"""What a method stores for each learner, (learners, `row_width`). A learner who has no row has NaN."""
FairShares = Callable[[Floats, NDArray[np.intp] | None, LearnerRows | None], Floats]
"""From calibrated shares right (learners, columns), which columns they are, and the learners' rows, to fair shares."""


@dataclass(frozen=True)
class FairProblem:
    """What a min step is fitted to: a base model, the responses behind it, and each learner's pseudo-group."""

    backbone: Backbone
    responses: Responses
    group: Tensor  # (learners,)
    seed: int


@dataclass(frozen=True)
class FairFit:
    """The result of a min step at one alpha."""

    fair: "FairMethod"
    rows: Tensor | None = None  # (learners, row width)


MinStep = Callable[[float, Progress], FairFit]
"""Minimises L_total at an alpha."""


@dataclass(frozen=True)
class FairMethod(ABC):
    """A subclass is a method, and an instance is what that method adds to a base model."""

    name: ClassVar[str]
    stores_learners: ClassVar[bool] = False
    """Whether fair figures need a row for each learner. Rows are personal data, and are kept outside the version."""
    bisections: ClassVar[int] = BISECTIONS
    threshold_sample: ClassVar[int | None] = None
    """Of more responses than this, a sample sets the threshold."""

    threshold: float = field(default=0.5, kw_only=True)
    """The fair chance from which the decision is "right"."""

    @classmethod
    def tune(cls, problem: FairProblem, test: Responses, progress: Progress) -> dict[str, Any]:
        """The settings that the method chooses for itself on held-out responses. A version records them."""
        return {}

    @classmethod
    @abstractmethod
    def min_step(cls, problem: FairProblem, logits: Tensor, settings: dict[str, Any]) -> MinStep:
        """Prepared once for any alpha. `logits` are the base model's, each without its own response, (responses,)."""

    @abstractmethod
    def stored(self) -> tuple[Header, Sections]:
        """What it adds to the base model's bytes."""

    @classmethod
    @abstractmethod
    def from_stored(cls, header: Header, sections: Sections, q_matrix: QMatrix) -> Self | None:
        """The inverse of `stored`, or None for a version that another method made."""

    @abstractmethod
    def logits(self, calibrated: Tensor, learner: Tensor, exercise: Tensor, rows: Tensor | None = None) -> Tensor:
        """The fair log odds of pairs of indexes, (pairs,). NaN where they need a row that the learner lacks."""

    @abstractmethod
    def shares(self, backbone: Backbone, scale: Scale) -> FairShares:
        """What gives `fair_proficiency` and `fair_mastery`, prepared once for a scorer."""

    @property
    def row_width(self) -> int:
        """How many numbers it stores for each learner."""
        return 0

"""The three steps, as a job sees them whatever the kind of data."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from app.core.progress import Progress
from app.services.datasets import Kind
from app.services.job_requests import FairOptions, GroupOptions, PretrainOptions


@dataclass(frozen=True)
class Trained:
    """A version's content, with what is shown about it."""

    content: bytes
    settings: dict[str, Any]
    figures: dict[str, Any]


@dataclass(frozen=True)
class Groups:
    """A pseudo-group matrix."""

    ids: list[str]
    membership: NDArray[np.bool_]  # (ids, groups)
    summary: dict[str, Any]


class Trainer(ABC):
    """Holds one state of one dataset. `base` is the content of a version that was pretrained on it."""

    kind: ClassVar[Kind]

    @abstractmethod
    def pretrain(self, options: PretrainOptions, progress: Progress) -> Trained: ...

    @abstractmethod
    def infer_groups(self, base: bytes, options: GroupOptions, progress: Progress) -> Groups: ...

    @abstractmethod
    def fair_train(self, base: bytes, groups: Groups, options: FairOptions, progress: Progress) -> Trained: ...

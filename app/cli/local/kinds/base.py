"""What the commands on files need from each kind of data."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic

import pyarrow as pa
import torch

from app.cli.inputs import Given
from app.cli.output.progress import Start
from app.core.cognitive.scoring.scorer import ResponseScorer
from app.core.evaluation.baselines.registry import Catalogue
from app.core.evaluation.comparison.bench import B
from app.core.progress import Progress
from app.services.registry.loaded import Loaded
from app.services.registry.models import Draft
from app.services.training.pipeline import run_steps
from app.services.training.requests import PipelineOptions
from app.services.training.trainer import Trainer
from app.tables.readers.attributes import Joined
from app.tables.readers.predictions import PredictionFile

STEP_TITLES = {"pretrain": "Pretraining", "group-inference": "Inferring groups", "fair-train": "Fair training"}


@dataclass(frozen=True)
class ComparisonData(Generic[B]):
    """Data that has been read and joined. `bench` takes a seed."""

    rows: int
    bench: Callable[[int], B]
    joined: Joined
    catalogue: Catalogue[B]


class LocalKind(ABC):
    """Each method reads `path` with the options in `given`, and refuses those that do not apply."""

    @abstractmethod
    def train(
        self, path: Path, given: Given, options: PipelineOptions, device: torch.device, start: Start
    ) -> list[Draft]:
        """The base version and the fair one."""

    @abstractmethod
    def predict(self, loaded: Loaded, path: Path, given: Given, progress: Progress) -> Iterable[pa.Table]:
        """Where the file has the truth, it is copied, so that the predictions can be judged."""

    @abstractmethod
    def predict_for_audit(self, loaded: Loaded, path: Path, given: Given, progress: Progress) -> PredictionFile: ...

    @abstractmethod
    def read_for_comparison(
        self, path: Path, attributes: Path, given: Given, budget: float, device: torch.device
    ) -> ComparisonData[Any]: ...

    @abstractmethod
    def adaptive_scorer(self, loaded: Loaded) -> ResponseScorer: ...


def train_versions(trainer: Trainer, options: PipelineOptions, start: Start) -> list[Draft]:
    steps = run_steps(trainer, options, lambda step: start(STEP_TITLES[step]))
    return [made for _, made in steps if isinstance(made, Draft)]

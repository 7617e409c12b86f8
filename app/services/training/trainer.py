"""What jobs, commands and the registry need from each kind of data."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import NDArray

from app.core.alpha import DEFAULT_BUDGET, Choice
from app.core.progress import Progress
from app.problems import InvalidRequestError
from app.services.fields import KindName
from app.services.registry.models import Draft
from app.services.training.requests import FairOptions, GroupOptions, Options, PretrainOptions
from app.storage.database import Connection, Row


@dataclass(frozen=True)
class Groups:
    """A pseudo-group matrix."""

    ids: list[str]
    membership: NDArray[np.bool_]  # (ids, groups)
    summary: dict[str, Any]


class Trainer(ABC):
    """The three steps on one state of one dataset. `base` is a version that was pretrained on it."""

    kind: ClassVar[KindName]
    choices: ClassVar[Mapping[str, Sequence[object]]]
    """The values that this kind takes, for the options that differ by kind."""

    @classmethod
    def check_options(cls, options: Options) -> None:
        for name, allowed in cls.choices.items():
            field = type(options).model_fields.get(name)
            if field is not None and getattr(options, name) not in (field.default, *allowed):
                takes = f"can be {', '.join(map(str, allowed))}" if allowed else "does not apply, so leave it out"
                raise InvalidRequestError(f"For {cls.kind}, `{name}` {takes}.")

    @classmethod
    @abstractmethod
    def check_data(cls, connection: Connection, dataset: Row, options: PretrainOptions) -> None:
        """Raises UnsuitableDataError for what can be seen to fail without loading the data."""

    @classmethod
    @abstractmethod
    def load(
        cls, connection: Connection, dataset_id: int, sequence: int, settings: Mapping[str, Any], device: torch.device
    ) -> Self:
        """`settings` are the pretraining job's, or the base version's."""

    @staticmethod
    @abstractmethod
    def scorer(content: bytes) -> object:
        """A version's content, ready to serve."""

    @abstractmethod
    def pretrain(self, options: PretrainOptions, progress: Progress, live: Draft | None = None) -> Draft:
        """`live` is the model's live version, if it has one."""

    @abstractmethod
    def infer_groups(self, base: Draft, options: GroupOptions, progress: Progress) -> Groups: ...

    @abstractmethod
    def fair_train(self, base: Draft, groups: Groups, options: FairOptions, progress: Progress) -> Draft: ...


def budget_of(options: FairOptions) -> float:
    return DEFAULT_BUDGET if options.max_relative_auc_loss is None else options.max_relative_auc_loss


def fair_draft(
    base: Draft, options: FairOptions, choice: Choice, content: bytes, settings: dict[str, Any], figures: dict[str, Any]
) -> Draft:
    """A fair version, which shows what its base does, except where it has its own."""
    budget = None if choice.rule == "given" else budget_of(options)
    chosen = {"alpha": choice.alpha, "alpha_rule": choice.rule, "max_relative_auc_loss": budget}
    trials = {"alpha_trials": [asdict(trial) for trial in choice.trials]}
    return Draft(base.kind, True, base.settings | settings | chosen, base.figures | figures | trials, content)

"""What a fairness method for records is given, and what it gives back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from torch import nn

from app.core.alpha import Choice
from app.core.progress import Progress
from app.core.tabular.backbones.network import Network
from app.core.tabular.data.encoding import Encoder
from app.core.tabular.data.sample import Sample
from app.core.tabular.data.table import FeatureTable
from app.core.tabular.fairness.groups import Group
from app.core.tabular.fairness.interactions import Detector, Parts


@dataclass(frozen=True)
class RecordFairProblem:
    """A base model and its records, on the device that trains, with the settings of a job."""

    encoder: Encoder
    network: Network
    seed: int
    groups: Sequence[Group]
    train_table: FeatureTable
    train: Sample
    test: Sample
    parts: Parts
    interaction_weight: float


class FairHead(nn.Module):
    """What a method adds. It maps the base network and tokens to the base and the fair log odds, (records, 2)."""

    uses_attribute: ClassVar[bool] = False
    detector: Detector | None
    columns: Sequence[int] = ()
    """The positions of the columns whose base vectors it reads."""


@dataclass(frozen=True)
class RecordFairMethod:
    """`fit` takes alpha, or None to choose it, and the share of the AUC that the choice may cost."""

    fit: Callable[[RecordFairProblem, float | None, float, Progress], tuple[FairHead, Choice]]
    parts: Parts

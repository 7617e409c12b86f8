"""The view of a backbone as a slope, an intercept and guessing for each exercise, which not every one need have.

Linking and imported banks rest on it, and the table of exercises shows it.
"""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Self

import torch
from torch import Tensor

from app.core.cognitive.backbones.base import Backbone

KNOTS = 81
KNOT_SPACING = 0.2
KNOT_ABILITIES = (torch.arange(KNOTS) - KNOTS // 2) * KNOT_SPACING


@dataclass(frozen=True)
class Logistic:
    """chance = guessing + (1 - guessing) x sigmoid(slope x ability + intercept). Each is (exercises + 1,)."""

    slope: Tensor
    intercept: Tensor
    guessing: Tensor


@dataclass(frozen=True)
class Yardstick:
    """Shares right as functions of ability. A linked version keeps its forerunner's, whatever exercises it has."""

    typical: Tensor  # (1 + concepts, grid): in the bank and in each concept, given general ability
    conditional: Tensor  # (concepts, knots): in each concept, given the ability in that concept


@dataclass
class LogisticBackbone(Backbone):
    yardstick: Yardstick | None = field(default=None, kw_only=True)
    """What its profiles read shares right from, in place of its own exercises."""

    @abstractmethod
    def logistic(self) -> Logistic:
        """The parameters of its `curves`."""

    @abstractmethod
    def with_curves(self, curves: Logistic, yardstick: Yardstick | None = None) -> Self:
        """The backbone whose `logistic` is `curves`."""

    def conditional_curves(self, ability: Tensor) -> Tensor:
        """The log odds for a learner whose ability in an exercise's concepts is known, (exercises + 1, abilities)."""
        return self.curves(ability)


def logistic_view(backbone: Backbone) -> LogisticBackbone | None:
    """The backbone, if it has this view."""
    return backbone if isinstance(backbone, LogisticBackbone) else None

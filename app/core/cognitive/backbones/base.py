"""What the three steps and the scorer need from a backbone."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from app.core.cognitive.data.qmatrix import QMatrix
from app.core.cognitive.data.responses import Responses
from app.core.progress import Progress

Floats = NDArray[np.floating[Any]]
Indexes = NDArray[np.int64]

_STEPS = torch.linspace(-1.7, 1.7, 256)
ABILITY_GRID = 3 * _STEPS.sinh()
"""Abilities from -8 to 8, closest (0.04 apart) in the middle, where long histories make posteriors narrowest."""
GRID_LOG_PRIOR = _STEPS.cosh().log() - ABILITY_GRID.square() / 2
"""The standard normal's log mass at each grid point, up to a constant."""
LEAST_SLOPE = 0.01
PROBIT = math.pi / 8


@dataclass(frozen=True)
class LearnerStates:
    """What responses say about learners. A backbone adds what else its predictions need."""

    ability: Tensor  # (learners,), in standard deviations of the cohort
    variance: Tensor  # (learners,)


@dataclass(frozen=True)
class Profile:
    """The calibrated figures of diagnoses. Column 0 is the whole bank, and the others are concepts."""

    ability: Floats  # (learners,)
    variance: Floats  # (learners,)
    share_right: Floats  # (learners, 1 + concepts)
    standard_error: Floats  # (learners, 1 + concepts)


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


class Backbone(ABC):
    """A fitted model of responses (FairWISA Eq. 1) that holds no learner.

    The exercise index one past the last stands for an exercise that the model has not seen.
    """

    name: ClassVar[str]
    needs_q_matrix: ClassVar[bool] = False
    q_matrix: QMatrix

    @classmethod
    @abstractmethod
    def fit(cls, responses: Responses, q_matrix: QMatrix, progress: Progress, start: Self | None = None) -> Self:
        """Fits the exercises. `start` is a fit to most of the same responses."""

    @classmethod
    @abstractmethod
    def from_tensors(cls, tensors: dict[str, Tensor], q_matrix: QMatrix) -> Self:
        """The inverse of `tensors`."""

    @abstractmethod
    def tensors(self) -> dict[str, Tensor]:
        """All that was fitted."""

    @abstractmethod
    def infer(self, responses: Responses) -> LearnerStates:
        """Each learner's state, from their responses alone."""

    @abstractmethod
    def profile(self, responses: Responses, concepts: Indexes | None = None) -> Profile:
        """Ability, and the share to be expected right in the bank and in `concepts`, or in all. On the CPU."""

    @abstractmethod
    def logits(self, learners: LearnerStates, learner: Tensor, exercise: Tensor) -> Tensor:
        """The calibrated log odds of a right answer for pairs of indexes, (pairs,)."""

    @abstractmethod
    def left_out_logits(self, learners: LearnerStates, responses: Responses) -> Tensor:
        """The same for each of the responses behind `learners`, as if that one response were unknown."""

    @abstractmethod
    def curves(self, ability: Tensor) -> Tensor:
        """The log odds for a typical learner whose ability is known, (exercises + 1, abilities). Rows rise."""

    @abstractmethod
    def logistic(self) -> Logistic:
        """The parameters of those curves."""

    @abstractmethod
    def with_curves(self, curves: Logistic, yardstick: Yardstick | None = None) -> Self:
        """The backbone whose `logistic` is `curves`. Its profiles read shares right from `yardstick`, if given."""

    @cached_property
    def exercise_count(self) -> int:
        return len(self.curves(torch.zeros(1, device=self.q_matrix.exercise.device))) - 1

    def conditional_curves(self, ability: Tensor) -> Tensor:
        """The log odds for a learner whose ability in an exercise's concepts is known, (exercises + 1, abilities)."""
        return self.curves(ability)

    def plain(self) -> "Backbone":
        """The model without any part that is free enough to remember the answers that it was fitted on."""
        return self


def attenuation(variance: Tensor) -> Tensor:
    """The factor on the mean of normal log odds that gives the log odds of their mean chance (probit approximation)."""
    return (variance * PROBIT).add_(1).rsqrt_()


def bank_and_concept_means(chances: Tensor, q_matrix: QMatrix) -> Tensor:
    """Means of `chances` (exercises + 1, d) over the bank and then over each concept, (1 + concepts, d)."""
    return torch.cat([chances[:-1].mean(0, keepdim=True), q_matrix.concept_means(chances)])

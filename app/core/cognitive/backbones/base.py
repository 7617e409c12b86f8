"""What the three steps, the scorer and adaptive tests need from a backbone."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from app.core.arrays import Floats, Indexes
from app.core.cognitive.data.qmatrix import QMatrix
from app.core.cognitive.data.responses import Responses
from app.core.cognitive.likelihoods.base import Likelihood
from app.core.progress import Progress

_STEPS = torch.linspace(-1.7, 1.7, 256)
ABILITY_GRID = 3 * _STEPS.sinh()
"""Abilities from -8 to 8, closest (0.04 apart) in the middle, where long histories make posteriors narrowest."""
GRID_LOG_PRIOR = _STEPS.cosh().log() - ABILITY_GRID.square() / 2
"""The standard normal's log mass at each grid point, up to a constant."""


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


@dataclass(slots=True)
class Reading:
    """What one learner's answers say so far, and what each exercise would add."""

    ability: float
    standard_error: float
    target_error: float
    """Of what a test measures: overall ability, or the least certain of the abilities in its concepts."""
    information: Floats  # (exercises,)


class Backbone(ABC):
    """A fitted model of responses that holds no learner.

    It has three parts: a learner's state, the map from a state to latent log odds, and the likelihood that takes those
    to an answer. The exercise index one past the last stands for an exercise that the model has not seen.
    """

    name: ClassVar[str]
    needs_q_matrix: ClassVar[bool] = False
    reads_by_concept: ClassVar[bool] = False
    """Whether the information in its `readings` tells concepts apart."""
    q_matrix: QMatrix
    likelihood: Likelihood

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

    def plain(self) -> "Backbone":
        """The model without any part that is free enough to remember the answers that it was fitted on."""
        return self

    # A learner's state, from their responses alone.

    @abstractmethod
    def infer(self, responses: Responses) -> LearnerStates:
        """For predictions, on any device."""

    @abstractmethod
    def profile(self, responses: Responses, concepts: Indexes | None = None) -> Profile:
        """For diagnoses, on the CPU: ability, and the share to be expected right in the bank and in each concept."""

    @abstractmethod
    def readings(self, responses: Responses, concepts: Indexes) -> Iterator[Reading]:
        """For an adaptive test of `concepts` or, with none, of overall ability. On the CPU."""

    # The map from a state to latent log odds.

    @abstractmethod
    def latent(self, states: Any, learner: Tensor, exercise: Tensor, left_out: Tensor | None) -> Tensor:
        """For pairs of indexes, (pairs,), averaged over the `states` that `infer` gave.

        `left_out` is each pair's own outcome, where that is among the responses and is to count as unknown.
        """

    @abstractmethod
    def latent_curves(self, ability: Tensor) -> Tensor:
        """For a typical learner whose ability is known, (exercises + 1, abilities). Rows rise."""

    def drawn_latent(self, ability: float, random: np.random.Generator) -> Tensor:
        """For one learner of that ability, with the rest of their state drawn from its prior, (exercises + 1,)."""
        return self.latent_curves(torch.tensor([ability]))[:, 0]

    # The three parts together.

    def logits(self, states: LearnerStates, learner: Tensor, exercise: Tensor) -> Tensor:
        """FairWISA Eq. 1 as calibrated log odds of a right answer, for pairs of indexes, (pairs,)."""
        return self.likelihood[exercise].logits(self.latent(states, learner, exercise, None))

    def left_out_logits(self, states: LearnerStates, responses: Responses) -> Tensor:
        """The same for each of the responses behind `states`, as if that one response were unknown."""
        latent = self.latent(states, responses.learner, responses.exercise, responses.correct.float())
        return self.likelihood[responses.exercise].logits(latent)

    def curves(self, ability: Tensor) -> Tensor:
        """The same for a typical learner whose ability is known, (exercises + 1, abilities)."""
        return self.likelihood[:, None].logits(self.latent_curves(ability))

"""Two-parameter item response theory: the chance of a right answer is sigmoid(slope x ability + intercept).

This is FairWISA Eq. 17 with its sign mended, so that the chance rises with ability. An exercise's difficulty is
-intercept / slope.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from app.core.cognitive.backbones.base import (
    ABILITY_GRID,
    GRID_LOG_PRIOR,
    Backbone,
    Floats,
    Indexes,
    LearnerStates,
    Logistic,
    Profile,
    Yardstick,
    attenuation,
    bank_and_concept_means,
)
from app.core.cognitive.backbones.irt.estimation import Form, estimate, outcome_log_chances
from app.core.cognitive.data.qmatrix import QMatrix
from app.core.cognitive.data.responses import Responses
from app.core.progress import Progress

# A posterior that is narrower than the grid still has the error of rounding to it.
LEAST_VARIANCE = float(ABILITY_GRID.diff().min()) ** 2 / 12


@dataclass
class Irt(Backbone):
    """Scores learners by their exact posterior, under which a right answer raises every rising function of ability."""

    name = "irt"
    form: ClassVar[Form] = Form()

    parameters: Tensor  # (exercises + 1, 2): slope and intercept. The last row is the prior's mean.
    prior_variance: Tensor  # (2,)
    q_matrix: QMatrix
    yardstick: Yardstick | None = field(default=None, kw_only=True)

    @classmethod
    def fit(cls, responses: Responses, q_matrix: QMatrix, progress: Progress, start: Self | None = None) -> Self:
        begun = None if start is None else (start.parameters, start.prior_variance)
        return cls(*estimate(responses, progress, begun, cls.form), q_matrix)

    @classmethod
    def from_tensors(cls, tensors: dict[str, Tensor], q_matrix: QMatrix) -> Self:
        return cls(tensors["parameters"], tensors["prior_variance"], q_matrix)

    def tensors(self) -> dict[str, Tensor]:
        return {"parameters": self.parameters, "prior_variance": self.prior_variance}

    def infer(self, responses: Responses) -> LearnerStates:
        mean, square = self._expectations(responses, self._ability_powers).unbind(1)
        return LearnerStates(mean, (square - mean.square()).clamp_min(LEAST_VARIANCE))

    def profile(self, responses: Responses, concepts: Indexes | None = None) -> Profile:
        powers = self._profile_powers
        if concepts is not None:
            powers = powers.take(np.append([0, 1], concepts + 2), axis=2)
        powers = powers.reshape(len(powers), -1)
        sums = np.concatenate([self.posterior(block) @ powers for block in responses.blocks()])
        mean, square = sums[:, : sums.shape[1] // 2], sums[:, sums.shape[1] // 2 :]
        variance = np.maximum(square - mean * mean, 0)
        return Profile(mean[:, 0], np.maximum(variance[:, 0], LEAST_VARIANCE), mean[:, 1:], np.sqrt(variance[:, 1:]))

    def logits(self, learners: LearnerStates, learner: Tensor, exercise: Tensor) -> Tensor:
        return self._answered(_averaged_logit(*self._gather(learners, learner, exercise)), exercise)

    def left_out_logits(self, learners: LearnerStates, responses: Responses) -> Tensor:
        slope, intercept, ability, variance = self._gather(learners, responses.learner, responses.exercise)
        # One Newton step takes the response's own pull and information out of the posterior.
        residual, information = self._site(_averaged_logit(slope, intercept, ability, variance), responses)
        variance = 1 / (1 / variance - slope.square() * information).clamp_min(1)
        ability = ability - variance * slope * residual
        return self._answered(_averaged_logit(slope, intercept, ability, variance), responses.exercise)

    def curves(self, ability: Tensor) -> Tensor:
        return self.form.curves(self.parameters, ability)

    def logistic(self) -> Logistic:
        return Logistic(self.parameters[:, 0], self.parameters[:, 1], torch.zeros_like(self.parameters[:, 0]))

    def with_curves(self, curves: Logistic, yardstick: Yardstick | None = None) -> Self:
        return replace(self, parameters=self.parameters_of(curves), yardstick=yardstick)

    @staticmethod
    def parameters_of(curves: Logistic) -> Tensor:
        """The inverse of `logistic`."""
        return torch.stack([curves.slope, curves.intercept], dim=1)

    def _answered(self, knowing: Tensor, exercise: Tensor) -> Tensor:
        """From the log odds of knowing the answer to those of giving it."""
        return knowing

    def _site(self, knowing: Tensor, responses: Responses) -> tuple[Tensor, Tensor]:
        """The slope of each response's log likelihood in the log odds of knowing, and its information."""
        chance = knowing.sigmoid()
        return responses.correct.float() - chance, chance * (1 - chance)

    def _gather(
        self, learners: LearnerStates, learner: Tensor, exercise: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        slope, intercept = (column.index_select(0, exercise) for column in self.parameters.T[:2].contiguous())
        ability, variance = (row.contiguous().index_select(0, learner) for row in (learners.ability, learners.variance))
        return slope, intercept, ability, variance

    def _expectations(self, responses: Responses, functions: Tensor) -> Tensor:
        """The posterior means (learners, d) of d functions of ability, (grid, d)."""
        sums = [
            block.sum_by_learner(self._log_chances).add_(self._log_prior).softmax(1) @ functions
            for block in responses.blocks()
        ]
        return torch.cat(sums)

    def posterior(self, responses: Responses) -> Floats:
        """On the CPU, (learners, grid). In NumPy, whose calls cost a fraction of torch's."""
        log_mass = responses.sum_by_learner(self._log_chances).numpy()
        log_mass += self._log_prior.numpy()
        log_mass -= log_mass.max(1, keepdims=True)
        # The floor keeps clear of subnormal numbers, which are slow to multiply.
        mass: Floats = np.exp(np.maximum(log_mass, -50, out=log_mass), out=log_mass).astype(float)
        mass /= mass.sum(1, keepdims=True)
        return mass

    @cached_property
    def _grid(self) -> Tensor:
        return ABILITY_GRID.to(self.parameters.device)

    @cached_property
    def _log_prior(self) -> Tensor:
        return GRID_LOG_PRIOR.to(self.parameters.device)

    @cached_property
    def _log_chances(self) -> Tensor:
        table = outcome_log_chances(self.curves(self._grid)[:-1])
        # Constants cancel in the posterior. Without them, long sums keep their precision.
        return table.sub_(table[:, len(self._grid) // 2, None].clone())

    @cached_property
    def _ability_powers(self) -> Tensor:
        return torch.stack([self._grid, self._grid.square()], dim=1)

    @cached_property
    def _profile_powers(self) -> Floats:
        """Ability and the shares right, and their squares, (grid, 2, 2 + concepts)."""
        if self.yardstick is None:
            shares = bank_and_concept_means(self.curves(self._grid).sigmoid(), self.q_matrix)
        else:
            shares = self.yardstick.typical[: 1 + len(self.q_matrix.concept_ids)]
        functions = torch.cat([self._grid[None], shares]).T.double()
        return torch.stack([functions, functions.square()], dim=1).contiguous().numpy()


def _averaged_logit(slope: Tensor, intercept: Tensor, ability: Tensor, variance: Tensor) -> Tensor:
    """The log odds of the chance averaged over a normal ability, by the probit approximation."""
    return torch.addcmul(intercept, slope, ability) * attenuation(slope.square() * variance)

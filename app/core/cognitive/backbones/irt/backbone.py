"""Two-parameter item response theory. An exercise's difficulty is -intercept / slope."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from app.core.arrays import Array, Floats, Indexes, at, clamp, concatenate, like
from app.core.cognitive.backbones.base import ABILITY_GRID, GRID_LOG_PRIOR, LearnerStates, Profile, Reading
from app.core.cognitive.backbones.irt.estimation import Form, estimate, grid_posterior, irt_logits
from app.core.cognitive.backbones.logistic import Logistic, LogisticBackbone, Yardstick
from app.core.cognitive.data.qmatrix import QMatrix
from app.core.cognitive.data.responses import Responses
from app.core.cognitive.likelihoods.normal import attenuation, without_response
from app.core.progress import Progress

# A posterior that is narrower than the grid still has the error of rounding to it.
LEAST_VARIANCE = float(ABILITY_GRID.diff().min()) ** 2 / 12
MERGED = 4  # grid points count as one in weighing information, which is far smoother than a posterior can be
LEAST_MASS = 1e-4  # points with less are passed over, which spares a large bank most of its table


@dataclass
class Irt(LogisticBackbone):
    """Scores learners by their exact posterior, under which a right answer raises every rising function of ability."""

    name = "irt"
    form: ClassVar[Form] = Form()

    parameters: Tensor  # (exercises + 1, 2): slope and intercept. The last row is the prior's mean.
    prior_variance: Tensor  # (2,)
    q_matrix: QMatrix

    def __post_init__(self) -> None:
        self.likelihood = self.form.likelihood(self.parameters)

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
        powers = torch.stack([self._grid, self._grid.square()], dim=1)
        mean, variance = _moments(self._means(responses, powers))
        return LearnerStates(mean[:, 0], variance[:, 0])

    def profile(self, responses: Responses, concepts: Indexes | None = None) -> Profile:
        powers = self._profile_powers
        if concepts is not None:
            powers = powers.take(np.append([0, 1], concepts + 2), axis=2)
        mean, variance = _moments(self._means(responses, powers.reshape(len(powers), -1)))
        return Profile(mean[:, 0], variance[:, 0], mean[:, 1:], np.sqrt(variance[:, 1:]))

    def readings(self, responses: Responses, concepts: Indexes) -> Iterator[Reading]:
        """Each exercise's Fisher information, averaged over the posterior."""
        functions, information = self._reading_tables
        means = self._means(responses, functions)
        mean, variance = _moments(means[:, :2])
        for row, mass in enumerate(means[:, 2:].astype(np.float32)):
            held, error = (mass > LEAST_MASS).nonzero()[0], math.sqrt(variance[row, 0])
            span = slice(held[0], held[-1] + 1)
            yield Reading(float(mean[row, 0]), error, error, mass[span] @ information[span])

    def latent(self, states: LearnerStates, learner: Tensor, exercise: Tensor, left_out: Tensor | None) -> Tensor:
        slope, intercept = at(self.parameters[:, 0], exercise), at(self.parameters[:, 1], exercise)
        ability, doubt = at(states.ability, learner), at(states.variance, learner)
        mean, variance = irt_logits(slope, intercept, ability), slope.square() * doubt
        if left_out is not None:
            derivatives = self.likelihood[exercise].derivatives(mean * attenuation(variance), left_out)
            # The prior's share of the precision stays, which is the posterior variance.
            shift, variance = without_response(variance, *derivatives, least_share=doubt)
            mean += shift
        return mean * attenuation(variance)

    def latent_curves(self, ability: Tensor) -> Tensor:
        return self.form.latent_curves(self.parameters, ability)

    def logistic(self) -> Logistic:
        return Logistic(self.parameters[:, 0], self.parameters[:, 1], torch.zeros_like(self.parameters[:, 0]))

    def with_curves(self, curves: Logistic, yardstick: Yardstick | None = None) -> Self:
        return replace(self, parameters=self.parameters_of(curves), yardstick=yardstick)

    @staticmethod
    def parameters_of(curves: Logistic) -> Tensor:
        """The inverse of `logistic`."""
        return torch.stack([curves.slope, curves.intercept], dim=1)

    def _means(self, responses: Responses, functions: Array) -> Array:
        """The posterior means (learners, d) of d functions of ability, (grid, d)."""
        log_chances, log_prior = self._log_chances, like(self._log_prior, functions)
        return concatenate([grid_posterior(own, log_chances, log_prior) @ functions for own in responses.blocks()])

    @cached_property
    def _grid(self) -> Tensor:
        return ABILITY_GRID.to(self.parameters.device)

    @cached_property
    def _log_prior(self) -> Tensor:
        return GRID_LOG_PRIOR.to(self.parameters.device)

    @cached_property
    def _log_chances(self) -> Tensor:
        table = self.likelihood[:-1, None].log_chances(self.latent_curves(self._grid)[:-1])
        # Constants cancel in the posterior. Without them, long sums keep their precision.
        return table.sub_(table[:, len(self._grid) // 2, None].clone())

    @cached_property
    def _profile_powers(self) -> Floats:
        """Ability and the shares right, and their squares, (grid, 2, 2 + concepts)."""
        if self.yardstick is None:
            shares = self.q_matrix.bank_and_concept_means(self.curves(self._grid).sigmoid())
        else:
            shares = self.yardstick.typical[: 1 + len(self.q_matrix.concept_ids)]
        functions = torch.cat([self._grid[None], shares]).T.double()
        return torch.stack([functions, functions.square()], dim=1).contiguous().numpy()

    @cached_property
    def _reading_tables(self) -> tuple[Floats, Floats]:
        """Ability, its square and its merged point, (grid, 2 + points), and information there, (points, exercises)."""
        points = self._grid.view(-1, MERGED).mean(1)
        functions = np.column_stack([self._profile_powers[:, :, 0], np.eye(len(points)).repeat(MERGED, 0)])
        latent = self.latent_curves(points)[:-1].double()
        _, information = self.likelihood[:-1, None].derivatives(latent, torch.zeros_like(latent))
        information = (information * self.parameters[:-1, :1].square()).clamp_min(1e-20)
        return functions, information.T.float().contiguous().numpy()


def _moments(means: Array) -> tuple[Array, Array]:
    """The means and variances of d functions, ability first, from their means and their squares', (learners, 2d)."""
    mean, square = means[:, : means.shape[1] // 2], means[:, means.shape[1] // 2 :]
    variance = clamp(square - mean * mean, 0)
    variance[:, 0] = clamp(variance[:, 0], LEAST_VARIANCE)
    return mean, variance

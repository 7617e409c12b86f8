"""The neural cognitive diagnosis model, whose interaction function is in `network`.

The published model keeps a trained vector for each learner, so it cannot score a new one. Here the vector is computed
from the learner's responses: it is their ability in each concept under the `concept` backbone's posterior.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from app.core.cognitive.backbones.factors.backbone import Concept, FactorStates
from app.core.cognitive.backbones.factors.diagnosing import LEAST_MEAN_SLOPE
from app.core.cognitive.backbones.factors.estimation import Fit
from app.core.cognitive.backbones.factors.links import Links
from app.core.cognitive.backbones.factors.ragged import find_cells
from app.core.cognitive.backbones.logistic import Logistic, Yardstick
from app.core.cognitive.backbones.ncdm.network import BATCH, STEPS, WARM_STEPS, Examples, NcdmNetwork
from app.core.cognitive.data.qmatrix import QMatrix
from app.core.cognitive.data.responses import Responses
from app.core.cognitive.data.sampling import sample_learners
from app.core.cognitive.likelihoods.normal import attenuation, mean_derivatives
from app.core.progress import Progress, part


@dataclass
class Ncdm(Concept):
    """The network gives predictions and mastery."""

    name = "ncdm"

    network: NcdmNetwork

    @classmethod
    def fit(cls, responses: Responses, q_matrix: QMatrix, progress: Progress, start: Self | None = None) -> Self:
        encoder = Concept.fit(responses, q_matrix, part(progress, 0, 0.4), start)
        slope, intercept = _slope_and_intercept(encoder)
        links = network_inputs(q_matrix, responses.exercise_count)
        network = NcdmNetwork.like_irt(slope, intercept, links, len(q_matrix.concept_ids))
        if start is not None:
            network = replace(start.network, difficulty=network.difficulty, log_discrimination=slope.log())
        steps, untrained = STEPS if start is None else WARM_STEPS, cls(encoder.fitted, q_matrix, network)
        sample = sample_learners(responses, steps * BATCH, per_exercise=0, most=steps * BATCH).responses
        trained = network.trained(untrained._examples(sample), links, steps, part(progress, 0.5, 1))
        return cls(encoder.fitted, q_matrix, trained)

    @classmethod
    def from_tensors(cls, tensors: dict[str, Tensor], q_matrix: QMatrix) -> Self:
        network = NcdmNetwork(*(tensors[f"network_{field.name}"] for field in fields(NcdmNetwork)))
        return cls(Fit.from_tensors(tensors), q_matrix, network)

    def tensors(self) -> dict[str, Tensor]:
        return super().tensors() | {f"network_{name}": tensor for name, tensor in vars(self.network).items()}

    def with_curves(self, curves: Logistic, yardstick: Yardstick | None = None) -> Self:
        """The network's exercises move as far as the encoder's do."""
        moved, network = super().with_curves(curves, yardstick), self.network
        (slope, intercept), (new_slope, new_intercept) = _slope_and_intercept(self), _slope_and_intercept(moved)
        difficulty = network.difficulty + (intercept / slope - new_intercept / new_slope)[:, None]
        discrimination = network.log_discrimination + (new_slope / slope).log()
        return replace(moved, network=replace(network, difficulty=difficulty, log_discrimination=discrimination))

    def conditional_curves(self, ability: Tensor) -> Tensor:
        exercise = torch.arange(len(self.fitted.parameters), device=ability.device)
        columns = [self.network.logits(level.expand_as(self._links.share), exercise, self._links) for level in ability]
        return torch.stack(columns, dim=1) * attenuation(self.exercises.doubt)[:, None]

    def _latent(self, states: FactorStates, learner: Tensor, exercise: Tensor, left_out: Tensor | None) -> Tensor:
        _, shift, variance = self.moments(states, learner, exercise, left_out)
        ability = self._abilities(states, learner, exercise, shift)
        return self.network.logits(ability, exercise, self._links) * attenuation(variance)

    def _examples(self, responses: Responses) -> Examples:
        """A response is taken out of the exercise's parameters too, or the network would learn to overtrust them."""
        states, learner, exercise = self.infer(responses), responses.learner, responses.exercise
        outcome = responses.correct.float()
        mean, shift, variance = self.moments(states, learner, exercise, outcome)
        residual, _ = mean_derivatives(self.likelihood[exercise], mean + shift, variance, outcome)
        ability = self._abilities(states, learner, exercise, shift - self.exercises.doubt[exercise] * residual)
        return Examples(exercise, ability, variance, responses.correct)

    def _abilities(self, states: FactorStates, learner: Tensor, exercise: Tensor, shift: Tensor) -> Tensor:
        """Each pair's ability in each of the exercise's concepts (pairs, width), moved by `shift` in log odds."""
        cell = find_cells(states.cell_keys, learner, self._links.concept[exercise])
        lead = shift[:, None] + states.posterior.offset.take(cell)
        return states.posterior.factors[learner] + lead / self.exercises.loadings[exercise].clamp_min(LEAST_MEAN_SLOPE)

    @cached_property
    def _links(self) -> Links:
        return network_inputs(self.q_matrix, len(self.fitted.parameters) - 1)


def _slope_and_intercept(encoder: Concept) -> tuple[Tensor, Tensor]:
    return encoder.exercises.loadings[:, 0].clamp_min(LEAST_MEAN_SLOPE), encoder.exercises.intercept


def network_inputs(q_matrix: QMatrix, exercises: int) -> Links:
    """Exercises that the Q-matrix omits share one further input, which carries general ability."""
    links = Links.of_exercises(q_matrix, exercises)
    omitted = links.share[:, 0] == 0
    links.concept[omitted, 0], links.share[omitted, 0] = len(q_matrix.concept_ids), 1
    return links

"""What the backbones with factors and offsets share.

Under a posterior of several dimensions, a right answer can lower the chance on other exercises: it may be put down to
one dimension at another's expense. So ability and proficiency come from the *anchor*, the 2PL that the model implies
once all but general ability is averaged out. Its posterior is exact and has one dimension, so a right answer raises
both. The full posterior gives predictions, mastery and the standard errors.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from app.core.cognitive.backbones.base import Backbone, Learners, Logistic, Profile, attenuation
from app.core.cognitive.backbones.irt import Irt
from app.core.cognitive.factors.estimation import Fit, estimate
from app.core.cognitive.factors.links import Links
from app.core.cognitive.factors.states import Exercises, Solver, States, site
from app.core.cognitive.qmatrix import QMatrix
from app.core.cognitive.responses import Responses
from app.core.linear import interpolate
from app.core.progress import Progress

LEAST_MEAN_SLOPE = 0.3  # log odds are divided by a slope to give an ability, and a flat concept has next to none
KNOTS = torch.linspace(-8, 8, 81)
NODES, NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(7)
MOST_PAIRS = 1 << 17  # worked on at once


@dataclass(frozen=True)
class FactorLearners(Learners):
    """The anchor's ability, with the full posterior."""

    states: States


@dataclass
class FactorBackbone(Backbone):
    """A subclass says how many factors it has, and whether it has concept offsets."""

    factors: ClassVar[int]
    offsets: ClassVar[bool]

    fitted: Fit
    q_matrix: QMatrix

    @classmethod
    def fit(cls, responses: Responses, q_matrix: QMatrix, progress: Progress, start: Self | None = None) -> Self:
        begun = None if start is None else start.fitted
        return cls(estimate(responses, q_matrix, progress, begun, factors=cls.factors, offsets=cls.offsets), q_matrix)

    @classmethod
    def from_tensors(cls, tensors: dict[str, Tensor], q_matrix: QMatrix) -> Self:
        return cls(Fit.from_tensors(tensors), q_matrix)

    def tensors(self) -> dict[str, Tensor]:
        return self.fitted.tensors()

    def logistic(self) -> Logistic:
        return self.anchor.logistic()

    def curves(self, ability: Tensor) -> Tensor:
        return self.anchor.curves(ability)

    def infer(self, responses: Responses) -> FactorLearners:
        return self._refined(responses, self.anchor.infer(responses))

    def profile(self, responses: Responses, concepts: Tensor | None = None) -> Profile:
        bank = self.anchor.profile(responses)
        learners = self._refined(responses, bank.learners)
        shares = [bank.share_right]
        errors = [bank.standard_error * (learners.variance / bank.learners.variance).sqrt_().unsqueeze(1)]
        if concepts is None:
            concepts = torch.arange(len(self.q_matrix.concept_ids), device=responses.device)
        if len(concepts):
            mastery, error = self._mastery(learners.states, concepts)
            shares, errors = [*shares, mastery], [*errors, error]
        return Profile(learners, torch.cat(shares, dim=1), torch.cat(errors, dim=1))

    def logits(self, learners: Learners, learner: Tensor, exercise: Tensor) -> Tensor:
        pairs = zip(learner.split(MOST_PAIRS), exercise.split(MOST_PAIRS), strict=True)
        return torch.cat([self._logits(learners, *pair, None) for pair in pairs])

    def left_out_logits(self, learners: Learners, responses: Responses) -> Tensor:
        return self._logits(learners, responses.learner, responses.exercise, responses.correct)

    def _logits(self, learners: Learners, learner: Tensor, exercise: Tensor, left_out: Tensor | None) -> Tensor:
        """The log odds of each pair's chance, averaged over the posterior."""
        assert isinstance(learners, FactorLearners)
        mean, shift, variance = self.moments(learners.states, learner, exercise, left_out)
        return (mean + shift) * attenuation(variance)

    def moments(
        self, states: States, learner: Tensor, exercise: Tensor, left_out: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Pairs' mean log odds, how far that moves once the answers `left_out` are taken back, and the variance then."""
        exercises = self.exercises
        found = states.project(learner, exercises.loadings.index_select(0, exercise), exercises.links.take(exercise))
        mean, doubt = found.mean + exercises.intercept[exercise], exercises.doubt[exercise]
        if left_out is None:
            return mean, torch.zeros_like(mean), found.variance + doubt
        # One Newton step takes the response's own pull and information out of the posterior.
        residual, information = site(left_out.float(), mean, found.variance + doubt)
        variance = found.variance / (1 - information * found.variance).clamp_min(0.2)
        return mean, -variance * residual, variance + doubt

    def conditional_curves(self, ability: Tensor) -> Tensor:
        """The log odds for a learner whose ability in an exercise's concepts is known, (exercises + 1, abilities)."""
        exercises = self.exercises
        logits = torch.addcmul(exercises.intercept[:, None], exercises.loadings[:, :1], ability)
        return logits * attenuation(exercises.doubt)[:, None]

    @cached_property
    def exercises(self) -> Exercises:
        return self.fitted.exercises(Links.of_offsets(self.q_matrix, len(self.fitted.parameters) - 1))

    @cached_property
    def anchor(self) -> Irt:
        exercises = self.exercises
        rest = exercises.loadings[:, 1:].square().sum(1) + exercises.doubt
        rest += exercises.offset_variance * exercises.links.share.square().sum(1)
        parameters = self.fitted.parameters[:, :2].flip(1) * attenuation(rest)[:, None]
        return Irt(parameters, self.fitted.prior.variance[:2].flip(0), QMatrix.of([], [], parameters.device))

    def _refined(self, responses: Responses, anchored: Learners) -> FactorLearners:
        """The full posterior, by a fixed number of steps, so that a learner's figures are the same in any batch."""
        exercises, parts, first = self.exercises, [], 0
        for block in responses.blocks():
            own = slice(first, first := first + block.learner_count)
            solver = Solver(block, exercises.links, anchored.ability[own, None] * self._general)
            variance = exercises.products[:, 0][block.exercise] * anchored.variance[own][block.learner]
            solver.step(exercises, variance)
            variance = solver.project(solver.step(exercises, variance), exercises).variance
            parts.append(solver.step(exercises, variance))
        states = States.joined(parts)
        # The anchor takes responses as independent given ability, so its own variance is too small. This is its mean
        # square error under the full posterior.
        gap = states.mean[:, 0] - anchored.ability
        return FactorLearners(anchored.ability, torch.addcmul(states.covariance[:, 0, 0], gap, gap), states)

    def _mastery(self, states: States, concepts: Tensor) -> tuple[Tensor, Tensor]:
        """The posterior mean and deviation of each concept's share right, (learners, concepts), by Gauss-Hermite."""
        (loadings, links), (nodes, weights), shares = self._concept_abilities, self._quadrature, self._concept_curves
        count, moments = len(concepts), []
        for pair in torch.arange(len(states.mean) * count, device=loadings.device).split(MOST_PAIRS):
            concept = concepts.take(pair % count)
            found = states.project(pair // count, loadings.index_select(0, concept), links.take(concept))
            ability = torch.addcmul(found.mean.unsqueeze(1), found.variance.sqrt_().unsqueeze(1), nodes)
            share = interpolate(shares, concept.unsqueeze(1), knot_position(ability))
            mean = share @ weights
            moments.append(torch.stack([mean, (share.sub_(mean.unsqueeze(1)).square_() @ weights).sqrt_()]))
        mastery, error = torch.cat(moments, dim=1).view(2, -1, count)
        return mastery, error

    @cached_property
    def _concept_abilities(self) -> tuple[Tensor, Links]:
        """A learner's ability in a concept is general ability plus the rest of its mean log odds over its mean slope."""
        loadings = self.q_matrix.concept_means(self.exercises.loadings)
        links, slope = self.exercises.links.concept_means(self.q_matrix), loadings[:, :1].clamp_min(LEAST_MEAN_SLOPE)
        loadings[:, :1] = slope
        return loadings / slope, Links(links.concept, links.share / slope)

    @cached_property
    def _concept_curves(self) -> Tensor:
        return self.q_matrix.concept_means(self.conditional_curves(KNOTS.to(self._general.device)).sigmoid())

    @cached_property
    def _general(self) -> Tensor:
        return torch.eye(self.factors, device=self.fitted.parameters.device)[0]

    @cached_property
    def _quadrature(self) -> tuple[Tensor, Tensor]:
        return self._general.new_tensor(NODES), self._general.new_tensor(NODE_WEIGHTS / NODE_WEIGHTS.sum())


_FIRST_KNOT, _KNOT_SPACING = float(KNOTS[0]), float(KNOTS[1] - KNOTS[0])


def knot_position(ability: Tensor) -> Tensor:
    """An ability as a fractional index into KNOTS."""
    return (ability - _FIRST_KNOT).div_(_KNOT_SPACING)

"""What the backbones with factors and offsets share.

Under a posterior of several dimensions, a right answer can lower the chance on other exercises: it may be put down to
one dimension at another's expense. So ability and proficiency come from the *anchor*, the 2PL that the model implies
once all but general ability is averaged out. Its posterior is exact and has one dimension, so a right answer raises
both. The full posterior gives predictions, mastery and the standard errors.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from app.core.cognitive.backbones.base import (
    Backbone,
    Indexes,
    LearnerStates,
    Logistic,
    Profile,
    Yardstick,
    attenuation,
)
from app.core.cognitive.backbones.factors.concepts import KNOT_ABILITIES, Concepts
from app.core.cognitive.backbones.factors.diagnosing import Diagnoser
from app.core.cognitive.backbones.factors.estimation import Fit, estimate
from app.core.cognitive.backbones.factors.links import Links
from app.core.cognitive.backbones.factors.states import MOST_PAIRS, SCORING_STEPS, Exercises, Solver, States, site
from app.core.cognitive.backbones.irt.backbone import Irt
from app.core.cognitive.data.qmatrix import QMatrix
from app.core.cognitive.data.responses import Responses
from app.core.progress import Progress


@dataclass(frozen=True)
class FactorStates(LearnerStates):
    """The anchor's ability, with the full posterior."""

    states: States


@dataclass
class FactorBackbone(Backbone):
    """A subclass says how many factors it has, and whether it has concept offsets."""

    factors: ClassVar[int]
    offsets: ClassVar[bool]

    fitted: Fit
    q_matrix: QMatrix
    yardstick: Yardstick | None = field(default=None, kw_only=True)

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

    def with_curves(self, curves: Logistic, yardstick: Yardstick | None = None) -> Self:
        parameters = self.fitted.parameters.clone()
        parameters[:, :2] = torch.stack([curves.intercept, curves.slope], dim=1) / self._averaging
        return replace(self, fitted=replace(self.fitted, parameters=parameters), yardstick=yardstick)

    def infer(self, responses: Responses) -> FactorStates:
        anchored = self.anchor.infer(responses)
        states = self._states(responses, anchored)
        # The anchor takes responses as independent given ability, so its own variance is too small. This is its mean
        # square error under the full posterior.
        variance = states.covariance[:, 0, 0] + (states.mean[:, 0] - anchored.ability).square()
        return FactorStates(anchored.ability, variance, states)

    def profile(self, responses: Responses, concepts: Indexes | None = None) -> Profile:
        bank, diagnoser = self.anchor.profile(responses), self.diagnoser
        variance, columns = np.empty(len(bank.ability)), diagnoser.concept_count if concepts is None else len(concepts)
        share_right, error = np.empty((2, len(variance), 1 + columns))
        for some in diagnoser.blocks(responses):
            found = diagnoser.posteriors(responses, some, ability := bank.ability[some], bank.variance[some])
            variance[some] = found.error_variance(ability)
            share_right[some, 1:], error[some, 1:] = diagnoser.mastery(found, concepts)
        share_right[:, :1], error[:, :1] = (
            bank.share_right,
            bank.standard_error * np.sqrt(variance / bank.variance)[:, None],
        )
        return Profile(bank.ability, variance, share_right, error)

    def logits(self, learners: LearnerStates, learner: Tensor, exercise: Tensor) -> Tensor:
        pairs = zip(learner.split(MOST_PAIRS), exercise.split(MOST_PAIRS), strict=True)
        return torch.cat([self._logits(learners, *pair, None) for pair in pairs])

    def left_out_logits(self, learners: LearnerStates, responses: Responses) -> Tensor:
        return self._logits(learners, responses.learner, responses.exercise, responses.correct)

    def _logits(self, learners: LearnerStates, learner: Tensor, exercise: Tensor, left_out: Tensor | None) -> Tensor:
        """The log odds of each pair's chance, averaged over the posterior."""
        assert isinstance(learners, FactorStates)
        mean, shift, variance = self.moments(learners.states, learner, exercise, left_out)
        return (mean + shift) * attenuation(variance)

    def moments(
        self, states: States, learner: Tensor, exercise: Tensor, left_out: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Pairs' mean log odds, how far it moves if the answers `left_out` are taken back, and its variance then."""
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
        exercises = self.exercises
        logits = torch.addcmul(exercises.intercept[:, None], exercises.loadings[:, :1], ability)
        return logits * attenuation(exercises.doubt)[:, None]

    @cached_property
    def exercises(self) -> Exercises:
        return self.fitted.exercises(Links.of_offsets(self.q_matrix, len(self.fitted.parameters) - 1))

    @cached_property
    def anchor(self) -> Irt:
        parameters = self.fitted.parameters[:, :2].flip(1) * self._averaging
        no_concepts = QMatrix.of([], [], parameters.device)
        return Irt(parameters, self.fitted.prior.variance[:2].flip(0), no_concepts, yardstick=self.yardstick)

    @cached_property
    def _averaging(self) -> Tensor:
        """The factor on each exercise's log odds once all but general ability is averaged out, (exercises + 1, 1)."""
        exercises = self.exercises
        rest = exercises.loadings[:, 1:].square().sum(1) + exercises.doubt
        rest += exercises.offset_variance * exercises.links.share.square().sum(1)
        return attenuation(rest)[:, None]

    @cached_property
    def _concepts(self) -> Concepts:
        if self.yardstick is not None:
            return Concepts.of(self.exercises, self.q_matrix, self.yardstick.conditional)
        chances = self.conditional_curves(KNOT_ABILITIES.to(self.fitted.parameters.device)).sigmoid()
        return Concepts.of(self.exercises, self.q_matrix, self.q_matrix.concept_means(chances))

    @cached_property
    def diagnoser(self) -> Diagnoser:
        return Diagnoser(self.exercises, self._concepts)

    def _states(self, responses: Responses, anchored: LearnerStates) -> States:
        """The full posterior, starting from the anchor's."""
        exercises, parts, first = self.exercises, [], 0
        for block in responses.blocks():
            own = slice(first, first := first + block.learner_count)
            solver = Solver(block, exercises.links, pad(anchored.ability[own, None], (0, self.factors - 1)))
            variance = exercises.loadings[block.exercise, 0].square() * anchored.variance[own][block.learner]
            for _ in range(SCORING_STEPS - 1):
                rough = solver.step(exercises, variance)
            parts.append(solver.step(exercises, solver.project(rough, exercises).variance))
        return States.joined(parts)

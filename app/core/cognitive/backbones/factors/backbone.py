"""The backbones with factors and offsets.

Under a posterior of several dimensions, a right answer can lower the chance on other exercises: it may be put down to
one dimension at another's expense. So ability and proficiency come from the *anchor*, the 2PL that the model implies
once all but general ability is averaged out. Its posterior is exact and has one dimension, so a right answer raises
both. The full posterior gives predictions, mastery and the standard errors.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import repeat
from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from app.core.arrays import Indexes
from app.core.cognitive.backbones.base import LearnerStates, Profile, Reading
from app.core.cognitive.backbones.factors.diagnosing import Diagnoser
from app.core.cognitive.backbones.factors.estimation import Fit, estimate
from app.core.cognitive.backbones.factors.links import Links
from app.core.cognitive.backbones.factors.posterior import Exercises, Posterior
from app.core.cognitive.backbones.factors.ragged import OffsetCells, RaggedHistories, RaggedRows, find_cells, joined
from app.core.cognitive.backbones.irt.backbone import Irt
from app.core.cognitive.backbones.irt.estimation import irt_logits
from app.core.cognitive.backbones.logistic import KNOT_ABILITIES, Logistic, LogisticBackbone, Yardstick
from app.core.cognitive.data.qmatrix import QMatrix
from app.core.cognitive.data.responses import Responses
from app.core.cognitive.likelihoods.normal import attenuation, mean_derivatives, without_response
from app.core.progress import Progress

MOST_PAIRS = 1 << 17  # projected at once
LEAST_PRECISION_LEFT = 0.2  # of a posterior's, once a response is taken out


@dataclass(frozen=True)
class FactorStates(LearnerStates):
    """The anchor's ability, with the full posterior."""

    posterior: Posterior[Tensor]
    cell_keys: Tensor


@dataclass
class FactorBackbone(LogisticBackbone):
    """A subclass says how many factors it has, and whether it has concept offsets."""

    factors: ClassVar[int]
    offsets: ClassVar[bool]
    reads_by_concept = True
    likelihood = Fit.likelihood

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

    def infer(self, responses: Responses) -> FactorStates:
        anchored, parts, first = self.anchor.infer(responses), [], 0
        for block in responses.blocks():
            own, cells = slice(first, first := first + block.learner_count), OffsetCells(block, self.exercises.links)
            found = RaggedHistories(cells, self.exercises).posterior(anchored.ability[own], anchored.variance[own])
            parts.append((found, cells.key))
        posterior, keys = joined(parts)
        # The anchor takes responses as independent given ability, so its own variance is too small.
        return FactorStates(anchored.ability, posterior.error_variance(anchored.ability), posterior, keys)

    def profile(self, responses: Responses, concepts: Indexes | None = None) -> Profile:
        return self.diagnoser.profile(responses, self.anchor.profile(responses), concepts)

    def readings(self, responses: Responses, concepts: Indexes) -> Iterator[Reading]:
        return self.diagnoser.readings(responses, self.anchor.profile(responses), concepts)

    def latent(self, states: FactorStates, learner: Tensor, exercise: Tensor, left_out: Tensor | None) -> Tensor:
        outcomes = repeat(None) if left_out is None else left_out.split(MOST_PAIRS)
        parts = zip(learner.split(MOST_PAIRS), exercise.split(MOST_PAIRS), outcomes, strict=False)
        return torch.cat([self._latent(states, *part) for part in parts])

    def _latent(self, states: FactorStates, learner: Tensor, exercise: Tensor, left_out: Tensor | None) -> Tensor:
        mean, shift, variance = self.moments(states, learner, exercise, left_out)
        return (mean + shift) * attenuation(variance)

    def moments(
        self, states: FactorStates, learner: Tensor, exercise: Tensor, left_out: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Pairs' mean log odds, how far it moves if the answers `left_out` are taken back, and its variance then."""
        exercises, links = self.exercises, self.exercises.links.take(exercise)
        cell = find_cells(states.cell_keys, learner, links.concept)
        rows = RaggedRows(learner, exercises.loadings.index_select(0, exercise), links.share, cell)
        found = rows.project(states.posterior)
        mean, doubt = found.mean + exercises.intercept[exercise], exercises.doubt[exercise]
        if left_out is None:
            return mean, torch.zeros_like(mean), found.variance + doubt
        derivatives = mean_derivatives(self.likelihood[exercise], mean, found.variance + doubt, left_out)
        shift, variance = without_response(found.variance, *derivatives, least_share=LEAST_PRECISION_LEFT)
        return mean, shift, variance + doubt

    def latent_curves(self, ability: Tensor) -> Tensor:
        return self.anchor.latent_curves(ability)

    def drawn_latent(self, ability: float, random: np.random.Generator) -> Tensor:
        return torch.from_numpy(self.diagnoser.drawn_latent(ability, random))

    def logistic(self) -> Logistic:
        return self.anchor.logistic()

    def with_curves(self, curves: Logistic, yardstick: Yardstick | None = None) -> Self:
        parameters = self.fitted.parameters.clone()
        parameters[:, :2] = torch.stack([curves.intercept, curves.slope], dim=1) / self._averaging
        return replace(self, fitted=replace(self.fitted, parameters=parameters), yardstick=yardstick)

    def conditional_curves(self, ability: Tensor) -> Tensor:
        exercises = self.exercises
        logits = irt_logits(exercises.loadings[:, :1], exercises.intercept[:, None], ability)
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
    def diagnoser(self) -> Diagnoser:
        if self.yardstick is not None:
            return Diagnoser(self.exercises, self.q_matrix, self.yardstick.conditional)
        chances = self.conditional_curves(KNOT_ABILITIES).sigmoid()
        return Diagnoser(self.exercises, self.q_matrix, self.q_matrix.concept_means(chances))


class Concept(FactorBackbone):
    """General ability and concept offsets. Their variance is learnt, so where concepts don't matter this is the 2PL."""

    name = "concept"
    needs_q_matrix = True
    factors = 1
    offsets = True


class Mirt(FactorBackbone):
    """Multidimensional item response theory (FairWISA appendix A), with the paper's eight dimensions.

    The seven further loadings are shrunk toward 0, so a dimension stays empty unless the responses call for it.
    """

    name = "mirt"
    factors = 8
    offsets = False

    def plain(self) -> Concept:
        """The further dimensions are averaged out."""
        parameters = self.fitted.parameters
        doubt = self.fitted.doubt + parameters[:, 2:].square().sum(1)
        return Concept(replace(self.fitted, parameters=parameters[:, :2], doubt=doubt), self.q_matrix)


class MirtConcept(Mirt):
    """Offsets take what the Q-matrix explains, and the further dimensions take what it misses."""

    name = "mirt-concept"
    needs_q_matrix = True
    offsets = True

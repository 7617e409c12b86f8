"""Mastery, and what each exercise would tell, from the full posterior.

A learner's ability in a concept is their general ability, plus the rest of their mean log odds on its exercises over
the exercises' mean slope. Mastery is the concept's share right at that ability, averaged over the posterior. So a
concept costs the same however many exercises it has.
"""

import math
from collections.abc import Iterator
from dataclasses import fields

import numpy as np
from torch import Tensor

from app.core.arrays import Floats, Indexes, dots
from app.core.cognitive.backbones.base import Profile, Reading
from app.core.cognitive.backbones.factors.links import Links
from app.core.cognitive.backbones.factors.padded import PaddedBank, PaddedHistories, PaddedRows
from app.core.cognitive.backbones.factors.posterior import Exercises, Posterior
from app.core.cognitive.backbones.logistic import KNOT_SPACING, KNOTS
from app.core.cognitive.data.qmatrix import QMatrix
from app.core.cognitive.data.responses import Responses
from app.core.cognitive.likelihoods.normal import mean_derivatives, quadrature

LEAST_MEAN_SLOPE = 0.3  # log odds are divided by a slope to give an ability, and a flat concept has next to none
LAST_PLACE = KNOTS - 1.001
NODES, NODE_WEIGHTS = quadrature(7)
KNOT_NODES = NODES[:, None, None] / KNOT_SPACING


class Diagnoser:
    """Its methods take `anchored`, the anchor's profile of the same responses, as their starting point."""

    def __init__(self, exercises: Exercises, q_matrix: QMatrix, share_right: Tensor) -> None:
        """`share_right` is each concept's at the abilities in it of the knots, (concepts, knots)."""
        loadings, links = q_matrix.concept_means(exercises.loadings), exercises.links.concept_means(q_matrix)
        slope = loadings[:, :1].clamp_(min=LEAST_MEAN_SLOPE)
        self.concepts = PaddedRows.of(loadings / slope, Links(links.concept, links.share / slope))
        self.bank, self._concept_count = PaddedBank(exercises, len(loadings)), len(loadings)
        self._share_right = share_right.numpy().ravel()
        self._rise = np.diff(self._share_right, append=np.float32(0))
        # Single precision halves an adaptive test's passes over a large bank.
        self._exercises = PaddedRows.of(exercises.loadings, exercises.links)
        self._intercept, self._doubt = exercises.intercept.numpy(), exercises.doubt.numpy()

    def posteriors(self, responses: Responses, anchored: Profile) -> Iterator[tuple[Indexes, Posterior[Floats]]]:
        """For one set of learners after another."""
        for some in self.bank.blocks(responses, self.concepts.share.size):
            histories = PaddedHistories(self.bank, responses, some)
            yield some, histories.posterior(anchored.ability[some], anchored.variance[some])

    def profile(self, responses: Responses, anchored: Profile, concepts: Indexes | None) -> Profile:
        variance, columns = np.empty(len(anchored.ability)), self._concept_count if concepts is None else len(concepts)
        share_right, error = np.empty((2, len(variance), 1 + columns))
        for some, found in self.posteriors(responses, anchored):
            variance[some] = found.error_variance(anchored.ability[some])
            share_right[some, 1:], error[some, 1:] = self._mastery(found, concepts)
        share_right[:, :1] = anchored.share_right
        error[:, :1] = anchored.standard_error * np.sqrt(variance / anchored.variance)[:, None]
        return Profile(anchored.ability, variance, share_right, error)

    def readings(self, responses: Responses, anchored: Profile, concepts: Indexes) -> Iterator[Reading]:
        each = dict[int, Posterior[Floats]]()
        for some, found in self.posteriors(responses, anchored):
            parts = (getattr(found, field.name).astype(np.float32)[:, None] for field in fields(found))
            each.update(zip(some.tolist(), map(Posterior, *parts), strict=True))
        return (self._reading(each[at], ability, concepts) for at, ability in enumerate(anchored.ability.tolist()))

    def drawn_latent(self, ability: float, random: np.random.Generator) -> Floats:
        factors = np.append(ability, random.standard_normal(len(self.bank.identity) - 1))
        offsets = random.normal(0, math.sqrt(self.bank.exercises.offset_variance), self._concept_count)
        return np.ravel(self.bank.rows.mean(factors[None], offsets) + self.bank.intercept)

    def _mastery(self, found: Posterior[Floats], concepts: Indexes | None) -> tuple[Floats, Floats]:
        """Its posterior mean and standard deviation, each (learners, concepts), by Gauss-Hermite quadrature."""
        rows = self.concepts if concepts is None else self.concepts.take(concepts)
        ability = rows.for_each(*found.offset.shape).project(found)
        place = KNOT_NODES * np.sqrt(ability.variance) + (ability.mean / KNOT_SPACING + KNOTS // 2)
        place = np.minimum(np.maximum(place, 0, out=place), LAST_PLACE, out=place)
        whole, shape = place.astype(np.intp), ability.mean.shape
        below = whole + (np.arange(self._concept_count) if concepts is None else concepts) * KNOTS
        at_nodes = (self._share_right.take(below) + self._rise.take(below) * (place - whole)).reshape(len(NODES), -1)
        mastery = NODE_WEIGHTS @ at_nodes
        return mastery.reshape(shape), np.sqrt(NODE_WEIGHTS @ (at_nodes - mastery) ** 2).reshape(shape)

    def _reading(self, found: Posterior[Floats], ability: float, concepts: Indexes) -> Reading:
        """How far each exercise would lower the posterior variance of the targets.

        That is sum over targets of cov(target, log odds)^2 x w / (1 + w x var(log odds)), where w is the information
        about the log odds, averaged over their posterior. So a test turns from a concept that it has already probed.
        """
        variance, latent = float(found.error_variance(np.array([ability]))[0]), self._exercises.project(found)
        mean, spread = latent.mean + self._intercept, latent.variance + self._doubt
        _, weight = mean_derivatives(self.bank.exercises.likelihood, mean, spread, np.zeros(1, np.float32))
        shared, target_variance = latent.with_factors[..., :1], variance
        if len(concepts):
            rows = self.concepts.take(concepts)
            targets = rows.project(found)
            shared, target_variance = latent.with_factors @ targets.loadings.mT, targets.variance.max()
            through_offsets = np.zeros((self._concept_count, len(concepts)), np.float32)
            own = rows.share * found.offset_variance[0, rows.cell]
            np.add.at(through_offsets, (rows.cell, np.arange(len(concepts))[:, None]), own)
            shared += self._exercises.of_cells(through_offsets)
        gain = dots(shared, shared) * weight / (1 + weight * spread)
        return Reading(ability, math.sqrt(variance), math.sqrt(target_variance), gain[0, :-1])

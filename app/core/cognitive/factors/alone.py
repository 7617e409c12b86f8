"""One learner's posterior and mastery in NumPy: the steps of `states` and `concepts`, with dense matrices.

A single diagnosis is the service's most frequent call, and on arrays this small torch spends several times as long
dispatching as computing. The tests hold both routes to the same figures.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import sposv
from scipy.special import expit

from app.core.cognitive.backbones.base import PROBIT, Floats, Indexes
from app.core.cognitive.factors.concepts import KNOTS, LAST_PLACE, NODE_WEIGHTS, NODES, Concepts
from app.core.cognitive.factors.states import LONGEST_STEP, SCORING_STEPS, Exercises
from app.core.cognitive.responses import Responses


class Alone:
    """A model's tables as NumPy views."""

    def __init__(self, exercises: Exercises, concepts: Concepts) -> None:
        self.loadings, self.intercept = exercises.loadings.numpy(), exercises.intercept.numpy()
        self.doubt, self.offset_variance = exercises.doubt.numpy(), exercises.offset_variance
        self.concept, self.share = exercises.links.concept.numpy(), exercises.links.share.numpy()
        self.concept_loadings, self.share_right = concepts.loadings.numpy(), concepts.share_right.numpy().ravel()
        self.concept_concept, self.concept_share = concepts.links.concept.numpy(), concepts.links.share.numpy()
        self.rise = np.diff(self.share_right, append=np.float32(0))
        self.identity = np.eye(self.loadings.shape[1], dtype=np.float32)
        self.concepts = np.arange(len(self.concept_loadings))

    def posterior(self, responses: Responses, ability: float, ability_variance: float) -> tuple[Floats, Floats, Floats]:
        """From the anchor's estimate: the factors' mean and covariance, and the offsets.

        The offsets are (concepts, factors + 2): each one's lean, mean and variance.
        """
        exercise, correct = responses.exercise.numpy(), responses.correct.numpy()
        weight = 1.0 if responses.weight is None else responses.weight.numpy()
        loadings, intercept, doubt = self.loadings.take(exercise, 0), self.intercept[exercise], self.doubt[exercise]
        attempted, shares = self._shares(exercise)
        has_offsets, squares, prior = len(attempted) > 0, shares * shares, 1 / (self.offset_variance or 1)
        factors, offset = self.identity[0] * ability, np.zeros(len(attempted), np.float32)
        lean, offset_variance = np.empty((0, len(factors)), np.float32), offset
        scale, covariance = _attenuation(loadings[:, 0] ** 2 * ability_variance + doubt), self.identity
        for step in range(SCORING_STEPS):
            if step == SCORING_STEPS - 1:
                free = loadings - shares @ lean
                variance = np.vecdot(free @ covariance, free) + squares @ offset_variance
                scale = _attenuation(variance + doubt)
            chance = expit((loadings @ factors + shares @ offset + intercept) * scale)
            residual, information = (correct - chance) * weight, (chance - chance * chance) * scale * weight
            weighed = loadings.T * information
            precision, gradient = weighed @ loadings + self.identity, residual @ loadings - factors
            if has_offsets:
                cross, give = weighed @ shares, 1 / (information @ shares + prior)
                offset_gradient, lean = residual @ shares - offset * prior, (cross * give).T
                offset_variance = 1 / (information @ squares + prior)
                precision -= cross @ lean
                gradient -= offset_gradient @ lean
            covariance = sposv(precision, self.identity)[1]
            move = _bounded(covariance @ gradient)
            factors = factors + move
            if has_offsets:
                offset = offset + _bounded(offset_gradient * give - lean @ move)
        table = np.zeros((len(self.concepts), len(factors) + 2), np.float32)
        table[:, -1] = self.offset_variance
        table[attempted, :-2], table[attempted, -2], table[attempted, -1] = lean, offset, offset_variance
        return factors, covariance, table

    def mastery(
        self, factors: Floats, covariance: Floats, offsets: Floats, concepts: Indexes | None
    ) -> tuple[Floats, Floats]:
        """Its posterior mean and standard deviation, for some concepts or for all."""
        chosen = slice(None) if concepts is None else concepts
        rows = self.concept_loadings[chosen], self.concept_concept[chosen], self.concept_share[chosen]
        mean, _, variance = self.project(factors, covariance, offsets, *rows)
        place = np.minimum(np.maximum(NODES[:, None] * np.sqrt(variance) + (mean + KNOTS // 2), 0), LAST_PLACE)
        whole = np.floor(place)
        below = whole.astype(np.intp) + self.concepts[chosen] * KNOTS
        at_nodes = self.share_right.take(below) + self.rise.take(below) * (place - whole)
        mastery = NODE_WEIGHTS @ at_nodes
        return mastery, np.sqrt(NODE_WEIGHTS @ (at_nodes - mastery) ** 2)

    def project(
        self, factors: Floats, covariance: Floats, offsets: Floats, loadings: Floats, concept: Indexes, share: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """`loadings` . factors + `share` . offsets, row by row: its mean, its net loadings and its variance."""
        mean, variance = loadings @ factors, np.float32(0)
        if self.offset_variance:
            linked = offsets.take(concept, 0)
            sums = (share[:, None] @ linked)[:, 0]
            mean, loadings = mean + sums[:, -2], loadings - sums[:, :-2]
            variance = np.vecdot(share * share, linked[:, :, -1])
        return mean, loadings, np.vecdot(loadings @ covariance, loadings) + variance

    def _shares(self, exercise: NDArray[np.int32]) -> tuple[NDArray[np.intp], Floats]:
        """The concepts attempted, and each response's share in each, (responses, attempted)."""
        share = self.share.take(exercise, 0)
        response, place = share.nonzero()
        concept = self.concept[exercise[response], place]
        attempted = np.bincount(concept).nonzero()[0]
        shares = np.zeros((len(exercise), len(attempted)), np.float32)
        shares[response, attempted.searchsorted(concept)] = share[response, place]
        return attempted, shares


def _attenuation(variance: Floats) -> Floats:
    return np.reciprocal(np.sqrt(variance * np.float32(PROBIT) + 1), dtype=np.float32)


def _bounded(move: Floats) -> Floats:
    return np.minimum(np.maximum(move, -LONGEST_STEP), LONGEST_STEP)

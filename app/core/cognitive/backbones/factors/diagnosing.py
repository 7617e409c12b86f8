"""The posteriors and the mastery behind diagnoses: the Newton steps of `states`, in NumPy.

Diagnoses come a few at a time, and on arrays that small torch spends several times as long dispatching as computing.
Double precision keeps a learner's figures the same whoever else is in the batch. The tests hold these steps to torch's.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from app.core.cognitive.backbones.base import PROBIT, Floats, Indexes
from app.core.cognitive.backbones.factors.concepts import KNOTS, LAST_PLACE, NODE_WEIGHTS, NODES, Concepts
from app.core.cognitive.backbones.factors.links import Links
from app.core.cognitive.backbones.factors.states import LONGEST_STEP, SCORING_STEPS, Exercises
from app.core.cognitive.data.responses import Responses

BLOCK_NUMBERS = 1 << 17  # in the largest array of a block of learners, so that it stays in the cache
SHORT = 63  # histories up to this long share a block, whatever their lengths


@dataclass(slots=True)
class Rows:
    """Linear functions of a state: `loadings` . factors + `share` . the offsets of `concept`."""

    loadings: Floats  # (..., rows, factors)
    concept: Indexes  # (..., rows, width)
    share: Floats  # (..., rows, width)

    @classmethod
    def of(cls, loadings: Tensor, links: Links) -> Self:
        return cls(loadings.numpy(), links.concept.numpy(), links.share.numpy())

    def take(self, row: NDArray[np.integer]) -> Self:
        return type(self)(self.loadings.take(row, 0), self.concept.take(row, 0), self.share.take(row, 0))


@dataclass(slots=True)
class Posteriors:
    """Given the factors, an offset is N(mean - lean . (factors - their mean), variance). A model may have none."""

    factors: Floats  # (learners, factors)
    covariance: Floats  # (learners, factors, factors)
    offsets: Floats  # (learners, concepts, factors + 2): lean, mean and variance

    def error_variance(self, ability: Floats) -> Floats:
        """The mean square error of an estimate of general ability, (learners,)."""
        return self.covariance[:, 0, 0] + (self.factors[:, 0] - ability) ** 2

    def project(self, rows: Rows) -> tuple[Floats, Floats, Floats]:
        """Each learner's mean of each row, its loadings net of the offsets' lean, and its variance."""
        mean, free = _dot(rows.loadings, self.factors[:, None]), rows.loadings
        variance: Floats | float = 0
        if rows.share.size:
            linked = self.offsets.reshape(-1, self.offsets.shape[2]).take(_cells(self.offsets, rows.concept), 0)
            sums = np.einsum("...w,...wk->...k", rows.share, linked[..., :-1])
            mean, free = mean + sums[..., -1], free - sums[..., :-1]
            variance = _dot(rows.share * rows.share, linked[..., -1])
        return mean, free, _dot(free @ self.covariance, free) + variance


class Diagnoser:
    """A model's tables as NumPy views."""

    def __init__(self, exercises: Exercises, concepts: Concepts) -> None:
        self.exercises = Rows.of(exercises.loadings, exercises.links)
        self.concepts = Rows.of(concepts.loadings, concepts.links)
        self.intercept, self.doubt = exercises.intercept.numpy(), exercises.doubt.numpy()
        self.offset_variance, self.concept_count = exercises.offset_variance, len(concepts.loadings)
        self._share_right = concepts.share_right.numpy().ravel()
        self._rise = np.diff(self._share_right, append=np.float32(0))
        self._identity = np.eye(exercises.loadings.shape[1])

    def blocks(self, responses: Responses) -> Iterator[Indexes]:
        """The learners, in sets whose histories are of like length, since each is padded to its longest."""
        starts = responses.starts.numpy()
        octave = np.frexp(np.maximum(starts[1:] - starts[:-1], SHORT))[1]
        for power in set(octave.tolist()):
            alike, links = (octave == power).nonzero()[0], (self.exercises.share.shape[1] + 1) << power
            size = max(1, BLOCK_NUMBERS // (max(links, self.concepts.share.size) * (len(self._identity) + 2)))
            yield from (alike[first : first + size] for first in range(0, len(alike), size))

    def posteriors(self, responses: Responses, learners: Indexes, ability: Floats, variance: Floats) -> Posteriors:
        """Those of some learners, starting from the anchor's `ability` and `variance`, each (learners,)."""
        exercise, correct, weight = _padded(responses, learners)
        rows, intercept, doubt = self.exercises.take(exercise), self.intercept.take(exercise), self.doubt.take(exercise)
        loadings, count, has_offsets = rows.loadings, len(self._identity), self.offset_variance > 0
        offsets = np.zeros((len(learners), self.concept_count * has_offsets, count + 2))
        found = Posteriors(ability[:, None] * self._identity[0], self._identity, offsets)
        cell = _cells(offsets, rows.concept)
        entry = (cell[..., None] * (count + 2) + np.arange(count + 2)).ravel()
        mean: Floats = loadings[..., 0] * ability[:, None]
        spread: Floats = loadings[..., 0] ** 2 * variance[:, None]
        for step in range(SCORING_STEPS):
            if step == SCORING_STEPS - 1:
                mean, _, spread = found.project(rows)
            elif step:
                mean = _dot(loadings, found.factors[:, None])
                mean += _dot(offsets[..., -2].take(cell), rows.share) if has_offsets else 0
            chance, information = site(mean + intercept, spread + doubt)
            residual, information = ((correct - chance) * weight)[..., None], (information * weight)[..., None]
            terms = np.concatenate([loadings * information, residual, information], axis=2)
            sums = loadings.mT @ terms
            precision, gradient = sums[..., :count] + self._identity, sums[..., count] - found.factors
            if has_offsets:
                # They are eliminated by their Schur complement.
                shared = (rows.share[..., None] * terms[:, :, None]).ravel()
                sums = np.bincount(entry, shared, offsets.size).reshape(offsets.shape).astype(float, copy=False)
                sums[..., -2] -= offsets[..., -2] / self.offset_variance
                given = sums[..., :-1] / (sums[..., -1:] + 1 / self.offset_variance)  # the lean, and the lone move
                explained = given[..., :count].mT @ sums[..., :-1]
                precision, gradient = precision - explained[..., :count], gradient - explained[..., count]
            found.covariance = 1 / precision if count == 1 else np.linalg.inv(precision)
            move = _bounded(np.matvec(found.covariance, gradient))
            found.factors = found.factors + move
            if has_offsets:
                offsets[..., :count] = given[..., :count]
                offsets[..., -2] += _bounded(given[..., -1] - _dot(given[..., :count], move[:, None]))
            if has_offsets and step >= SCORING_STEPS - 2:
                own = np.bincount(cell.ravel(), (information * rows.share**2).ravel(), offsets[..., 0].size)
                offsets[..., -1] = 1 / (own.reshape(offsets.shape[:2]) + 1 / self.offset_variance)
        return found

    def mastery(self, found: Posteriors, concepts: Indexes | None) -> tuple[Floats, Floats]:
        """Its posterior mean and standard deviation, each (learners, concepts), by Gauss-Hermite quadrature."""
        mean, _, variance = found.project(self.concepts if concepts is None else self.concepts.take(concepts))
        place = NODES[:, None, None] * np.sqrt(variance) + (mean + KNOTS // 2)
        place = np.minimum(np.maximum(place, 0, out=place), LAST_PLACE, out=place)
        whole = place.astype(np.intp)
        below = whole + (np.arange(self.concept_count) if concepts is None else concepts) * KNOTS
        at_nodes = (self._share_right.take(below) + self._rise.take(below) * (place - whole)).reshape(len(NODES), -1)
        mastery = NODE_WEIGHTS @ at_nodes
        return mastery.reshape(mean.shape), np.sqrt(NODE_WEIGHTS @ (at_nodes - mastery) ** 2).reshape(mean.shape)


def site(mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
    """The mean chance under normal log odds, and the information about them, by the probit approximation."""
    scale = 1 / np.sqrt(variance * PROBIT + 1)
    chance = np.tanh(mean * scale / 2) / 2 + 0.5  # the sigmoid, in a fraction of the time of SciPy's
    return chance, (chance - chance * chance) * scale


def _padded(responses: Responses, learners: Indexes) -> tuple[NDArray[np.int32], NDArray[np.bool_], Floats]:
    """Some learners' exercises, outcomes and weights, each (learners, longest history). Padding weighs nothing."""
    starts = responses.starts.numpy()
    first, end = starts[learners, None], starts[learners + 1, None]
    place = first + np.arange((end - first).max())
    weight = (place < end).astype(float)
    if responses.weight is not None:
        weight *= responses.weight.numpy().take(place, mode="clip")
    return (
        responses.exercise.numpy().take(place, mode="clip"),
        responses.correct.numpy().take(place, mode="clip"),
        weight,
    )


def _cells(offsets: Floats, concept: Indexes) -> Indexes:
    """Where each learner's offset in each concept lies, with the learners laid end to end."""
    cells: Indexes = concept + np.arange(len(offsets))[:, None, None] * offsets.shape[1]
    return cells


def _dot(left: Floats, right: Floats) -> Floats:
    """Over the last axis, which is too short for BLAS to pay."""
    product: Floats = np.einsum("...k,...k->...", left, right)
    return product


def _bounded(move: Floats) -> Floats:
    return np.minimum(np.maximum(move, -LONGEST_STEP), LONGEST_STEP)

"""What one learner's answers say so far, and what each exercise would add, in standard deviations of the prior."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import expit

from app.core.cognitive.backbones.base import ABILITY_GRID, Floats, Indexes
from app.core.cognitive.backbones.factors.backbone import FactorBackbone
from app.core.cognitive.backbones.factors.concepts import KNOT_SPACING
from app.core.cognitive.backbones.factors.diagnosing import Posteriors, site
from app.core.cognitive.backbones.irt.backbone import LEAST_VARIANCE, Irt
from app.core.cognitive.data.responses import Responses
from app.core.cognitive.scoring.scorer import ResponseScorer

MERGED = 4  # grid points count as one in weighing information, which is far smoother than a posterior can be
LEAST_MASS = 1e-4  # points with less are passed over, which spares a large bank most of its table


@dataclass(slots=True)
class Reading:
    ability: float
    standard_error: float
    target_error: float
    """Of what the test measures: overall ability, or the least certain of the abilities in its concepts."""
    information: Floats  # (exercises,)


class GridGauge:
    """For one dimension: each exercise's Fisher information, averaged over the exact posterior."""

    by_concept = False

    def __init__(self, backbone: Irt) -> None:
        self._backbone, grid = backbone, ABILITY_GRID.numpy()
        slope, intercept, guessing = (column[:-1].double().numpy() for column in vars(backbone.logistic()).values())
        points = grid.reshape(-1, MERGED).mean(1)
        knowing = expit(points[:, None] * slope + intercept).clip(1e-9, 1 - 1e-9)
        chance = guessing + (1 - guessing) * knowing
        self._information = ((slope * knowing) ** 2 * (1 - chance) / chance).clip(1e-20).astype(np.float32)
        self._sums = np.column_stack([grid, grid * grid, np.eye(len(points), dtype=np.float32).repeat(MERGED, 0)])

    def read(self, responses: Responses, concepts: Indexes) -> Iterator[Reading]:
        for sums in self._backbone.posterior(responses) @ self._sums:
            (mean, square), mass = sums[:2].tolist(), sums[2:].astype(np.float32)
            held = (mass > LEAST_MASS).nonzero()[0]
            span = slice(held[0], held[-1] + 1)
            error = math.sqrt(max(square - mean * mean, LEAST_VARIANCE))
            yield Reading(mean, error, error, mass[span] @ self._information[span])


class FactorGauge:
    """For several dimensions: how far each exercise would lower the posterior variance of the targets.

    That is sum over targets of cov(target, log odds)^2 x w / (1 + w x var(log odds)), where w is the information
    about the log odds, averaged over their posterior. So a test turns from a concept that it has already probed.
    """

    by_concept = True

    def __init__(self, backbone: FactorBackbone) -> None:
        self._backbone, self._tables = backbone, backbone.diagnoser

    def read(self, responses: Responses, concepts: Indexes) -> Iterator[Reading]:
        bank, each = self._backbone.anchor.profile(responses), dict[int, Posteriors]()
        for some in self._tables.blocks(responses):
            found = self._tables.posteriors(responses, some, bank.ability[some], bank.variance[some])
            # Single precision halves the passes over a large bank.
            parts = (part.astype(np.float32)[:, None] for part in (found.factors, found.covariance, found.offsets))
            each.update(zip(some.tolist(), map(Posteriors, *parts), strict=True))
        return (self._reading(each[at], ability, concepts) for at, ability in enumerate(bank.ability.tolist()))

    def _reading(self, found: Posteriors, ability: float, concepts: Indexes) -> Reading:
        tables, variance = self._tables, float(found.error_variance(np.array([ability]))[0])
        mean, free, spread = found.project(tables.exercises)
        spread += tables.doubt
        weight = site(mean + tables.intercept, spread)[1]
        shared, target_variance = free @ found.covariance[..., :1], variance
        if len(concepts):
            rows = tables.concepts.take(concepts)
            rows.loadings *= KNOT_SPACING
            rows.share *= KNOT_SPACING
            _, target, variances = found.project(rows)
            shared, target_variance = free @ (found.covariance @ target.mT), variances.max()
            through_offsets = np.zeros((tables.concept_count, len(concepts)), np.float32)
            own = rows.share * found.offsets[0, rows.concept, -1]
            np.add.at(through_offsets, (rows.concept, np.arange(len(concepts))[:, None]), own)
            shared += (tables.exercises.share[:, None] @ through_offsets[tables.exercises.concept])[:, 0]
        gain = np.einsum("...t,...t->...", shared, shared) * weight / (1 + weight * spread)
        return Reading(ability, math.sqrt(variance), math.sqrt(target_variance), gain[0, :-1])


_GAUGES: WeakKeyDictionary[ResponseScorer, GridGauge | FactorGauge] = WeakKeyDictionary()


def gauge_of(scorer: ResponseScorer) -> GridGauge | FactorGauge:
    """Its tables are built once, and go when the scorer does."""
    if scorer not in _GAUGES:
        backbone = scorer.model.measure
        assert isinstance(backbone, Irt | FactorBackbone)
        _GAUGES[scorer] = GridGauge(backbone) if isinstance(backbone, Irt) else FactorGauge(backbone)
    return _GAUGES[scorer]

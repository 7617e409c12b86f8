"""What one learner's answers say so far, and what each exercise would add, in standard deviations of the prior."""

import math
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import expit

from app.core.cognitive.backbones.base import ABILITY_GRID, Floats, Indexes
from app.core.cognitive.backbones.irt import LEAST_VARIANCE, Irt
from app.core.cognitive.factors.backbone import FactorBackbone
from app.core.cognitive.factors.concepts import KNOT_SPACING, NODE_WEIGHTS, NODES
from app.core.cognitive.responses import Responses
from app.core.cognitive.scoring import Scorer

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

    def read(self, responses: Responses, concepts: Indexes) -> Reading:
        sums = self._backbone.posterior(responses) @ self._sums
        (mean, square), mass = sums[:2].tolist(), sums[2:]
        held = (mass > LEAST_MASS).nonzero()[0]
        span = slice(held[0], held[-1] + 1)
        error = math.sqrt(max(square - mean * mean, LEAST_VARIANCE))
        return Reading(mean, error, error, mass[span] @ self._information[span])


class FactorGauge:
    """For several dimensions: how far each exercise would lower the posterior variance of the targets.

    That is sum over targets of cov(target, log odds)^2 x w / (1 + w x var(log odds)), where w is the information
    about the log odds, averaged over their posterior. So a test turns from a concept that it has already probed.
    """

    by_concept = True

    def __init__(self, backbone: FactorBackbone) -> None:
        self._backbone, self._tables = backbone, backbone.alone

    def read(self, responses: Responses, concepts: Indexes) -> Reading:
        tables, bank = self._tables, self._backbone.anchor.profile(responses)
        factors, covariance, offsets = tables.posterior(responses, bank.ability[0], bank.variance[0])
        variance = covariance[0, 0] + (factors[0] - bank.ability[0]) ** 2
        mean, free, spread = tables.project(factors, covariance, offsets, tables.loadings, tables.concept, tables.share)
        chance = expit(NODES[:, None] * np.sqrt(spread + tables.doubt) + mean + tables.intercept)
        weight = NODE_WEIGHTS @ (chance - chance * chance)
        shared, target_variance = free @ covariance[:, :1], variance
        if len(concepts):
            concept, share = tables.concept_concept[concepts], tables.concept_share[concepts] * KNOT_SPACING
            loadings = tables.concept_loadings[concepts] * KNOT_SPACING
            _, target, variances = tables.project(factors, covariance, offsets, loadings, concept, share)
            through_offsets = np.zeros((len(offsets), len(concepts)), np.float32)
            np.add.at(through_offsets, (concept, np.arange(len(concepts))[:, None]), share * offsets[concept, -1])
            shared = free @ (covariance @ target.T) + (tables.share[:, None] @ through_offsets[tables.concept])[:, 0]
            target_variance = variances.max()
        gain = np.vecdot(shared, shared) * weight / (1 + weight * (spread + tables.doubt))
        return Reading(float(bank.ability[0]), math.sqrt(variance), math.sqrt(target_variance), gain[:-1])


_GAUGES: WeakKeyDictionary[Scorer, GridGauge | FactorGauge] = WeakKeyDictionary()


def gauge_of(scorer: Scorer) -> GridGauge | FactorGauge:
    """Its tables are built once, and go when the scorer does."""
    if scorer not in _GAUGES:
        backbone = scorer.model.measure
        assert isinstance(backbone, Irt | FactorBackbone)
        _GAUGES[scorer] = GridGauge(backbone) if isinstance(backbone, Irt) else FactorGauge(backbone)
    return _GAUGES[scorer]

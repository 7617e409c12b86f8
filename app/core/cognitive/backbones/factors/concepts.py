"""Mastery as a function of a learner's state.

A learner's ability in a concept is their general ability, plus the rest of their mean log odds on its exercises over
the exercises' mean slope. Mastery is the concept's share right at that ability, averaged over the posterior. So a
concept costs the same however many exercises it has.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from app.core.cognitive.backbones.factors.links import Links
from app.core.cognitive.backbones.factors.states import Exercises
from app.core.cognitive.data.qmatrix import QMatrix

LEAST_MEAN_SLOPE = 0.3  # log odds are divided by a slope to give an ability, and a flat concept has next to none
KNOTS = 81
KNOT_SPACING = 0.2
KNOT_ABILITIES = (torch.arange(KNOTS) - KNOTS // 2) * KNOT_SPACING
LAST_PLACE = KNOTS - 1.001
_nodes, _weights = np.polynomial.hermite_e.hermegauss(7)
NODES, NODE_WEIGHTS = _nodes.astype(np.float32), (_weights / _weights.sum()).astype(np.float32)


@dataclass(frozen=True)
class Concepts:
    """A row for each concept. `loadings` and `links` give a learner's ability in it, in knots from the middle one."""

    loadings: Tensor  # (concepts, factors)
    links: Links
    share_right: Tensor  # (concepts, knots)

    @classmethod
    def of(cls, exercises: Exercises, q_matrix: QMatrix, share_right: Tensor) -> Self:
        loadings, links = q_matrix.concept_means(exercises.loadings), exercises.links.concept_means(q_matrix)
        loadings[:, 0].clamp_(min=LEAST_MEAN_SLOPE)
        unit = loadings[:, :1] * KNOT_SPACING
        return cls(loadings / unit, Links(links.concept, links.share / unit), share_right)

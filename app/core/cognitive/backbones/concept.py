"""General ability, with a shrunken offset for each learner and concept.

log odds = intercept + slope x ability + the mean of the learner's offsets over the exercise's concepts
"""

from app.core.cognitive.backbones.factors.backbone import FactorBackbone


class Concept(FactorBackbone):
    """The offsets' variance is learnt, so where concepts make no difference this is the 2PL."""

    name = "concept"
    needs_q_matrix = True
    factors = 1
    offsets = True

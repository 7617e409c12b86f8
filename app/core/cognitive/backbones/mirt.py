"""Multidimensional item response theory (FairWISA appendix A), with the paper's eight dimensions.

    log odds = intercept + slope x ability + loadings . further dimensions

The further loadings are shrunk toward 0, so a dimension stays empty unless the responses call for it.
"""

from app.core.cognitive.factors.backbone import FactorBackbone


class Mirt(FactorBackbone):
    """General ability and seven further dimensions."""

    name = "mirt"
    factors = 8
    offsets = False

"""Multidimensional item response theory (FairWISA appendix A), with the paper's eight dimensions.

    log odds = intercept + slope x ability + loadings . further dimensions

The further loadings are shrunk toward 0, so a dimension stays empty unless the responses call for it.
"""

from dataclasses import replace

from app.core.cognitive.backbones.concept import Concept
from app.core.cognitive.backbones.factors.backbone import FactorBackbone


class Mirt(FactorBackbone):
    """General ability and seven further dimensions."""

    name = "mirt"
    factors = 8
    offsets = False

    def plain(self) -> Concept:
        """The further dimensions are averaged out."""
        parameters = self.fitted.parameters
        doubt = self.fitted.doubt + parameters[:, 2:].square().sum(1)
        return Concept(replace(self.fitted, parameters=parameters[:, :2], doubt=doubt), self.q_matrix)

"""The scale that a version's scores are reported on.

Every backbone works in standard deviations of its own cohort. A first version reports just that. An imported bank has a
scale of its own, and a linked version keeps that of the version before it.
"""

from dataclasses import dataclass, field, replace
from typing import Self

from torch import Tensor

from app.core.cognitive.backbones.base import ABILITY_GRID, Backbone
from app.core.cognitive.backbones.logistic import KNOT_ABILITIES, Logistic, LogisticBackbone, Yardstick, logistic_view


@dataclass(frozen=True)
class Normal:
    """Where some learners' abilities lie on a scale."""

    mean: float = 0.0
    sd: float = 1.0

    def within(self, other: "Normal") -> Self:
        """The same learners, in standard deviations of `other`."""
        return type(self)((self.mean - other.mean) / other.sd, self.sd / other.sd)

    def from_standard(self, curves: Logistic) -> Logistic:
        """From curves in these learners' standard deviations to curves on the scale."""
        slope = curves.slope / self.sd
        return replace(curves, slope=slope, intercept=curves.intercept - slope * self.mean)

    def to_standard(self, curves: Logistic) -> Logistic:
        """The inverse of `from_standard`."""
        return Normal().within(self).from_standard(curves)


@dataclass(frozen=True)
class Scale:
    """A linked version keeps the prior too: a stronger cohort's would raise the score that the same answers get."""

    prior: Normal = field(default_factory=Normal)
    """What a diagnosis assumes before any response."""
    cohort: Normal = field(default_factory=Normal)
    """The learners that the backbone was fitted on, which is what a prediction assumes."""
    yardstick: Yardstick | None = None
    """In standard deviations of the prior. With None, shares right are over the version's own exercises."""

    def to_cohort(self, ability: Tensor) -> Tensor:
        """From standard deviations of the prior to those of the cohort."""
        cohort = self.cohort.within(self.prior)
        return (ability - cohort.mean) / cohort.sd

    def measure(self, backbone: Backbone) -> Backbone:
        """The backbone in standard deviations of the prior, with the yardstick."""
        view = logistic_view(backbone)
        if view is None or (self.cohort == self.prior and self.yardstick is None):
            return backbone
        return view.with_curves(self.cohort.within(self.prior).from_standard(view.logistic()), self.yardstick)

    def yardstick_of(self, backbone: LogisticBackbone) -> Yardstick:
        """The one that is kept, or else that of the backbone's own exercises."""
        if self.yardstick is not None:
            return self.yardstick
        q_matrix = backbone.q_matrix
        grid, knots = (self.to_cohort(points).to(q_matrix.exercise.device) for points in (ABILITY_GRID, KNOT_ABILITIES))
        typical = q_matrix.bank_and_concept_means(backbone.curves(grid).sigmoid())
        return Yardstick(typical, q_matrix.concept_means(backbone.conditional_curves(knots).sigmoid()))

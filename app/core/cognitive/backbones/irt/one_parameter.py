"""One-parameter item response theory: the 2PL with one slope for the whole bank."""

from typing import Self

from torch import Tensor

from app.core.cognitive.backbones.irt.backbone import Irt
from app.core.cognitive.backbones.irt.estimation import Form
from app.core.cognitive.data.qmatrix import QMatrix
from app.core.cognitive.data.responses import Responses
from app.core.progress import Progress


class _SharedSlope(Form):
    def slope_step(
        self, curvature: Tensor, gradient: Tensor, parameters: Tensor, prior_mean: Tensor, prior_variance: Tensor
    ) -> Tensor:
        """Pools the exercises, with their intercepts eliminated. The slope's prior counts once, not once for each."""
        ratio = curvature[:, 1] / curvature[:, 2]
        slope, start, start_variance = parameters[:, 0], self.start_mean[0], self.start_variance[0]
        pull = (gradient[:, 0] + (slope - prior_mean[0]) / prior_variance[0] - ratio * gradient[:, 1]).sum()
        information = (curvature[:, 0] - 1 / prior_variance[0] - ratio * curvature[:, 1]).sum()
        return (pull - (slope - start) / start_variance) / (information + 1 / start_variance)


class Irt1pl(Irt):
    """The Rasch model, scaled so that the cohort's abilities have variance 1."""

    name = "irt-1pl"
    form = _SharedSlope()

    @classmethod
    def fit(cls, responses: Responses, q_matrix: QMatrix, progress: Progress, start: Self | None = None) -> Self:
        fitted = super().fit(responses, q_matrix, progress, start)
        fitted.parameters[-1, 0] = fitted.parameters[0, 0]  # the unseen exercise shares the slope too
        return fitted

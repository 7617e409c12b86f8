"""`fairwisa`, the default method: a fair set of exercise parameters, which turns calibrated log odds into fair ones."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from app.core.arrays import Floats
from app.core.bundles import Header, Sections
from app.core.cognitive.backbones.base import ABILITY_GRID, Backbone
from app.core.cognitive.data.qmatrix import QMatrix
from app.core.cognitive.fairness.method import FairFit, FairMethod, FairProblem, FairShares, LearnerRows, MinStep
from app.core.cognitive.fairness.min_step import Cells, fit_scale_and_shift
from app.core.cognitive.linking.scale import Scale


@dataclass(frozen=True)
class FairLayer(FairMethod):
    """fair log odds = scale x calibrated log odds + shift, with a scale above 0 and a shift for each exercise.

    Under IRT that is a new slope and a new intercept. Under any backbone it keeps learners in the same order.
    """

    name = "fairwisa"
    bisections = 7  # more than under other methods, because a trial is cheap
    threshold_sample = 500_000

    scale: Tensor  # (exercises + 1,)
    shift: Tensor  # (exercises + 1,)

    @classmethod
    def min_step(cls, problem: FairProblem, logits: Tensor, settings: dict[str, Any]) -> MinStep:
        centres = problem.backbone.curves(logits.new_zeros(1))[:, 0]
        cells = Cells(problem.responses, logits, centres, problem.group, int(problem.group.max()) + 1)
        return lambda alpha, progress: FairFit(cls(*fit_scale_and_shift(cells, alpha)))

    def stored(self) -> tuple[Header, Sections]:
        return {"threshold": self.threshold}, {"fair": {"scale": self.scale, "shift": self.shift}}

    @classmethod
    def from_stored(cls, header: Header, sections: Sections, q_matrix: QMatrix) -> Self | None:
        return cls(**sections["fair"], threshold=header["threshold"]) if "fair" in sections else None

    def logits(self, calibrated: Tensor, learner: Tensor, exercise: Tensor, rows: Tensor | None = None) -> Tensor:
        return torch.addcmul(self.shift.index_select(0, exercise), self.scale.index_select(0, exercise), calibrated)

    def shares(self, backbone: Backbone, scale: Scale) -> FairShares:
        """Takes a calibrated share right to the fair share of a typical learner who has it.

        The map rises, so the fair figures put learners in exactly the order of the calibrated ones.
        """
        logits = backbone.curves(scale.to_cohort(ABILITY_GRID))
        fair_logits = torch.addcmul(self.shift[:, None], self.scale[:, None], logits)
        plain, fair = (_padded(backbone.q_matrix.bank_and_concept_means(z.sigmoid())) for z in (logits, fair_logits))
        if scale.yardstick is not None:
            # A fair share is that of a learner of some other ability, whose share is then read on the yardstick.
            own, plain = plain, _padded(scale.yardstick.typical)
            fair = np.array([np.interp(*curves) for curves in zip(fair, own, plain, strict=True)])
        # Laid end to end, all columns' curves are one rising function, so one interpolation serves them all.
        offsets = 2.0 * np.arange(len(plain))
        points = (plain + offsets[:, None]).ravel(), fair.ravel()

        def fair_shares(share_right: Floats, columns: NDArray[np.intp] | None, rows: LearnerRows | None) -> Floats:
            return np.asarray(np.interp(share_right + (offsets if columns is None else offsets[columns]), *points))

        return fair_shares


def _padded(curves: Tensor) -> NDArray[np.float64]:
    """Curves (columns, grid) that never fall, and that run from 0 to 1."""
    return np.pad(curves.double().cummax(1).values.numpy(), ((0, 0), (1, 1)), constant_values=(0, 1))

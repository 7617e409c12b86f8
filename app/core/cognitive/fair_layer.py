"""The fair set of exercise parameters, which turns calibrated log odds into fair ones."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class FairLayer:
    """fair log odds = scale x calibrated log odds + shift, with a scale above 0 and a shift for each exercise.

    Under IRT that is a new slope and a new intercept. Under any backbone it keeps learners in the same order.
    """

    scale: Tensor  # (exercises + 1,)
    shift: Tensor  # (exercises + 1,)

    def logits(self, calibrated: Tensor, exercise: Tensor) -> Tensor:
        """For pairs, (pairs,)."""
        return torch.addcmul(self.shift.index_select(0, exercise), self.scale.index_select(0, exercise), calibrated)

    def curves(self, calibrated: Tensor) -> Tensor:
        """For every exercise, (exercises + 1, d)."""
        return torch.addcmul(self.shift[:, None], self.scale[:, None], calibrated)

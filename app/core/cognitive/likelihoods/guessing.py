"""A learner who does not know the answer may still guess it. The latent log odds are those of knowing it."""

from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor

from app.core.arrays import Array, sigmoid
from app.core.cognitive.likelihoods.right_or_wrong import RightOrWrong


@dataclass(frozen=True)
class Guessing(RightOrWrong):
    guessing: Any
    """Each exercise's chance of a right guess, in an array of the same kind as the log odds."""

    def __getitem__(self, exercises: Any) -> Self:
        return type(self)(self.guessing[exercises])

    def chance(self, latent: Array) -> Array:
        chance: Array = self.guessing + (1 - self.guessing) * sigmoid(latent)
        return chance

    def logits(self, latent: Tensor) -> Tensor:
        return torch.logaddexp(latent, self.guessing.log()) - torch.log1p(-self.guessing)

    def rates(self, latent: Array, chance: Array) -> tuple[Array, Array]:
        """The derivatives of `logits` in the log odds of knowing and in those of guessing, given `chance`."""
        return sigmoid(latent) / chance, self.guessing / chance

    def derivatives(self, latent: Array, outcome: Array) -> tuple[Array, Array]:
        chance = self.chance(latent)
        (residual, variance), (rate, _) = self.residuals(chance, outcome), self.rates(latent, chance)
        return residual * rate, variance * rate * rate

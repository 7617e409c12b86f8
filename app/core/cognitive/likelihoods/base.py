"""What estimation, scoring and adaptive selection need from a likelihood."""

from abc import ABC, abstractmethod
from typing import Any, Self

from torch import Tensor

from app.core.arrays import Array


class Likelihood(ABC):
    """Takes the *latent* log odds that a backbone finds from a learner's state. Its methods work entry by entry."""

    def __getitem__(self, exercises: Any) -> Self:
        """That of some exercises, indexed as an array of them would be, so that it lines up with their log odds."""
        return self

    @abstractmethod
    def chance(self, latent: Array) -> Array:
        """Of a right answer, which is the outcome's mean."""

    @abstractmethod
    def logits(self, latent: Tensor) -> Tensor:
        """The log odds of `chance`."""

    @abstractmethod
    def variance(self, chance: Array) -> Array:
        """Of an outcome whose mean is `chance`."""

    @abstractmethod
    def log_chances(self, latent: Tensor) -> Tensor:
        """From (exercises, d) to the log chance of every outcome, in rows that `Responses.outcome` indexes."""

    def residuals(self, chance: Array, outcome: Array) -> tuple[Array, Array]:
        """How far each outcome is above its mean `chance`, and the variance of that."""
        return outcome - chance, self.variance(chance)

    def derivatives(self, latent: Array, outcome: Array) -> tuple[Array, Array]:
        """The slope of each outcome's log chance in the latent log odds, and its Fisher information about them.

        They are the residual and its variance wherever the latent log odds are the outcome's natural parameter.
        """
        return self.residuals(self.chance(latent), outcome)

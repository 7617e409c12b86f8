"""An answer is right with the chance sigmoid(latent log odds)."""

from torch import Tensor
from torch.nn.functional import logsigmoid

from app.core.arrays import Array, sigmoid
from app.core.cognitive.likelihoods.base import Likelihood


class RightOrWrong(Likelihood):
    def chance(self, latent: Array) -> Array:
        return sigmoid(latent)

    def logits(self, latent: Tensor) -> Tensor:
        return latent

    def variance(self, chance: Array) -> Array:
        return chance - chance * chance

    def log_chances(self, latent: Tensor) -> Tensor:
        """The terms of FairWISA Eq. 2 with their sign turned, (2 x exercises, d), from log odds (exercises, d)."""
        logits = self.logits(latent)
        table = logsigmoid(logits).repeat_interleave(2, dim=0)
        table[::2] -= logits
        return table


RIGHT_OR_WRONG = RightOrWrong()

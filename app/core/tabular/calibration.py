"""From a fair model's log odds to a decision, and to a chance that can be taken at face value."""

from typing import Self

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from app.core import metrics
from app.core.tabular.descent import minimise

KNOTS = 5
SLOPE_PRECISION = 4.0
STEPS = 30


class Calibration(nn.Module):
    """A piecewise linear map of log odds. Its slopes are positive, so it keeps records in their order."""

    def __init__(self) -> None:
        super().__init__()
        self.knots = nn.Parameter(torch.zeros(KNOTS), requires_grad=False)
        self.weight = nn.Parameter(torch.zeros(KNOTS + 2), requires_grad=False)
        """The value at the first knot, and then each piece's log slope."""

    @classmethod
    def fit(cls, logit: Tensor, label: Tensor) -> Self:
        """By maximum likelihood, with a prior that keeps a piece of few records near slope 1."""
        calibration, target = cls().to(logit.device), label.float()
        calibration.knots.copy_(logit.mean() + logit.std() * torch.linspace(-1.5, 1.5, KNOTS, device=logit.device))
        runs = calibration.runs(logit)

        def objective(weight: Tensor) -> Tensor:
            prior = SLOPE_PRECISION / 2 * weight[1:].square().sum() / len(logit)
            return binary_cross_entropy_with_logits(_rise(runs, weight), target) + prior

        start = torch.cat([calibration.knots[:1], calibration.weight[1:]])
        calibration.weight.copy_(minimise(objective, start, steps=STEPS))
        return calibration

    def runs(self, logit: Tensor) -> Tensor:
        """How far each log odds reaches along each piece, (records, KNOTS + 1). The first piece runs downward."""
        beyond = (logit[:, None] - self.knots).relu()
        return torch.cat([(logit[:, None] - self.knots[0]).clamp_max(0), -beyond.diff(dim=1), beyond[:, -1:]], 1)

    def forward(self, logit: Tensor) -> Tensor:
        return _rise(self.runs(logit.double()), self.weight.double())


def _rise(runs: Tensor, weight: Tensor) -> Tensor:
    return weight[0] + runs @ weight[1:].clamp(-5, 5).exp()


def holding_threshold(logit: Tensor, base_logit: Tensor) -> float:
    """The threshold on fair chances at which as many records are positive as under the base model.

    Records with the same features tie. The threshold falls between two ties and never on one, where the last bit of
    a sum would decide.
    """
    rate = (base_logit >= 0).double().mean()
    steps = (logit.sort().values.diff() > 1e-5).nonzero()[:, 0] + 1
    possible = 1 - torch.cat([steps, steps.new_tensor([0, len(logit)])]).double() / len(logit)
    return metrics.matching_threshold(logit, float(possible[(possible - rate).abs().argmin()]))

"""Three-parameter item response theory: a learner who does not know the answer may still guess it.

    chance = guessing + (1 - guessing) x sigmoid(slope x ability + intercept)

The parameters' third column is the log odds of `guessing`.
"""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from app.core.cognitive.backbones.base import Logistic
from app.core.cognitive.backbones.irt.backbone import Irt
from app.core.cognitive.backbones.irt.estimation import Form, floored_step
from app.core.cognitive.data.responses import Responses

LEAST_GUESSING = 1e-12  # stands for none, whose log odds are not finite


def _with_guessing(knowing: Tensor, guessing: Tensor) -> Tensor:
    """The log odds of a right answer, from the log odds of knowing it and of guessing it."""
    return torch.logaddexp(knowing, logsigmoid(guessing)) - logsigmoid(-guessing)


class _Guessing(Form):
    start_mean = (*Form.start_mean, -1.7)  # a chance of 0.15
    start_variance = (*Form.start_variance, 0.7**2)
    least_variance = (*Form.least_variance, 0.3**2)

    def curves(self, parameters: Tensor, ability: Tensor) -> Tensor:
        return _with_guessing(super().curves(parameters, ability), parameters[:, 2:])

    def maximise(
        self, counts: Tensor, powers: Tensor, parameters: Tensor, prior_mean: Tensor, prior_variance: Tensor
    ) -> tuple[Tensor, Tensor]:
        """One step of Fisher scoring, since the likelihood's own curvature can be negative."""
        grid, total = powers[:, 1], counts.sum(1)
        knowing, chance = super().curves(parameters, grid).sigmoid(), self.curves(parameters, grid).sigmoid()
        # The derivatives of the log odds of a right answer in the three parameters, (exercises, 3, grid).
        jacobian = torch.stack([knowing * grid, knowing, parameters[:, 2:].sigmoid().expand_as(knowing)], dim=1)
        jacobian /= chance[:, None]
        gradient = torch.linalg.vecdot(jacobian, (counts[:, 1] - total * chance)[:, None])
        gradient -= (parameters - prior_mean) / prior_variance
        information = (jacobian * (total * chance * (1 - chance))[:, None]) @ jacobian.mT
        return floored_step(parameters, gradient, information + (1 / prior_variance).diag(), slope_column=0)


class Irt3pl(Irt):
    """A right answer is still likelier the abler the learner, so it still raises every rising function of ability."""

    name = "irt-3pl"
    form = _Guessing()

    def logistic(self) -> Logistic:
        return replace(super().logistic(), guessing=self.parameters[:, 2].sigmoid())

    @staticmethod
    def parameters_of(curves: Logistic) -> Tensor:
        return torch.stack([curves.slope, curves.intercept, curves.guessing.logit(LEAST_GUESSING)], dim=1)

    def _answered(self, knowing: Tensor, exercise: Tensor) -> Tensor:
        return _with_guessing(knowing, self.parameters[exercise, 2])

    def _site(self, knowing: Tensor, responses: Responses) -> tuple[Tensor, Tensor]:
        answered = self._answered(knowing, responses.exercise)
        residual, information = super()._site(answered, responses)
        rate = knowing.sigmoid() / answered.sigmoid()
        return residual * rate, information * rate.square()

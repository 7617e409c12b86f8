"""Three-parameter item response theory: the 2PL with guessing, whose log odds are the parameters' third column."""

from dataclasses import replace

import torch
from torch import Tensor

from app.core.cognitive.backbones.calibration import floored_step
from app.core.cognitive.backbones.irt.backbone import Irt
from app.core.cognitive.backbones.irt.estimation import Form, summed_residuals
from app.core.cognitive.backbones.logistic import Logistic
from app.core.cognitive.likelihoods.guessing import Guessing

LEAST_GUESSING = 1e-12  # stands for none, whose log odds are not finite


class _WithGuessing(Form):
    start_mean = (*Form.start_mean, -1.7)  # a chance of 0.15
    start_variance = (*Form.start_variance, 0.7**2)
    least_variance = (*Form.least_variance, 0.3**2)

    def likelihood(self, parameters: Tensor) -> Guessing:
        return Guessing(parameters[:, 2].sigmoid())

    def maximise(
        self, counts: Tensor, powers: Tensor, parameters: Tensor, prior_mean: Tensor, prior_variance: Tensor
    ) -> tuple[Tensor, Tensor]:
        """One step of Fisher scoring, since the likelihood's own curvature can be negative."""
        grid, likelihood = powers[:, 1], self.likelihood(parameters)[:, None]
        latent = self.latent_curves(parameters, grid)
        chance = likelihood.chance(latent)
        residual, variance = summed_residuals(likelihood, chance, counts)
        by_knowing, by_guessing = likelihood.rates(latent, chance)
        jacobian = torch.stack([by_knowing * grid, by_knowing, by_guessing], dim=1)  # (exercises, 3, grid)
        gradient = torch.linalg.vecdot(jacobian, residual[:, None]) - (parameters - prior_mean) / prior_variance
        information = (jacobian * variance[:, None]) @ jacobian.mT
        return floored_step(parameters, gradient, information + (1 / prior_variance).diag(), slope_column=0)


class Irt3pl(Irt):
    """A right answer is still likelier the abler the learner, so it still raises every rising function of ability."""

    name = "irt-3pl"
    form = _WithGuessing()

    def logistic(self) -> Logistic:
        return replace(super().logistic(), guessing=self.parameters[:, 2].sigmoid())

    @staticmethod
    def parameters_of(curves: Logistic) -> Tensor:
        return torch.stack([curves.slope, curves.intercept, curves.guessing.logit(LEAST_GUESSING)], dim=1)

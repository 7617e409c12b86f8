"""Each likelihood's parts against its own log chances, through autograd."""

import numpy as np
import pytest
import torch

from app.core.cognitive.likelihoods.guessing import Guessing
from app.core.cognitive.likelihoods.right_or_wrong import RIGHT_OR_WRONG

LATENT = torch.linspace(-4, 4, 5, dtype=torch.float64)
GUESSING = torch.linspace(0.05, 0.3, 5, dtype=torch.float64)


@pytest.mark.parametrize("likelihood", [RIGHT_OR_WRONG, Guessing(GUESSING)], ids=["right or wrong", "guessing"])
def test_moments_and_derivatives_follow_from_the_log_chances(likelihood):
    latent = LATENT.clone().requires_grad_()
    log_chances = likelihood[:, None].log_chances(latent[:, None]).view(len(latent), -1).T
    slopes = torch.stack([torch.autograd.grad(row.sum(), latent, retain_graph=True)[0] for row in log_chances])
    chances, outcomes = log_chances.detach().exp(), torch.arange(len(log_chances), dtype=torch.float64)[:, None]
    mean = (chances * outcomes).sum(0)
    np.testing.assert_allclose(chances.sum(0), 1)
    np.testing.assert_allclose(likelihood.chance(LATENT), mean)
    np.testing.assert_allclose(likelihood.logits(LATENT).sigmoid(), mean)
    np.testing.assert_allclose(likelihood.variance(mean), (chances * (outcomes - mean) ** 2).sum(0))
    slope, information = likelihood.derivatives(LATENT, outcomes)
    np.testing.assert_allclose(slope, slopes)
    np.testing.assert_allclose(information, (chances * slopes**2).sum(0))


def test_numpy_gives_what_torch_does():
    found = Guessing(GUESSING.numpy()).derivatives(LATENT.numpy(), np.ones(5))
    np.testing.assert_allclose(found, Guessing(GUESSING).derivatives(LATENT, torch.ones(5)))

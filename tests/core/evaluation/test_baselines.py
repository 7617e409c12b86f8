import pytest
import torch
from sklearn.metrics import mutual_info_score

from app.core.evaluation.baselines import attribute_aware, attribute_free


def test_the_baselines_penalties_have_their_textbook_values():
    said, level = torch.tensor([1.0, 1, 0, 1, 0, 0, 1]), torch.tensor([0, 0, 0, 1, 1, 2, -1])
    assert float(attribute_aware.prejudice(said, level)) == pytest.approx(
        mutual_info_score(said[:6], level[:6]), abs=1e-6
    )
    logit, label = torch.tensor([30.0, 30, -30, 30, 30]), torch.tensor([True, True, True, True, False])
    assert float(attribute_free.soft_eo(logit, label, torch.tensor([0, 0, 1, 1, 1]))) == pytest.approx(0.5)
    assert attribute_free.feature_weights(torch.tensor([0.1, 0.3, 2.0])).tolist() == pytest.approx([0.6, 0.4, 0])
    scale, logit = torch.ones(7, requires_grad=True), torch.linspace(-2, 2, 7)
    torch.nn.functional.binary_cross_entropy_with_logits(scale * logit, said, reduction="sum").backward()
    torch.testing.assert_close(attribute_free.scale_gradients(logit, said), scale.grad)


def test_arls_adversary_learns_to_weigh_the_rows_with_high_loss():
    logit = torch.linspace(-3, 3, 50, requires_grad=True)
    loss = attribute_free.reweighted(logit.detach()[:, None], torch.ones(50, dtype=torch.bool), 1.0)
    values = [loss(logit, torch.arange(50)).item() for _ in range(100)]
    assert values[0] == pytest.approx(torch.nn.functional.softplus(-logit).mean().item())
    assert values[-1] > 1.2 * values[0]

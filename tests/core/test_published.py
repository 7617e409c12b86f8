import numpy as np
import pytest
import torch

from app.core.cognitive import training
from app.core.cognitive.cohort import Cohort
from app.core.cognitive.model import Model
from app.core.cognitive.published import Published, fair_train_published
from app.core.cognitive.published_training import l_total
from app.core.cognitive.simulation import simulate

LEARNERS, EXERCISES = 601, 24


@pytest.fixture(scope="module")
def simulated():
    return simulate(LEARNERS, EXERCISES, 20, concepts=3, seed=4)


@pytest.fixture(scope="module", params=["irt", "mirt", "ncdm"])
def trained(request, simulated):
    cohort = Cohort.of(simulated.log, simulated.q_pairs[:-2])
    base = training.pretrain(cohort, backbone=request.param).model
    group, seen = training.infer_groups(base, cohort, solver="gumbel").group, []
    return cohort, base, fair_train_published(base, cohort, group, alpha=2.0, progress=seen.append), seen


def test_it_lowers_l_fair_and_keeps_accuracy_and_the_positive_rate(trained, simulated):
    _, base, made, seen = trained
    assert made.model.fair.name == base.backbone.name
    assert made.held_out.l_fair < 0.5 * made.base_held_out.l_fair
    assert made.held_out.auc > 0.93 * made.base_held_out.auc
    assert made.held_out.positive_rate == pytest.approx(made.base_held_out.positive_rate, abs=0.04)
    assert np.corrcoef(made.model.share_right(made.learners)[:, 0], simulated.ability)[0, 1] > 0.7
    assert np.diff(seen).min() > -1e-9


def test_the_version_holds_no_learner_and_scores_from_given_rows(trained):
    _, base, made, _ = trained
    content = made.model.to_bytes()
    loaded = Published.from_bytes(content)
    assert Model.from_bytes(content).to_bytes() == base.to_bytes()
    assert Published.from_bytes(base.to_bytes()) is None
    assert all(LEARNERS not in tensor.shape for tensor in loaded.fair.tensors.values())
    assert (made.learners.dtype, len(made.learners)) == (np.float32, LEARNERS)
    rows, bank = made.learners[[7, 3]], np.arange(EXERCISES, dtype=np.int32)
    chance, predicted = loaded.predict(rows, np.ones_like(bank), bank)
    np.testing.assert_allclose(chance, made.model.predict(made.learners, np.full_like(bank, 3), bank)[0], atol=1e-6)
    assert (predicted == (chance >= loaded.threshold)).all()
    q_matrix = base.backbone.q_matrix
    expected = chance.mean(), chance[q_matrix.exercise[q_matrix.concept == 2]].mean()
    np.testing.assert_allclose(loaded.share_right(rows, [2])[1], expected, atol=1e-5)
    assert 0 < loaded.predict(rows, bank[:1], bank[:1] + 999)[0][0] < 1
    assert loaded.predict(rows[:0], bank[:0], bank[:0])[0].shape == (0,)


def test_l_total_is_equation_11_and_passes_over_unknown_groups():
    chance, label = torch.tensor([0.2, 0.4, 0.7, 0.9, 0.5]), torch.tensor([False, False, True, True, True])
    found = l_total(label, torch.tensor([0, 1, 0, 1, -1]), 3.0)(chance.logit(), torch.arange(5))
    assert float(found) == pytest.approx(-np.log([0.8, 0.6, 0.7, 0.9, 0.5]).mean() + 3 * (0.01 + 0.01))

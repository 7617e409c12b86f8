from dataclasses import replace

import numpy as np
import pytest
import torch

from app.core.cognitive import pipeline
from app.core.cognitive.data.cohort import Cohort
from app.core.cognitive.data.simulation import simulate
from app.core.cognitive.fairness.free_training import total_loss
from app.core.cognitive.model import ResponseModel
from app.core.cognitive.scoring.scorer import ResponseScorer

LEARNERS, EXERCISES = 301, 24


@pytest.fixture(scope="module")
def simulated():
    return simulate(LEARNERS, EXERCISES, 20, concepts=3, seed=4)


@pytest.fixture(scope="module", params=["irt", "mirt", "ncdm"])
def trained(request, simulated):
    cohort = Cohort.of(simulated.log, simulated.q_pairs[:-2])
    base = pipeline.pretrain(cohort, backbone=request.param).model
    group, seen = pipeline.infer_groups(base, cohort, solver="gumbel").group, []
    made = pipeline.fair_train(base, cohort, group, method="fairwisa-published", alpha=2.0, progress=seen.append)
    return cohort, base, made, seen


def test_it_lowers_l_fair_and_keeps_accuracy_and_the_positive_rate(trained, simulated):
    cohort, base, made, seen = trained
    assert made.model.fair.model.name == made.settings["published_model"] == base.backbone.name
    assert made.held_out.l_fair < 0.5 * made.base_held_out.l_fair
    assert made.held_out.auc > 0.93 * made.base_held_out.auc
    assert made.held_out.positive_rate == pytest.approx(made.base_held_out.positive_rate, abs=0.04)
    found = ResponseScorer(made.model).diagnose(cohort.responses, rows=made.rows)
    assert np.corrcoef(found.fair_share_right[:, 0], simulated.ability)[0, 1] > 0.7
    assert np.diff(seen).min() > -1e-9


def test_the_version_holds_no_learner_and_scores_from_given_rows(trained):
    cohort, base, made, _ = trained
    loaded = ResponseModel.from_bytes(made.model.to_bytes())
    assert replace(loaded, fair=None).to_bytes() == base.to_bytes()
    assert ResponseModel.from_bytes(base.to_bytes()).fair is None
    assert all(LEARNERS not in tensor.shape for tensor in loaded.fair.model.tensors.values())
    assert (made.rows.dtype, len(made.rows)) == (np.float32, LEARNERS)
    scorer, two = ResponseScorer(loaded), cohort.responses.run(2, 4)
    rows, bank = made.rows[[7, 3]], np.arange(EXERCISES, dtype=np.int32)
    found = scorer.predict(two, np.ones_like(bank), bank, rows)
    fresh = ResponseScorer(made.model).predict(cohort.responses, np.full_like(bank, 3), bank, made.rows)
    chance, q_matrix = found.fair_probability, base.backbone.q_matrix
    np.testing.assert_allclose(chance, fresh.fair_probability, atol=1e-6)
    assert (found.predicted == (chance >= loaded.fair.threshold)).all()
    expected = chance.mean(), chance[q_matrix.exercise[q_matrix.concept == 2]].mean()
    np.testing.assert_allclose(scorer.diagnose(two, [2], rows).fair_share_right[1], expected, atol=1e-5)
    assert 0 < scorer.predict(two, bank[:1], bank[:1] + 999, rows).fair_probability[0] < 1
    assert scorer.predict(two, bank[:0], bank[:0], rows).fair_probability.shape == (0,)


def test_a_learner_without_a_row_has_no_fair_figure_and_the_base_models_decision(trained):
    cohort, _, made, _ = trained
    scorer, two, rows = ResponseScorer(made.model), cohort.responses.run(0, 2), made.rows[:2].copy()
    rows[0] = np.nan
    assert np.isnan(scorer.diagnose(two, rows=rows).fair_share_right).tolist() == [[True] * 4, [False] * 4]
    for given in (rows, None):
        found = scorer.predict(two, np.zeros(EXERCISES, np.int32), np.arange(EXERCISES, dtype=np.int32), given)
        assert np.isnan(found.fair_probability).all()
        assert (found.predicted == (found.probability >= 0.5)).all()


def test_l_total_is_equation_11_and_passes_over_unknown_groups():
    chance, label = torch.tensor([0.2, 0.4, 0.7, 0.9, 0.5]), torch.tensor([False, False, True, True, True])
    found = total_loss(label, torch.tensor([0, 1, 0, 1, -1]), 3.0)(chance.logit(), torch.arange(5))
    assert float(found) == pytest.approx(-np.log([0.8, 0.6, 0.7, 0.9, 0.5]).mean() + 3 * (0.01 + 0.01))

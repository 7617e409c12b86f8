from dataclasses import replace

import numpy as np
import pytest
import torch

from app.core.cognitive.data.attempts import Attempts, Log
from app.core.cognitive.data.cohort import Cohort
from app.core.cognitive.data.holdout import held_out
from app.core.cognitive.data.simulation import simulate
from app.core.cognitive.model import ResponseModel
from app.core.cognitive.pipeline import fair_train, infer_groups, pretrain
from app.core.cognitive.scoring.scorer import ResponseScorer
from app.core.errors import UnsuitableDataError


def parameters(model):
    return model.backbone.parameters[:-1].cpu().numpy().T


def rmse(first, second):
    return np.sqrt(np.mean(np.square(first - second)))


def test_recovers_the_true_parameters(truth, base, cohort):
    slope, intercept = parameters(base.model)
    assert rmse(slope, truth.slope) < 0.11
    assert rmse(intercept, truth.intercept) < 0.09
    learners = base.model.backbone.infer(cohort.responses)
    assert np.corrcoef(learners.ability.cpu(), truth.ability)[0, 1] > 0.92
    assert float((learners.ability.square() + learners.variance).mean()) == pytest.approx(1, abs=0.02)


def test_held_out_figures_are_calibrated_and_honest(base, cohort):
    assert base.held_out.count == pytest.approx(0.2 * len(cohort.responses), rel=0.03)
    assert base.held_out.calibration_error < 0.015
    assert all(abs(band.predicted - band.observed) < 0.035 for band in base.held_out.by_ability_decile)
    assert not torch.equal(base.model.backbone.parameters, base.model.validation.parameters)


def test_noise_has_no_held_out_auc():
    log = simulate(500, 200, 20).log
    noise = replace(log.attempts, correct=np.random.default_rng(0).random(len(log.attempts)) < 0.5)
    assert pretrain(Cohort.of(replace(log, attempts=noise))).held_out.auc == pytest.approx(0.5, abs=0.04)


def test_one_seed_gives_one_version_in_any_row_order(truth):
    shuffled = replace(truth.log, attempts=truth.log.attempts.take(np.random.default_rng(0).permutation(90_000)))
    first, second = (pretrain(Cohort.of(log), backbone="irt", seed=3).model for log in (truth.log, shuffled))
    assert first.to_bytes() == second.to_bytes()
    other = pretrain(Cohort.of(truth.log), backbone="irt", seed=4).model
    assert rmse(parameters(first), parameters(other)) < 0.01


def test_a_response_keeps_its_side_of_the_split_when_others_go(truth):
    whole = Cohort.of(truth.log)
    rest = truth.log.attempts.take(truth.log.attempts.learner > 0)
    fewer = Cohort.of(Log(truth.log.learner_ids[1:], truth.log.exercise_ids, replace(rest, learner=rest.learner - 1)))
    before, after = (held_out(c.responses, c.learner_ids, c.exercise_ids, share=0.2, seed=0) for c in (whole, fewer))
    assert torch.equal(before[30:], after)


def test_thin_and_one_sided_exercises_stay_near_the_prior(truth):
    old = truth.log.attempts
    added = [np.tile(np.arange(5), 2), np.repeat([60, 61], 5), [1, 1, 1, 1, 1, 1, 0, 1, 0, 0]]
    columns = zip((old.learner, old.exercise, old.correct), added, strict=True)
    attempts = Attempts(*(np.append(column, more).astype(column.dtype) for column, more in columns))
    log = Log(truth.log.learner_ids, [*truth.log.exercise_ids, "x-all-right", "x-mixed"], attempts)
    table = pretrain(Cohort.of(log), backbone="irt").model.backbone.parameters
    assert ((table[60:62] - table[-1]).abs() < torch.tensor([0.4, 2.0])).all()


@pytest.mark.parametrize(
    ("shape", "easiness", "least_correlation"),
    [((30, 20, 20), 0, 0.8), ((2000, 40, 30), 4, 0.5), ((3000, 2000, 3), 0, 0.45), ((10, 10, 10), 0, 0.5)],
    ids=["class of 30", "very easy bank", "very sparse log", "the least that is taken"],
)
def test_hard_logs_get_a_sound_version(shape, easiness, least_correlation, device):
    truth = simulate(*shape, easiness=easiness, seed=2)
    cohort = Cohort.of(truth.log, device=device)
    base = pretrain(cohort).model
    fair = fair_train(base, cohort, infer_groups(base, cohort).group)
    scorer = ResponseScorer(ResponseModel.from_bytes(fair.model.to_bytes()))
    found = scorer.diagnose(scorer.evidence(truth.log.attempts, shape[0]))
    assert np.corrcoef(found.ability, truth.ability)[0, 1] > least_correlation
    assert found.share_right[:, 0].mean() == pytest.approx(truth.log.attempts.correct.mean(), abs=0.03)
    assert np.mean(np.abs(found.ability - truth.ability) < 1.96 * found.ability_standard_error) > 0.8
    assert np.ptp(found.fair_share_right[:, 0]) > 0
    assert fair.held_out.log_loss < 1.1 * fair.base_held_out.log_loss


def test_refuses_what_cannot_be_trained_on():
    with pytest.raises(UnsuitableDataError, match="9 learners"):
        Cohort.of(simulate(9, 20, 20).log)
    with pytest.raises(UnsuitableDataError, match="Every first attempt is right"):
        Cohort.of(simulate(20, 20, 20, easiness=50).log)


def test_the_callback_cancels(cohort):
    def cancel(done):
        if done > 0.1:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        pretrain(cohort, progress=cancel)


def test_every_device_gives_the_cpus_version(truth, base):
    on_cpu = pretrain(Cohort.of(truth.log, truth.q_pairs), backbone="irt")
    assert rmse(parameters(base.model), parameters(on_cpu.model)) < 1e-3

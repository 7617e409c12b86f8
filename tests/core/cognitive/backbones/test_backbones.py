"""What holds under every backbone."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from app.core.cognitive.backbones.factors.backbone import FactorBackbone
from app.core.cognitive.backbones.ncdm import backbone as ncdm
from app.core.cognitive.backbones.registry import BACKBONES
from app.core.cognitive.data.attempts import Attempts
from app.core.cognitive.data.cohort import Cohort
from app.core.cognitive.data.simulation import simulate
from app.core.cognitive.fairness.groups import SOLVERS
from app.core.cognitive.model import ResponseModel
from app.core.cognitive.pipeline import fair_train, infer_groups, pretrain
from app.core.cognitive.scoring.scorer import ResponseScorer
from tests.support.banks import true_mastery

ROUNDING = 1e-6


def diagnose(scorer, answers, concepts=None):
    exercise, correct = np.array(list(answers), np.int32), np.array(list(answers.values()), bool)
    return scorer.diagnose(scorer.evidence(Attempts(np.zeros_like(exercise), exercise, correct), 1), concepts)


def first_learners(truth, count):
    return truth.log.attempts.take(truth.log.attempts.learner < count)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.dictionaries(st.integers(0, 59), st.booleans(), max_size=60), st.integers(0, 59))
def test_a_right_answer_never_lowers_proficiency_and_a_wrong_one_never_raises_it(each_scorer, answers, exercise):
    answers.pop(exercise, None)
    rising = [diagnose(each_scorer, answers | more) for more in ({exercise: False}, {}, {exercise: True})]
    figures = [(found.ability[0], found.share_right[0, 0], found.fair_share_right[0, 0]) for found in rising]
    assert (np.diff(figures, axis=0) >= -ROUNDING).all()


def test_proficiency_and_mastery_are_means_of_the_predictions(each_scorer, varied):
    evidence = each_scorer.evidence(first_learners(varied, 200), 200)
    learner, exercise = (index.ravel().astype(np.int32) for index in np.indices((200, 60)))
    chance = each_scorer.predict(evidence, learner, exercise).probability.reshape(200, 60)
    share_right = each_scorer.diagnose(evidence).share_right
    assert np.abs(share_right[:, 0] - chance.mean(1)).mean() < 0.012
    by_concept = np.column_stack([chance[:, concept:55:6].mean(1) for concept in range(6)])
    assert np.abs(share_right[:, 1:] - by_concept).mean() < 0.005


@pytest.mark.parametrize("half_life", [None, 10.0])
def test_one_learner_alone_gets_the_figures_of_a_batch(each_scorer, half_life):
    scorer = ResponseScorer(replace(each_scorer.model, half_life=half_life))
    many = simulate(4200, 60, 12, gain=1, seed=3).log.attempts  # more than one block
    together = scorer.diagnose(scorer.evidence(many, 4201))
    for learner in (0, 4095, 4096, 4199, 4200):  # the last has no response
        own = many.take(many.learner == learner)
        alone = scorer.diagnose(scorer.evidence(replace(own, learner=own.learner * 0), 1))
        for field, figures in vars(alone).items():
            np.testing.assert_allclose(figures[0], getattr(together, field)[learner], atol=1e-9, err_msg=field)


def test_a_diagnosis_rests_on_the_posterior_that_training_uses(each_scorer):
    backbone, log = each_scorer.model.backbone, simulate(300, 60, 60, gain=1, seed=4).log.attempts
    uneven = log.take(np.random.default_rng(0).random(len(log)) < log.learner / 300)
    evidence = ResponseScorer(replace(each_scorer.model, half_life=10.0)).evidence(uneven, 300)
    ours, theirs = backbone.profile(evidence), backbone.infer(evidence)
    np.testing.assert_allclose(ours.ability, theirs.ability, atol=2e-5)
    np.testing.assert_allclose(ours.variance, theirs.variance, atol=2e-5)
    if isinstance(backbone, FactorBackbone):
        diagnoser, exercises = backbone.diagnoser, backbone.exercises
        for some, posterior in diagnoser.posteriors(evidence, backbone.anchor.profile(evidence)):
            found = diagnoser.bank.rows.for_each(*posterior.offset.shape).project(posterior)
            for exercise in (0, 17, 59):
                mean, _, variance = backbone.moments(
                    theirs, torch.tensor(some), torch.tensor([exercise] * len(some)), None
                )
                np.testing.assert_allclose(found.mean[:, exercise], mean - exercises.intercept[exercise], atol=5e-5)
                np.testing.assert_allclose(found.variance[:, exercise], variance - exercises.doubt[exercise], atol=5e-5)


@pytest.mark.parametrize("learners", [0, 1, 3])
@pytest.mark.parametrize("concepts", [[4, 1, 4], []])
def test_named_concepts_get_their_own_columns(each_scorer, varied, learners, concepts):
    evidence = each_scorer.evidence(first_learners(varied, learners), learners)
    every, named = each_scorer.diagnose(evidence), each_scorer.diagnose(evidence, concepts)
    for field in ("share_right", "standard_error", "fair_share_right", "response_count", "shortfall"):
        expected = getattr(every, field)[:, [0, *(concept + 1 for concept in concepts)]]
        np.testing.assert_allclose(getattr(named, field), expected, atol=1e-5, err_msg=field)


def test_few_and_extreme_answers_give_finite_figures(each_scorer):
    prior, two = diagnose(each_scorer, {}), diagnose(each_scorer, {0: True, 1: False})
    assert (prior.ability[0], prior.ability_standard_error[0]) == pytest.approx((0, 1), abs=1e-3)
    assert not prior.assessed.any()
    assert 0.6 < two.ability_standard_error[0] < 1
    for right in (False, True):
        found = diagnose(each_scorer, dict.fromkeys(range(60), right))
        assert 2 < found.ability[0] * (1 if right else -1) < 6
        assert (np.abs(found.share_right - right) < 0.3).all()
        assert ((found.standard_error > 0) & (found.standard_error < 0.15)).all()


def test_exercises_outside_the_q_matrix_count_toward_ability(each_scorer):
    found = diagnose(each_scorer, dict.fromkeys(range(55, 60), True))
    assert found.ability[0] > 0.5
    assert found.response_count[0].tolist() == [5, 0, 0, 0, 0, 0, 0]
    assert (found.share_right > diagnose(each_scorer, {}).share_right).all()


def test_an_unseen_exercise_is_an_average_one(each_scorer, varied):
    evidence, learner = each_scorer.evidence(first_learners(varied, 200), 200), np.arange(200, dtype=np.int32)
    chance = each_scorer.predict(evidence, learner, np.full(200, 99, np.int32)).probability
    assert np.abs(chance - each_scorer.diagnose(evidence).share_right[:, 0]).mean() < 0.07


def test_leaving_out_matches_scoring_without_the_response(each_base, varied_cohort):
    responses, backbone = varied_cohort.responses, each_base.model.backbone
    last = torch.arange(len(responses), device=responses.device) % 30 == 11
    exact = backbone.logits(backbone.infer(responses.select(~last)), responses.learner[last], responses.exercise[last])
    stepped = backbone.left_out_logits(backbone.infer(responses), responses)[last]
    assert float((exact - stepped).abs().mean()) < (0.015 if backbone.name == "irt" else 0.02)


def test_predictions_are_calibrated(each_base):
    assert each_base.held_out.auc > 0.76
    assert each_base.held_out.calibration_error < 0.025


@pytest.mark.parametrize("solver", SOLVERS)
def test_the_three_steps_lower_l_fair_within_the_budget(each_base, varied_cohort, solver):
    fair = fair_train(each_base.model, varied_cohort, infer_groups(each_base.model, varied_cohort, solver=solver).group)
    assert fair.held_out.auc >= 0.975 * fair.base_held_out.auc
    assert fair.held_out.l_fair < 0.5 * fair.base_held_out.l_fair


def test_a_model_holds_no_learner(each_base, varied):
    data = each_base.model.to_bytes()
    assert ResponseModel.from_bytes(data).to_bytes() == data
    assert max(max(tensor.shape, default=0) for tensor in each_base.model.backbone.tensors().values()) <= 61
    assert varied.log.learner_ids[17].encode() not in data


@pytest.fixture
def short_training(monkeypatch):
    """For what holds however long the network is trained."""
    monkeypatch.setattr(ncdm, "STEPS", 20)
    monkeypatch.setattr(ncdm, "WARM_STEPS", 10)


@pytest.mark.parametrize("backbone", ["auto", "ncdm", "mirt-concept"])
def test_one_seed_gives_one_version_in_any_row_order(backbone, short_training):
    truth = simulate(150, 20, 15, concepts=4, concepts_each=2, concept_spread=1)
    shuffled = replace(truth.log, attempts=truth.log.attempts.take(np.random.default_rng(0).permutation(2250)))
    first, second = (pretrain(Cohort.of(log, truth.q_pairs), backbone=backbone) for log in (truth.log, shuffled))
    assert first.model.to_bytes() == second.model.to_bytes()
    assert first.selection == second.selection


@pytest.mark.parametrize("backbone", ["irt-1pl", "irt-3pl", "mirt-concept", "ncdm"])
@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((30, 20, 20), {"concepts": 4}),
        ((250, 40, 30), {"concepts": 1, "easiness": 4}),
        ((450, 300, 3), {"concepts": 300}),
        ((10, 10, 10), {"concepts": 12, "concepts_each": 10}),
    ],
    ids=["class of 30", "very easy bank of one concept", "very sparse log", "the least, with many concepts each"],
)
def test_hard_logs_get_a_sound_version(backbone, shape, options, device):
    truth = simulate(*shape, **options, seed=2)
    scorer = ResponseScorer(
        ResponseModel.from_bytes(
            pretrain(Cohort.of(truth.log, truth.q_pairs, device), backbone=backbone).model.to_bytes()
        )
    )
    found = scorer.diagnose(scorer.evidence(truth.log.attempts, shape[0]))
    assert np.corrcoef(found.ability, truth.ability)[0, 1] > 0.45
    assert found.share_right[:, 0].mean() == pytest.approx(truth.log.attempts.correct.mean(), abs=0.03)
    assert np.mean(np.abs(found.ability - truth.ability) < 1.96 * found.ability_standard_error) > 0.8
    assert np.abs(found.share_right[:, 1:] - true_mastery(truth)).mean() < 0.2


@pytest.mark.parametrize("backbone", BACKBONES)
def test_training_makes_its_tensors_on_the_cohorts_device_and_reports_progress(backbone, short_training):
    """With another default device, a tensor made without naming one cannot meet the data, as on a GPU."""
    truth, reported = simulate(60, 30, 30, concepts=4, gain=1), []
    cohort = Cohort.of(truth.log, truth.q_pairs)
    with torch.device("meta"):
        model = pretrain(cohort, backbone=backbone, progress=reported.append).model
    assert all(tensor.is_cpu for tensor in model.backbone.tensors().values())
    assert (np.diff([0, *reported, 1]) >= -ROUNDING).all()
    assert len(reported) > 10

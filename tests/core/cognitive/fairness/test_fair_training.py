import numpy as np
import pytest
import torch
from scipy.optimize import minimize
from sklearn.metrics import roc_auc_score
from torch.nn.functional import binary_cross_entropy_with_logits

from app.core.cognitive.data.attempts import Attempts
from app.core.cognitive.data.cohort import Cohort
from app.core.cognitive.data.simulation import simulate
from app.core.cognitive.fairness.groups import SOLVERS, LearnerSums
from app.core.cognitive.fairness.losses import l_fair, sums_and_counts
from app.core.cognitive.fairness.min_step import LEAST_SCALE, PRIOR_PRECISION, Cells, fit_scale_and_shift
from app.core.cognitive.model import ResponseModel
from app.core.cognitive.pipeline import fair_train, infer_groups, pretrain
from app.core.cognitive.scoring.scorer import ResponseScorer
from app.core.evaluation.metrics import quantile_bands
from app.core.progress import ignore


@pytest.fixture(scope="module")
def learner_sums(base, cohort):
    responses, backbone = cohort.responses, base.model.backbone
    learners = backbone.infer(responses)
    chance = backbone.left_out_logits(learners, responses).sigmoid()
    return LearnerSums(*sums_and_counts(responses.learner, responses.correct, chance, 3000), learners.ability)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("k", [2, 3, 8])
def test_both_solvers_raise_l_fair_and_keep_groups_large(solver, k, learner_sums, device):
    group = SOLVERS[solver](learner_sums, k, 0, ignore)
    at_random = torch.randint(k, (3000,), generator=torch.Generator().manual_seed(0)).to(device)
    bands = quantile_bands(learner_sums.ability, k)
    reached, start, banded = (float(l_fair(*learner_sums.by_group(g, k))) for g in (group, at_random, bands))
    assert reached > 20 * start
    assert reached > (banded if solver == "exact" else 0.7 * banded)
    assert int(group.bincount(minlength=k).min()) >= 0.8 * 3000 / k


@pytest.mark.parametrize("solver", SOLVERS)
def test_eight_groups_in_a_class_of_ten(solver):
    cohort = Cohort.of(simulate(10, 20, 20).log)
    model = pretrain(cohort).model
    found = infer_groups(model, cohort, k=8, solver=solver)
    assert min(found.sizes) >= 1
    assert found.mean_ability == sorted(found.mean_ability)
    assert fair_train(model, cohort, found.group).model.fair.scale.min() > 0


def test_groups_are_close_to_ability_bands(grouping):
    assert grouping.sizes == [1500, 1500]
    assert grouping.ability_correlation > 0.7


@pytest.mark.parametrize("learners", [300, 800])  # with fewer responses than possible cells, and with more
@pytest.mark.parametrize("alpha", [2, 200])  # at 200, scales rest on their floor
def test_the_min_step_reaches_the_minimum_that_scipy_finds(alpha, learners):
    cohort = Cohort.of(simulate(learners, 6, 6).log)
    responses, backbone = cohort.responses, pretrain(cohort, backbone="irt").model.backbone
    states = backbone.infer(responses)
    centres, group = backbone.curves(torch.zeros(1))[:, 0], quantile_bands(states.ability, 3)
    centre = centres[responses.exercise]
    lead = ((backbone.left_out_logits(states, responses) - centre) * 2).round() / 2 + 0.05  # so that merging is exact
    scale, shift = fit_scale_and_shift(Cells(responses, centre + lead, centres, group, 3), alpha)
    found = torch.column_stack([scale, shift - (1 - scale) * centres]).double()

    def l_total(flat):
        parameters = torch.as_tensor(flat).view(6, 2)
        scale, offset = parameters[responses.exercise].T
        logit = centre + scale * lead + offset
        prior = (torch.tensor(PRIOR_PRECISION) * (parameters - found[-1]).square()).sum() / 2 / len(responses)
        unfairness = l_fair(*sums_and_counts(group[responses.learner], responses.correct, logit.sigmoid(), 3))
        cross_entropy = binary_cross_entropy_with_logits(logit, (centre + lead).double().sigmoid())
        return float(cross_entropy + prior + alpha * unfairness)

    reference = minimize(l_total, [1.0, 0.0] * 6, bounds=[(LEAST_SCALE, None), (None, None)] * 6)
    assert l_total(found[:-1]) == pytest.approx(reference.fun, abs=1e-4)


def test_alpha_zero_is_the_base_model(base, cohort, grouping):
    model = fair_train(base.model, cohort, grouping.group, alpha=0).model
    assert float((model.fair.scale - 1).abs().max()) < 1e-6
    assert float(model.fair.shift.abs().max()) < 1e-6
    assert model.fair.threshold == pytest.approx(0.5, abs=1e-3)


def test_keeps_the_budget_and_narrows_a_hidden_groups_gap_on_new_answers(truth, base, fair):
    assert fair.choice.rule == "budget"
    assert fair.held_out.auc >= 0.975 * fair.base_held_out.auc
    assert fair.held_out.l_fair < 0.5 * fair.base_held_out.l_fair
    learner, exercise = (index.ravel().astype(np.int32) for index in np.indices((3000, 60)))
    unasked = ~np.isin(learner * 60 + exercise, truth.log.attempts.learner * 60 + truth.log.attempts.exercise)
    learner, exercise = learner[unasked], exercise[unasked]
    logit = truth.slope[exercise] * truth.ability[learner] + truth.intercept[exercise]
    right, group = np.random.default_rng(0).logistic(size=len(logit)) < logit, truth.hidden_group[learner]

    def judge(model):
        scorer = ResponseScorer(ResponseModel.from_bytes(model.to_bytes()))
        found = scorer.predict(scorer.evidence(truth.log.attempts, 3000), learner, exercise)
        chance, yes = found.probability if model.fair is None else found.fair_probability, found.predicted
        gap = sum(abs(yes[side & group].mean() - yes[side & ~group].mean()) for side in (right, ~right))
        return roc_auc_score(right, chance), gap, yes.mean()

    (base_auc, base_gap, base_rate), (fair_auc, fair_gap, fair_rate) = judge(base.model), judge(fair.model)
    assert fair_auc >= 0.972 * base_auc
    assert fair_gap < 0.75 * base_gap
    assert fair_rate == pytest.approx(base_rate, abs=0.01)


def test_an_unseen_exercise_is_made_fair_like_the_rest(fair):
    scorer = ResponseScorer(ResponseModel.from_bytes(fair.model.to_bytes()))
    learner = np.repeat([0, 1], 30).astype(np.int32)
    evidence = scorer.evidence(Attempts(learner, np.tile(np.arange(30, dtype=np.int32), 2), learner == 1), 2)
    found = scorer.predict(evidence, np.array([0, 1], np.int32), np.array([60, 99], np.int32))
    assert 0 < np.diff(found.fair_probability) < np.diff(found.probability)

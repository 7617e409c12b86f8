import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, special, stats

from app.core.cognitive.backbones.irt.backbone import Irt
from app.core.cognitive.data.attempts import Attempts
from app.core.cognitive.data.cohort import Cohort
from app.core.cognitive.data.simulation import simulate
from app.core.cognitive.model import ResponseModel
from app.core.cognitive.pipeline import pretrain
from app.core.cognitive.scoring.scorer import ResponseScorer


@pytest.fixture(scope="module")
def scorer(fair):
    return ResponseScorer(ResponseModel.from_bytes(fair.model.to_bytes()))


def evidence(scorer, answers):
    exercise, correct = np.array(list(answers), np.int32), np.array(list(answers.values()), bool)
    return scorer.evidence(Attempts(np.zeros(len(answers), np.int32), exercise, correct), 1)


def diagnose(scorer, answers):
    return scorer.diagnose(evidence(scorer, answers))


@pytest.mark.parametrize("answers", [{}, {3: True}, {0: True, 1: False, 7: True, 20: False, 33: True}])
def test_agrees_with_numerical_integration(scorer, truth, answers):
    slope, intercept = scorer.model.backbone.parameters[:-1].double().numpy().T

    def mass(ability, function):
        chance = special.expit(slope * ability + intercept)
        likelihood = np.prod([chance[e] if right else 1 - chance[e] for e, right in answers.items()])
        return stats.norm.pdf(ability) * likelihood * function(ability, chance)

    def expected(function):
        return integrate.quad(mass, -9, 9, (function,))[0] / integrate.quad(mass, -9, 9, (lambda *_: 1,))[0]

    found, mean = diagnose(scorer, answers), expected(lambda ability, _: ability)
    assert found.ability[0] == pytest.approx(mean, abs=1e-4)
    assert found.ability_standard_error[0] ** 2 == pytest.approx(expected(lambda a, _: (a - mean) ** 2), abs=1e-4)
    assert found.share_right[0, 0] == pytest.approx(expected(lambda _, chance: chance.mean()), abs=1e-4)
    assert found.share_right[0, 2] == pytest.approx(expected(lambda _, chance: chance[1::4].mean()), abs=1e-4)
    assert found.response_count[0].tolist() == [len(answers), *(sum(e % 4 == c for e in answers) for c in range(4))]
    pair = scorer.predict(evidence(scorer, answers), np.zeros(1, np.int32), np.array([9], np.int32))
    assert pair.probability[0] == pytest.approx(expected(lambda _, chance: chance[9]), abs=0.006)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.dictionaries(st.integers(0, 59), st.booleans(), max_size=60), st.integers(0, 59))
def test_a_right_answer_never_lowers_and_a_wrong_one_never_raises(scorer, answers, exercise):
    answers.pop(exercise, None)
    rising = [diagnose(scorer, answers | more) for more in ({exercise: False}, {}, {exercise: True})]
    for field in ("ability", "share_right", "fair_share_right"):
        assert (np.diff([getattr(found, field) for found in rising], axis=0) >= 0).all(), field


def test_perfect_and_empty_scripts_are_finite_extremes(scorer, truth):
    everyone = scorer.diagnose(scorer.evidence(truth.log.attempts, 3000))
    lowest, highest = (diagnose(scorer, dict.fromkeys(range(60), right)) for right in (False, True))
    assert -5 < lowest.ability[0] < everyone.ability.min() < everyone.ability.max() < highest.ability[0] < 5


def test_fair_figures_keep_learners_in_order_and_pull_them_together(scorer, truth):
    responses = scorer.evidence(truth.log.attempts, 3000)
    found = scorer.diagnose(responses)
    pairs = scorer.predict(responses, np.arange(3000, dtype=np.int32), np.full(3000, 5, np.int32))
    twins = [
        *zip(found.share_right.T, found.fair_share_right.T, strict=True),
        (pairs.probability, pairs.fair_probability),
    ]
    for plain, fair in twins:
        assert (np.diff(fair[np.lexsort((fair, plain))]) >= 0).all()
        assert fair.std() < 0.8 * plain.std()


def test_fair_proficiency_is_the_mean_fair_chance_over_the_bank(scorer):
    responses = evidence(scorer, {exercise: exercise % 4 > 0 for exercise in range(30)})
    bank = scorer.predict(responses, np.zeros(60, np.int32), np.arange(60, dtype=np.int32))
    assert scorer.diagnose(responses).fair_share_right[0, 0] == pytest.approx(bank.fair_probability.mean(), abs=0.005)


def test_a_batch_gives_each_learner_their_own_figures(scorer):
    many = simulate(5000, 60, 5, seed=3).log.attempts  # more than one block
    together = scorer.diagnose(scorer.evidence(many, 5000))
    for learner in (0, 4095, 4096, 4999):
        own = many.take(many.learner == learner)
        alone = diagnose(scorer, dict(zip(own.exercise, own.correct, strict=True)))
        np.testing.assert_allclose(together.share_right[learner], alone.share_right[0], atol=1e-6)


def coverage(learners, truth):
    error = np.abs(learners.ability.numpy() - truth.ability)
    return np.mean(error < stats.norm.ppf(0.95) * learners.variance.sqrt().numpy())


def test_intervals_cover_with_five_responses():
    truth = simulate(4000, 40, 5, seed=4)
    cohort = Cohort.of(truth.log)
    assert 0.85 < coverage(pretrain(cohort, backbone="irt").model.backbone.infer(cohort.responses), truth) < 0.95


def test_intervals_cover_with_five_thousand_responses():
    """On the true scale: at this length, a fitted scale's origin is less sure than any one learner's place on it."""
    truth = simulate(500, 5000, 5000, seed=5)
    cohort = Cohort.of(truth.log)
    table = torch.tensor(np.vstack([np.column_stack([truth.slope, truth.intercept]), [1, 0]]), dtype=torch.float32)
    assert 0.85 < coverage(Irt(table, torch.ones(2), cohort.q_matrix).infer(cohort.responses), truth) < 0.95


def test_intervals_cover_with_five_thousand_responses_and_fitted_exercises():
    truth = simulate(400, 5000, 5000, seed=6)
    truth.ability[:] = stats.zscore(truth.ability)  # abilities are in standard deviations of the cohort
    cohort = Cohort.of(truth.log)
    assert 0.85 < coverage(pretrain(cohort, backbone="irt").model.backbone.infer(cohort.responses), truth) < 0.95


def test_a_model_holds_no_learner(fair, truth):
    data = fair.model.to_bytes()
    assert truth.log.learner_ids[17].encode() not in data
    assert len(data) < 10_000
    assert ResponseModel.from_bytes(data).to_bytes() == data

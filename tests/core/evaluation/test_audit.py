from dataclasses import replace

import numpy as np
import pytest
from fairlearn import metrics as fairlearn
from scipy.stats import norm
from sklearn.calibration import calibration_curve
from sklearn.metrics import accuracy_score, roc_auc_score

from app.core.cognitive.data.simulation import simulate
from app.core.evaluation.audit.auditor import Auditor, gate
from app.core.evaluation.audit.exercises import mantel_haenszel
from app.core.evaluation.audit.inputs import Attribute, Judged
from app.core.evaluation.audit.rates import resampled_sums
from tests.support.cohorts import coverage, predicted_cohort


def audit(judged, codes, base=None, exercise_ids=(), **options):
    attribute = Attribute("group", list("abcdefgh"[: codes.max() + 1]), codes)
    found = Auditor(judged, len(codes), base, **{"resamples": 200} | options).audit([attribute], exercise_ids)
    return found, found["attributes"]["group"]


@pytest.mark.parametrize("shifts", [[0, 0.5], [0.3, -0.4, 0.8, 0]])
def test_metrics_agree_with_fairlearn_and_scikit_learn(shifts):
    judged, codes = predicted_cohort([80] * len(shifts), shifts, 12, np.random.default_rng(1))
    judged = replace(judged, chance=np.floor(judged.chance * 100) / 100 + 0.005)  # with ties, and none on a bin's edge
    found, entry = audit(judged, codes)
    both, groups = (judged.label.astype(int), judged.predicted.astype(int)), codes[judged.person]
    expected = {
        "eo": fairlearn.true_positive_rate_difference(*both, sensitive_features=groups),
        "neo": fairlearn.true_negative_rate_difference(*both, sensitive_features=groups),
        "demographic_parity": fairlearn.demographic_parity_difference(*both, sensitive_features=groups),
        "equalized_odds_sum": 2 * fairlearn.equalized_odds_difference(*both, sensitive_features=groups, agg="mean"),
    }
    assert {name: entry[name]["value"] for name in expected} == pytest.approx(expected)
    assert found["auc"] == pytest.approx(roc_auc_score(judged.label, judged.chance))
    assert found["accuracy"] == pytest.approx(accuracy_score(*both))
    own = judged.take(groups == 1)
    observed, predicted = calibration_curve(own.label, own.chance, n_bins=10)
    assert entry["groups"][1]["auc"] == pytest.approx(roc_auc_score(own.label, own.chance))
    assert [one["observed"] for one in entry["groups"][1]["calibration"]] == pytest.approx(observed)
    assert [one["predicted"] for one in entry["groups"][1]["calibration"]] == pytest.approx(predicted)


@pytest.mark.parametrize(("said", "expected"), [([1, 1, 1, 1, 0, 0], 0.75), ([1, 1, 0, 0, 1, 0], -0.25)])
@pytest.mark.parametrize("swapped", [False, True])
def test_f_cd_is_positive_where_predictions_widen_the_real_gap(said, expected, swapped):
    # Learners of one group get 3 of 4 right, and those of the other 1 of 2.
    person = (np.array([0, 0, 0, 0, 1, 1]) + 2 * np.arange(30)[:, None]).ravel()
    judged = Judged(person, np.tile([1, 1, 1, 0, 1, 0], 30) == 1, np.tile(said, 30) == 1)
    f_cd = audit(judged, (np.arange(60) + swapped) % 2)[1]["f_cd"]
    assert f_cd["value"] == pytest.approx(expected)
    assert f_cd["low"] < f_cd["value"] < f_cd["high"]


@pytest.mark.parametrize(("sizes", "shifts"), [([150, 150], [0, 0.6]), ([200] * 4, [0, 0.3, 0.6, 0.9])])
def test_intervals_cover_the_true_gap(sizes, shifts):
    found = coverage(sizes, shifts, 200, resamples=200)
    assert all(0.90 <= share <= 0.98 for share in found.values()), found


@pytest.mark.parametrize("sizes", [[150, 150], [30, 300], [40, 60, 100, 150, 200]])
def test_a_gap_of_zero_is_seldom_called_significant(sizes):
    found = coverage(sizes, [0] * len(sizes), 200, resamples=200)
    assert all(1 - share <= 0.08 for share in found.values()), found


def test_repeating_each_learners_rows_adds_no_certainty():
    judged, codes = predicted_cohort([200, 200], [0, 0.8], 10, np.random.default_rng(2))
    once, often = (audit(judged.take(np.arange(4000).repeat(times)), codes)[1]["eo"] for times in (1, 9))
    assert often == pytest.approx(once)


@pytest.mark.parametrize("repeats", [[1, 2, 3], [100, 200, 300]])
def test_both_ways_of_resampling_have_the_bootstraps_moments(repeats):
    rows, everyone = np.array([[0.0], [1], [5]]), np.repeat([0, 1, 5], repeats)
    sums = resampled_sums(rows, np.array(repeats, float), 20_000, np.random.default_rng(0))
    assert sums.mean() == pytest.approx(everyone.sum(), rel=0.01)
    assert sums.var() == pytest.approx(len(everyone) * everyone.var(), rel=0.05)


def test_a_small_group_or_a_missing_label_is_never_a_gap_of_zero():
    judged, codes = predicted_cohort([100, 3], [0, 2], 10, np.random.default_rng(3))
    found, entry = audit(judged, codes)
    assert entry["eo"] == {"value": None, "low": None, "high": None, "significant": None}
    assert entry["groups"][1] == {"name": "b", "people": 3, "too_small": True}
    assert not gate(found, 1.0, "value")["passed"]
    judged, codes = predicted_cohort([100, 100], [0, 0], 1, np.random.default_rng(3))
    entry = audit(replace(judged, label=judged.label & (codes == 0)), codes)[1]
    assert [entry["eo"]["value"], entry["groups"][1]["true_positive_rate"], entry["groups"][1]["auc"]] == [None] * 3
    assert entry["neo"]["value"] > 0


def test_a_paired_interval_sees_a_change_that_separate_intervals_cannot():
    base, codes = predicted_cohort([300, 300], [0, 0.8], 15, np.random.default_rng(4))
    chance = np.where(codes[base.person] == 0, base.chance**0.92, base.chance)
    found, entry = audit(replace(base, chance=chance, predicted=chance >= 0.5), codes, base)
    assert entry["base"]["eo"]["low"] < entry["eo"]["high"]
    assert entry["change"]["eo"]["value"] == pytest.approx(entry["eo"]["value"] - entry["base"]["eo"]["value"])
    assert entry["change"]["eo"]["high"] < 0
    assert found["auc_change"]["value"] == pytest.approx(found["auc"] - found["base"]["auc"])
    assert audit(base, codes, base)[1]["change"]["neo"] == {"value": 0, "low": 0, "high": 0, "significant": False}


def test_bands_keep_equal_values_together():
    bands = Attribute.in_bands("income", np.array([4, 1, np.nan, 2, 3, 2, 9, 8, 7]), 2)
    assert (bands.levels, bands.codes.tolist()) == (["1 to 3", "4 to 9"], [1, 0, -1, 0, 0, 0, 1, 1, 1])
    assert Attribute.in_bands("hours", np.array([1.0, 2, *[40] * 20]), 4).levels == ["1 to 2", "40 to 40"]


def test_mantel_haenszel_on_one_stratum_is_the_plain_odds_ratio():
    log_ratio, error, p = mantel_haenszel(np.array([[[10.0, 40]]]), np.array([[[25.0, 25]]]))
    assert log_ratio[0] == pytest.approx(np.log(4))
    assert error[0] == pytest.approx(np.sqrt(1 / 10 + 1 / 40 + 2 / 25))
    assert p[0] == pytest.approx(2 * norm.sf(7 / np.sqrt(50 * 50 * 65 * 35 / (100**2 * 99))))


def test_only_the_biased_exercise_is_flagged_although_the_groups_differ_in_ability():
    cohort = simulate(3000, 30, 20, group_gap=0.8, seed=5)
    answers, codes = cohort.log.attempts, cohort.hidden_group.astype(int)
    harmed = (answers.exercise == 7) & (codes[answers.learner] == 0) & (np.random.default_rng(0).random(60_000) < 0.5)
    judged = Judged(answers.learner, answers.correct & ~harmed, answers.correct, None, answers.exercise)
    found = audit(judged, codes, exercise_ids=cohort.log.exercise_ids)[1]["exercises"]
    (flag,) = found["flagged"]
    assert (found["tests"], flag["exercise_id"], flag["size"]) == (30, "e07", "large")
    assert (flag["delta"] < 0) == (flag["group"] == "a")

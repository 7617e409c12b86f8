import json
from dataclasses import asdict, replace
from functools import cache

import numpy as np
import pytest
from sklearn.metrics import log_loss, roc_auc_score

from app.core.cognitive.backbones.registry import BACKBONES
from app.core.cognitive.data.cohort import Cohort
from app.core.cognitive.data.holdout import held_out
from app.core.cognitive.linking.comparison import compare
from app.core.cognitive.linking.scale import Normal, Scale
from app.core.cognitive.pipeline import fair_train, infer_groups, pretrain
from app.core.cognitive.scoring.scorer import ResponseScorer
from app.core.errors import UnsuitableDataError
from tests.support.banks import INTERCEPT, SLOPE, answered, bank, diagnosed, names, q_pairs

OLD, NEW = range(40), range(12, 52)  # 30% of the new version's exercises are new
PROBE = answered(range(12, 40), 300, each=15, mean=0.25, seed=9)


def cohort_of(exercises, learners=1500, **options):
    return Cohort.of(answered(exercises, learners, **options), q_pairs(exercises))


STRONGER = cohort_of(NEW, mean=0.5, easier=np.where(np.array(NEW) >= 40, -2, 0), seed=2)


@cache
def first(backbone):
    return pretrain(cohort_of(OLD, seed=1), backbone=backbone).model


@cache
def second(backbone):
    return pretrain(STRONGER, backbone=backbone, link_to=first(backbone))


def fair_version(model, cohort):
    return fair_train(model, cohort, infer_groups(model, cohort).group, alpha=4).model


@pytest.mark.parametrize(("old", "new"), [*((name, name) for name in BACKBONES), ("irt", "concept"), ("mirt", "irt")])
def test_the_same_answers_keep_their_scores_after_a_stronger_cohort_and_harder_exercises(old, new):
    made = second(new) if old == new else pretrain(STRONGER, backbone=new, link_to=first(old))
    before, after = diagnosed(first(old), PROBE), diagnosed(made.model, PROBE)
    assert (made.link.linked, made.link.common_exercises, made.link.new_exercises) == (True, 28, 12)
    assert made.link.cohort_mean == pytest.approx(0.5, abs=0.1)
    assert np.abs(after.ability - before.ability).mean() < 0.05
    assert np.abs(after.share_right - before.share_right).mean(0).max() < 0.015


def test_without_a_link_those_scores_fall():
    before, after = diagnosed(first("irt"), PROBE), diagnosed(pretrain(STRONGER, backbone="irt").model, PROBE)
    assert (after.ability - before.ability).mean() < -0.3
    assert (after.share_right - before.share_right)[:, 0].mean() < -0.05


def test_exercises_that_drifted_are_listed_and_do_not_move_the_scale():
    leaked = np.where(np.arange(40) % 5 == 0, 1.2, 0)
    link = pretrain(cohort_of(OLD, easier=leaked, seed=3), backbone="irt", link_to=first("irt")).link
    assert sorted(one.exercise_id for one in link.drifted) == names(range(0, 40, 5))
    assert all(one.new_difficulty < one.old_difficulty for one in link.drifted)
    assert link.cohort_mean == pytest.approx(0, abs=0.08)
    assert json.loads(json.dumps(asdict(link), allow_nan=False))["linked"]
    assert second("irt").link.drifted == []


@pytest.mark.parametrize(
    "cohort",
    [cohort_of(range(36, 60), 400), cohort_of(OLD, easier=np.linspace(-4, 4, 40), seed=4)],
    ids=["few", "changed"],
)
def test_with_too_little_in_common_a_version_says_that_it_is_not_linked(cohort):
    made = pretrain(cohort, backbone="irt", link_to=first("irt"))
    assert (made.link.linked, made.link.reason[:10]) == (False, "Not linked")
    assert made.model.to_bytes() == pretrain(cohort, backbone="irt").model.to_bytes()
    with pytest.raises(UnsuitableDataError, match="cannot stay fixed"):
        pretrain(cohort, link_to=first("irt"), fix_old_exercises=True)


def test_a_chain_keeps_the_first_scale_with_no_exercise_left_from_it():
    model = replace(bank(30), scale=Scale(Normal(500, 100), Normal(500, 100)))
    for step in (1, 2):
        cohort = cohort_of(range(15 * step, 15 * step + 30), 3000, mean=0.4 * step, sd=1 - 0.1 * step, seed=step)
        model = pretrain(cohort, backbone="irt", link_to=model).model
    assert model.scale.prior == Normal(500, 100)
    assert (model.scale.cohort.mean, model.scale.cohort.sd) == pytest.approx((580, 80), abs=7)
    difficulty = 500 - 100 * INTERCEPT[30:60] / SLOPE[30:60]
    assert np.median(np.abs(model.exercise_table().difficulty - difficulty)) < 10
    nobody = answered(range(100, 101), 1)
    assert diagnosed(model, nobody).share_right == pytest.approx(diagnosed(bank(30), nobody).share_right, abs=1e-5)


@pytest.mark.parametrize("backbone", ["irt", "irt-3pl", "mirt-concept", "ncdm"])
def test_old_exercises_stay_fixed_even_those_that_the_log_lacks(backbone):
    old = first(backbone)
    made = pretrain(STRONGER, link_to=old, fix_old_exercises=True)
    table, old_table = made.model.exercise_table(), old.exercise_table()
    assert made.model.exercise_ids == names(range(52))
    for column in ("slope", "intercept", "guessing"):
        assert getattr(table, column)[:40] == pytest.approx(getattr(old_table, column), abs=1e-4)
    assert not table.thin.any()
    assert np.corrcoef(table.intercept[40:], INTERCEPT[40:52])[0, 1] > 0.95
    probe = answered(OLD, 100, seed=8)
    before, after = diagnosed(old, probe), diagnosed(fair_version(made.model, STRONGER), probe)
    assert after.ability == pytest.approx(before.ability, abs=1e-4)
    assert after.share_right[:, 0] == pytest.approx(before.share_right[:, 0], abs=1e-5)
    assert made.held_out.auc == pytest.approx(second(backbone).held_out.auc, abs=0.01)


def test_fixing_needs_an_earlier_version_and_its_backbone():
    with pytest.raises(UnsuitableDataError, match="no earlier version"):
        pretrain(STRONGER, fix_old_exercises=True)
    with pytest.raises(UnsuitableDataError, match="which is `irt`"):
        pretrain(STRONGER, backbone="mirt", link_to=first("irt"), fix_old_exercises=True)


@pytest.mark.parametrize("backbone", ["irt", "concept"])
def test_a_linked_fair_version_keeps_the_plain_fields_and_a_right_answer_lowers_nothing(backbone):
    base = second(backbone).model
    fair = fair_version(base, STRONGER)
    found, plain = diagnosed(fair, PROBE), diagnosed(base, PROBE)
    assert np.array_equal(found.ability, plain.ability)
    assert np.array_equal(found.share_right, plain.share_right)
    assert found.fair_share_right[:, 0].std() < found.share_right[:, 0].std()
    last = np.arange(len(PROBE.attempts)) % 15 == 14
    shorter = diagnosed(fair, replace(PROBE, attempts=PROBE.attempts.take(~last)))
    sign = np.where(PROBE.attempts.correct[last], 1, -1)
    for field in ("share_right", "fair_share_right"):
        assert (sign * (getattr(found, field) - getattr(shorter, field))[:, 0] > 0).all()


def test_a_comparison_judges_both_twins_on_responses_that_both_left_out():
    old, new = first("irt"), pretrain(STRONGER, backbone="irt", seed=5, link_to=first("irt")).model
    found, attempts = compare(old, new, STRONGER), STRONGER.attempts()
    judged = attempts.exercise < 28
    for seed in (0, 5):
        judged &= held_out(STRONGER.responses, STRONGER.learner_ids, names(NEW), share=0.2, seed=seed).numpy()
    twin, test = ResponseScorer(replace(new, backbone=new.validation)), attempts.take(judged)
    chance = twin.predict(twin.evidence(attempts.take(~judged), 1500), test.learner, test.exercise).probability
    assert found.first.held_out.count == found.second.held_out.count == judged.sum()
    assert found.second.held_out.auc == pytest.approx(roc_auc_score(test.correct, chance), abs=1e-5)
    assert found.first.held_out.log_loss + found.log_loss_change == pytest.approx(log_loss(test.correct, chance), 1e-5)
    assert abs(found.ability.mean) < 0.1 < 0.9 < found.ability.rank_correlation
    assert json.loads(json.dumps(asdict(found), allow_nan=False))["common_exercises"] == 28


def test_a_comparison_shows_what_an_unlinked_version_does_to_scores():
    found = compare(bank(40), pretrain(STRONGER, backbone="irt").model, STRONGER)
    assert found.ability.mean == pytest.approx(-0.45, abs=0.1)
    assert "may have seen them" in found.basis
    assert compare(bank(40), bank(40), STRONGER).proficiency.largest == 0
    with pytest.raises(UnsuitableDataError, match="a comparison needs"):
        compare(bank(10), first("irt"), STRONGER)

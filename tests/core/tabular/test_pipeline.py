import json
from dataclasses import asdict, fields, replace

import numpy as np
import pytest
import torch
from sklearn.metrics import recall_score, roc_auc_score

from app.core.errors import UnsuitableDataError
from app.core.tabular.backbones.registry import BACKBONES
from app.core.tabular.data.holdout import split
from app.core.tabular.data.table import Categorical, FeatureTable, Numeric, Records
from app.core.tabular.fairness.groups import Group, membership
from app.core.tabular.fairness.interactions import Parts
from app.core.tabular.pipeline import fair_train, fair_train_with_attribute, infer_groups, pretrain
from app.core.tabular.scoring import RecordScorer
from tests.support.records import boosted_auc
from tests.support.simulated_records import simulate
from tests.support.training import brief_training


def predict(trained, records):
    return RecordScorer(trained.model).predict(records.table)


def deciding(served):
    return served.probability if served.fair_probability is None else served.fair_probability


def rate_gaps(label, predicted, member):
    """The gaps in the true and in the false positive rate."""
    inside, outside = (recall_score(label[rows], predicted[rows], average=None) for rows in (member, ~member))
    return inside[1] - outside[1], outside[0] - inside[0]


def odds_gap(trained, truth):
    return np.abs(rate_gaps(truth.records.label, predict(trained, truth.records).predicted, truth.hidden)).sum()


def held_out(trained, records):
    return records.take(split(records, trained.model.held_out_share, trained.model.seed)[1])


def pipeline(records, progress=lambda done: None, **settings):
    model = pretrain(records, progress=progress, **settings).model
    return fair_train(model, records, infer_groups(model, records, progress=progress).groups, progress=progress)


def test_the_base_model_beats_boosted_trees_on_smooth_data(base, past, future):
    ours = roc_auc_score(future.records.label, predict(base, future.records).probability)
    assert ours > boosted_auc(past.records, future.records)


def test_auto_drops_a_loser_early_and_says_why(base):
    mlp, autoint = base.selection.candidates
    assert (base.model.backbone, mlp.outcome, autoint.outcome) == ("mlp", "chosen", "dropped_early")
    assert mlp.log_losses[-1] == pytest.approx(base.held_out.log_loss, abs=0.002)
    assert f"{mlp.log_losses[-1]:.4f}" in base.selection.reason


@brief_training()
def test_auto_takes_a_later_backbone_that_is_better(monkeypatch):
    class Blind(BACKBONES["mlp"]):
        def forward(self, vectors):
            return super().forward(vectors * 0)

    monkeypatch.setitem(BACKBONES, "mlp", Blind)
    assert pretrain(simulate(600).records).model.backbone == "autoint"


def test_fairint_works_on_autoint(base, future):
    fair = pipeline(simulate(1500).records, backbone="autoint")
    assert fair.model.backbone == "autoint"
    assert fair.held_out.l_fair < 0.7 * fair.base_held_out.l_fair
    assert odds_gap(fair, future) < odds_gap(base, future)


def test_one_value_unlike_its_neighbours_is_learnt():
    random = np.random.default_rng(0)
    sums = random.integers(60, size=4000).astype(float)
    records = Records(
        FeatureTable({"sum": Numeric(sums)}), random.random(4000) < np.where(sums == 31, 0.95, 0.1), np.arange(4000)
    )
    below, spike, above = (
        RecordScorer(pretrain(records).model).predict(FeatureTable({"sum": Numeric(np.r_[30.0, 31, 32])})).probability
    )
    assert spike > 2 * max(below, above)


def test_held_out_figures_are_those_of_what_is_served(version, past):
    test = held_out(version, past.records)
    served = predict(version, test)
    assert version.held_out.count == len(test)
    assert version.held_out.auc == pytest.approx(roc_auc_score(test.label, deciding(served)), abs=1e-5)
    assert version.held_out.accuracy == pytest.approx((served.predicted == test.label).mean())


def test_held_out_records_reach_no_encoder(base, past):
    rows = split(past.records, base.model.held_out_share, 0)[1]
    codes = past.records.table.columns["course"].codes.copy()
    codes[rows] = 4
    table = FeatureTable({"course": Categorical(codes, ["a", "b", "c", "d", "held out"])})
    model = pretrain(replace(past.records, table=table), backbone="mlp").model
    assert sorted(model.encoder.fields[0].levels) == ["a", "b", "c", "d"]


def test_groups_are_ranked_by_l_fair(base, grouping, past):
    train = past.records.take(split(past.records, base.model.held_out_share, 0)[0])
    chance, expected = predict(base, train).probability, []
    for member in membership(grouping.groups, train.table).T:
        means = [[chance[side & (train.label == label)].mean() for label in (0, 1)] for side in (member, ~member)]
        expected.append(np.var(means, axis=0).sum())
    assert [gaps.l_fair for gaps in grouping.gaps] == pytest.approx(sorted(expected, reverse=True), abs=1e-6)
    assert grouping.sizes == membership(grouping.groups, past.records.table).sum(0).tolist()
    assert infer_groups(base.model, past.records, k=3).groups == grouping.groups[:3]
    assert [Group(**stored) for stored in json.loads(json.dumps(asdict(grouping)))["groups"]] == grouping.groups


def test_the_hidden_gap_narrows_within_the_budget_at_the_base_rate(base, fair, penalty, future):
    before = predict(base, future.records)
    for trained in (fair, penalty):
        after = predict(trained, future.records)
        # A gap on these records has a standard error of about 0.01.
        assert odds_gap(trained, future) < odds_gap(base, future) - 0.1
        assert trained.held_out.auc >= 0.975 * base.held_out.auc
        aucs = [roc_auc_score(future.records.label, deciding(served)) for served in (before, after)]
        assert aucs[1] >= 0.975 * aucs[0]
        assert after.predicted.mean() == pytest.approx(before.predicted.mean(), abs=0.01)


def test_damping_a_dominant_column_does_not_hand_the_decisions_to_proxies():
    past, future = (simulate(count, disadvantage=0.75, merit=1.6, seed=count) for count in (6000, 30_000))
    base = pretrain(past.records, backbone="mlp")
    fair = fair_train(base.model, past.records, infer_groups(base.model, past.records).groups)
    assert fair.choice.alpha >= 16
    assert odds_gap(fair, future) < odds_gap(base, future) + 0.015


def test_nor_to_a_lone_proxy():
    def cohort(count):
        truth = simulate(count, disadvantage=0.75, merit=1.6, seed=count)
        columns = {name: column for name, column in truth.records.table.columns.items() if name != "commute"}
        return replace(truth, records=replace(truth.records, table=FeatureTable(columns)))

    past, future = cohort(15_000), cohort(100_000)
    base = pretrain(past.records, backbone="mlp")
    fair = fair_train(base.model, past.records, infer_groups(base.model, past.records).groups)
    assert fair.choice.alpha >= 16
    assert odds_gap(fair, future) < odds_gap(base, future) + 0.01


def test_a_tight_budget_binds_and_its_alpha_gives_the_same_version(base, past, grouping):
    def train(**settings):
        return fair_train(base.model, past.records, grouping.groups, method="penalty", **settings)

    tight = train(max_relative_auc_loss=0.002)
    assert (tight.choice.rule, tight.judged_on) == ("budget", "held_out")
    assert 0.998 * base.held_out.auc <= tight.held_out.auc < base.held_out.auc
    assert train(alpha=tight.choice.alpha).model.to_bytes() == tight.model.to_bytes()
    np.testing.assert_allclose(
        predict(train(alpha=0), past.records).fair_probability, predict(base, past.records).probability, atol=1e-6
    )


def test_probability_is_the_base_versions_and_so_is_calibrated_within_groups(version, base, future):
    served, label = predict(version, future.records), future.records.label
    np.testing.assert_array_equal(served.probability, predict(base, future.records).probability)
    assert (served.predicted == (deciding(served) >= version.model.threshold)).all()
    deciles = np.array_split(served.probability.argsort(), 10)
    assert np.mean([abs(served.probability[rows].mean() - label[rows].mean()) for rows in deciles]) < 0.02
    for rows in membership([version.drivers.widest_before[0].group], future.records.table).T:
        assert served.probability[rows].mean() == pytest.approx(label[rows].mean(), abs=0.02)


@pytest.mark.parametrize("part", [field.name for field in fields(Parts)])
@brief_training()
def test_each_part_can_be_switched_off(part, base, few, grouping, device):
    parts = Parts(**{part: False})
    whole, without = (
        fair_train(base.model, few, grouping.groups, parts=one, alpha=16, device=device) for one in (Parts(), parts)
    )
    change = predict(without, few).fair_probability - predict(whole, few).fair_probability
    assert np.abs(change).max() > 1e-3
    assert bool(without.drivers.proxies) == parts.detection
    assert bool(without.choice.alpha) == parts.prediction_constraint


def test_attention_finds_the_proxies(fair, penalty):
    ties = {proxies.name: [tie.column for tie in proxies.ties] for proxies in fair.drivers.proxies}
    assert {tuple(tied) for name, tied in ties.items() if "commute" in name} == {("district",)}
    assert not any("locker" in tied for tied in ties.values())
    assert penalty.drivers.proxies == []


def test_drivers_agree_with_scikit_learn(base, fair, past):
    test, driver = held_out(fair, past.records), fair.drivers.widest_before[0]
    member = membership([driver.group], test.table)[:, 0]
    for trained, gaps in ((base, driver.before), (fair, driver.after)):
        expected = rate_gaps(test.label, predict(trained, test).predicted, member)
        assert (gaps.true_positive_rate_gap, gaps.false_positive_rate_gap) == pytest.approx(expected)
    assert base.drivers.widest_before[0] == replace(driver, after=None)
    assert fair.drivers.widest_after[0].after.l_fair < driver.before.l_fair
    assert json.loads(json.dumps(asdict(fair.drivers), allow_nan=False))["widest_before"][0]["name"] == driver.name


def test_the_true_attribute_narrows_its_gap_and_is_declared(base, fair, published, future):
    assert odds_gap(published, future) < 0.75 * odds_gap(base, future)
    assert [trained.model.trained_with_attributes for trained in (base, fair, published)] == [False, False, True]


@brief_training()
def test_an_attribute_may_have_three_levels_and_gaps_but_not_one_level():
    records = simulate(400).records
    model = pretrain(records, backbone="mlp").model
    assert len(fair_train_with_attribute(model, records, np.arange(400) % 4 - 1).drivers.proxies) == 3
    with pytest.raises(UnsuitableDataError, match="two values"):
        fair_train_with_attribute(model, records, np.arange(400) % 2 - 1)


@brief_training()
def test_one_seed_gives_one_version_in_any_order_of_rows_and_columns():
    records, state = simulate(300).records, torch.get_rng_state()
    shuffled = records.take(np.random.default_rng(0).permutation(300))
    shuffled = replace(shuffled, table=FeatureTable(dict(reversed(shuffled.table.columns.items()))))
    first = pipeline(records)
    assert first.model.to_bytes() == pipeline(shuffled).model.to_bytes() != pipeline(records, seed=1).model.to_bytes()
    assert first.judged_on == "all_records"
    assert torch.equal(state, torch.get_rng_state())


@brief_training()
def test_later_steps_survive_erasures(base, past, grouping):
    fewer = past.records.take(np.arange(len(past.records)) % 7 > 0)
    fair = fair_train(base.model, fewer, grouping.groups, method="penalty", alpha=4)
    assert fair.held_out.count == np.isin(held_out(base, past.records).key, fewer.key).sum()


@brief_training()
def test_the_smallest_table_of_one_column_trains():
    label = np.arange(100) % 4 == 0
    fair = pipeline(
        Records(FeatureTable({"x": Categorical.of(["a" if yes else "b" for yes in label])}), label, np.arange(100))
    )
    served = RecordScorer(fair.model).predict(FeatureTable({"x": Categorical.of(["a", "b"])}))
    assert served.predicted.tolist() == [True, False]


@pytest.mark.parametrize(
    ("count", "positives", "remedy"),
    [(0, 0, "at least 100"), (99, 50, "at least 100"), (200, 0, "positive in 0 of"), (200, 195, "negative in 5 of")],
)
def test_too_little_is_refused_with_the_remedy(count, positives, remedy):
    with pytest.raises(UnsuitableDataError, match=remedy):
        pretrain(replace(simulate(count).records, label=np.arange(count) < positives))


@brief_training()
def test_a_table_without_groups_has_a_base_model_only():
    rows = np.arange(600)
    records = Records(FeatureTable({"x": Categorical.of([str(row % 20) for row in rows])}), rows % 2 == 0, rows)
    model = pretrain(records, backbone="mlp").model
    with pytest.raises(UnsuitableDataError, match="no pseudo-groups"):
        infer_groups(model, records)
    with pytest.raises(UnsuitableDataError, match="not this model's"):
        fair_train(model, records, [Group("other")])


@brief_training()
def test_progress_rises_often_and_cancels(base, few, grouping):
    steps = (
        lambda progress: pretrain(few, progress=progress),
        lambda progress: infer_groups(base.model, few, progress=progress),
        lambda progress: fair_train(base.model, few, grouping.groups, progress=progress),
    )

    def cancel(done):
        if done > 0.3:
            raise InterruptedError

    for step in steps:
        seen = []
        step(seen.append)
        assert len(seen) > 10
        assert seen[0] >= 0
        assert seen[-1] <= 1
        assert np.diff(seen).min() >= -1e-9
        with pytest.raises(InterruptedError):
            step(cancel)

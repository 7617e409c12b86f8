import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.core.errors import UnsuitableDataError
from app.core.tabular.data.encoding import FIRST, LEAST_COUNT, MISSING, MOST_BINS, OTHER, Encoder, Field, bin_edges
from app.core.tabular.data.holdout import held_out_share, split
from app.core.tabular.data.table import Categorical, FeatureTable, Numeric, Records
from app.core.tabular.fairness.groups import Group, candidates, guards, membership
from tests.support.simulated_records import simulate

columns = st.lists(st.tuples(st.floats() | st.integers(0, 30).map(float), st.integers(1, 25)), max_size=40).map(
    lambda pairs: np.array([value for value, count in pairs for _ in range(count)], np.float64)
)
quick = settings(max_examples=60, deadline=None, derandomize=True, database=None)


@quick
@given(columns)
def test_no_edge_is_a_value_and_no_bin_is_small(values):
    edges, finite = bin_edges(values), values[np.isfinite(values)]
    assert list(edges) == sorted(set(edges))
    assert not np.isin(edges, values).any()
    assert not edges or np.bincount(np.digitize(finite, edges), minlength=len(edges) + 1).min() >= LEAST_COUNT


@quick
@given(columns.filter(len))
def test_numeric_groups_are_disjoint_and_neither_tiny_nor_huge(values):
    column = Numeric(values)
    matrix = membership(candidates(Field.fit("x", column), column), FeatureTable({"x": column}))
    assert (matrix.sum(1) <= 1).all()
    assert (np.abs(matrix.mean(0) - 0.5) <= 0.4 + 1e-9).all()


def test_a_spike_takes_one_bin_and_leaves_the_rest():
    values = np.r_[np.zeros(90_000), np.random.default_rng(0).normal(size=10_000)]
    counts = np.bincount(np.digitize(values, bin_edges(values)))
    assert counts.max() == 90_000
    assert 0.9 * MOST_BINS <= len(counts) <= 1.1 * MOST_BINS


def test_rare_levels_are_not_named():
    field = Field.fit("town", Categorical.of(["a"] * 10 + ["b"] * 11 + ["rare"] * 9 + [None]))
    assert field.levels == ("b", "a")
    assert field.tokens(Categorical.of(["a", "new", None, "rare"])).tolist() == [FIRST + 1, OTHER, MISSING, OTHER]


def test_columns_that_cannot_teach_are_left_out():
    useless = {
        "id": Categorical.of([str(n) for n in range(40)]),
        "constant": Numeric(np.ones(40)),
        "empty": Categorical.of([None] * 40),
    }
    assert Encoder.fit(FeatureTable({**useless, "x": Numeric(np.arange(40.0))})).names == ["x"]
    with pytest.raises(UnsuitableDataError, match="Add columns or records"):
        Encoder.fit(FeatureTable(useless))


def test_groups_read_as_their_definitions():
    table = FeatureTable({"x": Numeric(np.array([1, 2, 3, np.nan])), "c": Categorical.of(["a", "", None, "a"])})
    expected = {
        "x < 2": (Group("x", high=2.0), [1, 0, 0, 0]),
        "0 <= x < 2.5": (Group("x", low=0.0, high=2.5), [1, 1, 0, 0]),
        "x >= 2": (Group("x", low=2.0), [0, 1, 1, 0]),
        "x is missing": (Group("x"), [0, 0, 0, 1]),
        "c = a": (Group("c", "a"), [1, 0, 0, 1]),
        "c = ": (Group("c", ""), [0, 1, 0, 0]),
        "c is missing": (Group("c"), [0, 0, 1, 0]),
    }
    for name, (group, members) in expected.items():
        assert (group.name, membership([group], table)[:, 0].tolist()) == (name, members)
    for foreign in (Group("absent"), Group("x", "a"), Group("c", low=1.0)):
        with pytest.raises(UnsuitableDataError, match="Infer the groups again"):
            membership([foreign], table)


def test_guards_are_the_small_levels_of_the_groups_columns():
    column = Categorical.of(["big"] * 500 + ["large"] * 435 + ["small"] * 50 + ["tiny"] * 15)
    table = FeatureTable({"a": column, "b": column})
    assert guards([Group("a", "big")], Encoder.fit(table), table) == [Group("a", "small")]


@quick
@given(st.integers(0, 2**32), st.integers(-(2**40), 2**70))
def test_a_record_stays_on_its_side_whatever_is_erased_or_reordered(shuffle, seed):
    records = simulate(400).records
    fewer = records.take(np.random.default_rng(shuffle).permutation(400)[:300])
    before, after = (set(some.key[split(some, 0.2, seed)[1]]) for some in (records, fewer))
    assert after == before & set(fewer.key)


def test_the_split_has_its_share_and_differs_by_seed():
    records = simulate(50_000).records
    first, second = (set(split(records, 0.1, seed)[1]) for seed in (0, 1))
    assert len(first) == pytest.approx(5000, abs=250)
    assert len(first & second) == pytest.approx(500, abs=90)
    assert [held_out_share(n) for n in (1000, 40_000, 200_000, 2_000_000)] == [0.2, 0.125, 0.1, 0.05]


def test_lengths_must_agree():
    with pytest.raises(ValueError, match="one length"):
        FeatureTable({"a": Numeric(np.zeros(2)), "b": Numeric(np.zeros(3))})
    with pytest.raises(ValueError, match="one label and one key"):
        Records(FeatureTable({"a": Numeric(np.zeros(2))}), np.zeros(3, bool), np.arange(3))

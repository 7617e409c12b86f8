import numpy as np
import pytest
from torch import Generator

from app.core.tabular.backbones.embedding import SmoothEmbedding
from app.core.tabular.backbones.network import Network
from app.core.tabular.data.encoding import Encoder
from app.core.tabular.data.holdout import split
from app.core.tabular.data.table import Categorical, FeatureTable, Records
from app.core.tabular.model import RecordModel
from app.core.tabular.new_categories import Rarity, novel_count

SIZE = 3000


def towns(seed, rare=0.25, tail=150, arrived=()):
    random = np.random.default_rng(seed)
    number = np.where(random.random(SIZE) < rare, random.integers(3, tail, SIZE), random.integers(3, size=SIZE))
    return FeatureTable({"town": Categorical.of([*arrived, *(f"t{one}" for one in number[len(arrived) :])])})


def novel_share(past, new, *, counted=True):
    """The network has no part in this, so it is not trained."""
    records = Records(past, np.arange(SIZE) % 2 == 0, np.arange(SIZE))
    encoder = Encoder.fit(past.take(split(records, 0.2, 0)[0]))
    model = RecordModel(encoder, Network(SmoothEmbedding(encoder, Generator()), "mlp", 1, Generator()), 0, 0.2)
    return novel_count(model, new, Rarity.of(model, [records] * counted), SIZE) / SIZE


@pytest.mark.parametrize("counted", [True, False])
@pytest.mark.parametrize(("rare", "tail"), [(0.25, 150), (0.9, 250), (0.6, 10**9)])
def test_rare_categories_are_not_new(rare, tail, counted):
    past = towns(0, rare, tail)
    assert max(novel_share(past, towns(seed, rare, tail), counted=counted) for seed in range(5)) < 0.02


@pytest.mark.parametrize("arrived", [["new"] * 600, ["t77"] * 600, [f"new{n}" for n in range(600)]], ids=lambda a: a[1])
@pytest.mark.parametrize("rare", [0, 0.25])
def test_categories_that_arrive_or_grow_are_counted(rare, arrived):
    assert 0.16 < novel_share(towns(0, rare), towns(1, rare, arrived=arrived)) < 0.27


@pytest.mark.parametrize("counted", [True, False])
def test_a_common_category_that_takes_the_place_of_the_rare_ones_is_new(counted):
    assert novel_share(towns(0), towns(1, rare=0, arrived=["new"] * 600), counted=counted) == 0.2

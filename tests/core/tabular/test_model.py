from dataclasses import fields

import numpy as np
import pytest
import safetensors.torch
import torch

from app.core import bundles
from app.core.devices import CPU
from app.core.errors import UnsuitableDataError
from app.core.tabular.data.table import Categorical, FeatureTable, Numeric
from app.core.tabular.model import RecordModel, digest
from app.core.tabular.scoring import RecordPredictions, RecordScorer


def test_a_bundle_serves_what_its_model_did(version, past):
    data = version.model.to_bytes()
    loaded = RecordModel.from_bytes(data)
    before, after = (RecordScorer(model).predict(past.records.table) for model in (version.model, loaded))
    for field in fields(RecordPredictions):
        np.testing.assert_equal(getattr(after, field.name), getattr(before, field.name))
    assert loaded.to_bytes() == data
    assert bundles.unpack(data, CPU)[0]["kind"] == "records"


def test_a_record_scores_the_same_alone_and_none_is_allowed(version, few):
    scorer, table = RecordScorer(version.model), few.table
    assert scorer.predict(table.take(slice(7, 8))).probability == pytest.approx(
        scorer.predict(table).probability[7:8], abs=1e-5
    )
    assert scorer.predict(table.take(slice(0))).predicted.shape == (0,)


def test_unseen_missing_and_extreme_values_are_served(version, past):
    odd = {
        "district": Categorical.of(["north", "atlantis", None, "atlantis"]),
        "course": Categorical.of(["arts", "arts", None, "alchemy"]),
        "grade": Numeric(np.array([np.inf, -1e308, np.nan, 60])),
        "extra": Numeric(np.zeros(4)),
    }
    served = RecordScorer(version.model).predict(FeatureTable({**past.records.table.take(slice(4)).columns, **odd}))
    assert served.unseen == {1: ["district"], 3: ["course", "district"]}
    assert ((served.probability > 0) & (served.probability < 1)).all()
    assert served.probability[0] > served.probability[1]


def test_an_unseen_category_scores_between_the_known_ones(base, past):
    one = past.records.table.take(np.zeros(5, np.intp)).columns
    district = Categorical.of(["atlantis", "north", "east", "south", "west"])
    unseen, *known = RecordScorer(base.model).predict(FeatureTable({**one, "district": district})).probability
    assert min(known) < unseen < max(known)


def test_an_absent_or_mistyped_column_is_named(base, past):
    columns = dict(past.records.table.take(slice(1)).columns)
    with pytest.raises(UnsuitableDataError, match="'grade' was numeric"):
        RecordScorer(base.model).predict(FeatureTable({**columns, "grade": Categorical.of(["high"])}))
    del columns["grade"]
    with pytest.raises(UnsuitableDataError, match="'grade' is absent"):
        RecordScorer(base.model).predict(FeatureTable(columns))


def test_cut_flipped_and_foreign_bytes_are_refused(fair):
    data, random = fair.model.to_bytes(), np.random.default_rng(0)
    damaged = [b"", b"PK\x03\x04" * 9, data[:-1], data[:100], safetensors.torch.save({"w": torch.ones(2)})]
    damaged.append(bundles.pack({"backbone": "irt"}, {}))
    for position in random.integers(len(data), size=60):
        damaged.append(data[:position] + bytes([data[position] ^ 0x10]) + data[position + 1 :])
    for bad in damaged:
        with pytest.raises(ValueError, match="not a usable bundle"):
            RecordModel.from_bytes(bad)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda header, sections: sections["network"]["output.bias"].fill_(torch.nan), "not finite"),
        (lambda header, sections: sections["fair"].update(weight=torch.zeros(3)), "shapes"),
        (lambda header, sections: sections["network"].update({"output.bias": torch.zeros(1).long()}), "shapes"),
        (lambda header, sections: sections.pop("fair"), "sections"),
        (lambda header, sections: header["fields"].pop(), "column|shapes"),
        (lambda header, sections: header["fields"][0]["edges"].reverse(), "encoder"),
        (lambda header, sections: header["fair"]["columns"].append(99), "names a column"),
        (lambda header, sections: header.update(threshold=2), "out of range"),
        (lambda header, sections: header.update(backbone="forest"), "another program"),
    ],
)
def test_a_bundle_that_is_wrong_under_a_right_checksum_is_refused(fair, change, cause):
    header, sections = bundles.unpack(fair.model.to_bytes(), CPU)
    change(header, sections)
    with pytest.raises(ValueError, match=cause):
        RecordModel.from_bytes(bundles.pack({**header, "digest": digest(header, sections)}, sections))


def test_only_a_fair_version_needs_the_second_format(version):
    assert bundles.unpack(version.model.to_bytes(), CPU)[0]["format"] == (2 if version.model.fair else 1)


def test_a_newer_format_is_told_apart_from_damage(base):
    header, sections = bundles.unpack(base.model.to_bytes(), CPU)
    with pytest.raises(bundles.NewerFormatError):
        RecordModel.from_bytes(bundles.pack({**header, "format": bundles.FORMAT + 1}, sections))

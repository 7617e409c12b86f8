import json
from dataclasses import replace
from decimal import Decimal

import pytest

from app.cli.client.uploads import as_parquet
from app.problems import UnreadableFileError
from app.tables.formats.json_rows import REQUEST_DECODER, from_objects
from app.tables.readers.records import features_wanted, read_features
from tests.support.files import parquet, queries, read, records, workbook

MIXED = [[1.001, 0], ["0,5", 1], [0.25, 1]]


@pytest.mark.parametrize("decimal", [None, "comma"])
@pytest.mark.parametrize(
    "data",
    [
        json.dumps([{"x": x, "label": label} for x, label in MIXED]),
        workbook(records=[["x", "label"], *MIXED]),
        parquet(x=[1.001, 0.5, 0.25], label=[0, 1, 1]),
        parquet(x=[Decimal("1.001"), Decimal("0.5"), Decimal("0.25")], label=[0, 1, 1]),
    ],
    ids=["json", "xlsx", "parquet", "parquet decimals"],
)
def test_a_typed_number_is_that_number_also_after_the_upload_command(data, decimal):
    found = records(data, decimal=decimal)
    for one in (found, records(as_parquet(found.used), decimal=decimal), records(data, found.layout)):
        assert one.features["x"].to_pylist() == [1.001, 0.5, 0.25]


def test_typed_numbers_as_scores_ids_and_names():
    found = read(workbook(marks=[["id", 1.1, 1.2], [2.5, 1.001, "2,5"]]), layout="wide", pass_mark=2)
    assert (found.learner_ids, found.exercise_ids, found.score.tolist()) == (["2.5"], ["1.1", "1.2"], [1.001, 2.5])
    assert read('{"user": 1.50, "item": 2, "score": 1, "skill": [1.5]}').q_pairs == [("2", "1.5")]


def inline(*cells):
    rows = REQUEST_DECODER.decode(json.dumps([{"x": cell} for cell in cells]))
    table = replace(from_objects(rows, features_wanted(["x"])), independent_rows=True)
    return read_features(table, {"x": "numeric"})["x"].to_pylist()


def test_an_inline_record_reads_the_same_beside_any_other():
    cells = [1.001, "1.001", "0,5", "1,234.5", "1.234,5", 7, None]
    assert inline(*cells) == [inline(cell)[0] for cell in cells] == [1.001, 1.001, 0.5, 1234.5, 1234.5, 7, None]
    for beside in ([], ["0,5"], ["0.5"], [0.5]):
        with pytest.raises(UnreadableFileError, match=r"Object 1: .* decimals or thousands"):
            inline("1,234", *beside)


def test_a_point_beside_decimal_commas_is_asked_about_in_a_file_to_predict_for():
    types = {"income": "numeric", "rate": "numeric"}
    table = queries("income;rate\n1.250;3,5\n", {"features": types, "id": None, "label": "y"})
    with pytest.raises(UnreadableFileError, match="Line 2: column `income` has a point"):
        read_features(table, types)

import io
import zipfile

import pytest

from app.problems import UnreadableFileError
from app.tables.readers.q_matrix import QMatrixFile, QMatrixOptions
from tests.support.files import read, records, rows_of, workbook

HEADER = ["user", "item", "score"]


def edited(data, *changes):
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(file := io.BytesIO(), "w") as new:
        for name in old.namelist():
            text = old.read(name).decode().replace("<v></v>", "<v />")
            for before, after in changes:
                text = text.replace(before, after)
            new.writestr(name, text)
    return file.getvalue()


@pytest.mark.parametrize(
    ("rows", "options", "place"),
    [
        ([HEADER, ["a", "e", 1], ["b", "e", "=1*1"]], {}, "Line 3: column `score`"),
        ([HEADER, ["=A1", "=B1", "=C1"]], {}, "Line 2: column `user`"),
        ([["=X1", "=Y1", "=Z1"]] * 2, {}, "The sheet"),
        ([["id", "q1", "q2"], ["a", 1, "=1"], ["b", 0, "=0"]], {"layout": "wide"}, "Line 2: column `q2`"),
        ([["id", "q1", "=Z1"], ["a", 1, 1]], {"layout": "wide"}, "The header"),
    ],
)
@pytest.mark.parametrize("saved", ["<v />", "<v>0</v>"], ids=["nothing", "a stand-in"])
def test_a_formula_with_no_saved_value_is_named(rows, options, place, saved):
    with pytest.raises(UnreadableFileError, match=f"{place} has .*formulas? with no saved value"):
        read(edited(workbook(log=rows), ("<v />", saved)), **options)


def test_the_other_readers_name_it_too():
    with pytest.raises(UnreadableFileError, match="Line 3: column `x` has a formula"):
        records(workbook(rows=[["x", "label"], [1, 0], ["=A2", 1]]))
    data = workbook(rows=[["item", "a", "b", "c"], ["e", 1, 0, "=1"]])
    with pytest.raises(UnreadableFileError, match="Line 2: column `c` has a formula"):
        QMatrixFile.read(io.BytesIO(data), QMatrixOptions(), max_bytes=10**6)


def test_saved_values_are_read_and_unused_formulas_do_no_harm():
    data = workbook(log=[[*HEADER, "check"], ["a", "e", "=1", "=9"], ["b", "e", "=2"], ["c", "e", "=3"]])
    saved = [("<f>1</f><v />", "<f>1</f><v>1</v>"), ("<f>2</f><v />", "<f>2</f><v>0</v>"), ("><f>3", ' t="str"><f>3')]
    found = read(edited(data, *saved))
    assert (rows_of(found), found.unanswered) == ([("a", "e", True), ("b", "e", False)], 1)
    summed = workbook(log=[["id", "q1", "q2", "Total"], ["a", 1, 0, "=B2+C2"]])
    assert read(summed, layout="wide").correct.tolist() == [True, False]


def test_a_strict_workbook_is_named():
    strict = ("schemas.openxmlformats.org/spreadsheetml/2006", "purl.oclc.org/ooxml/spreadsheetml")
    with pytest.raises(UnreadableFileError, match="Strict Open XML"):
        read(edited(workbook(log=[HEADER, ["a", "e", 1]]), strict))

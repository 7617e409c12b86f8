import io

import pytest

from app.problems import UnreadableFileError
from app.tables.readers.records import RecordFile, RecordOptions
from tests.support.service import as_csv


def read(text, layout=None, **options):
    return RecordFile.read(io.BytesIO(text.encode()), RecordOptions(**options), layout, max_bytes=10**7)


def column(name, cells, **options):
    """Reads one column beside a plain feature and a label."""
    rows = ((f'"{cell}"', row % 3, row % 2) for row, cell in enumerate(cells))
    return read(as_csv(rows, f"{name},plain,label"), **options)


def test_keep_overrides_and_a_protected_label_needs_it():
    assert column("age", [20, 30, 40, 20]).ignored == {"age": "protected"}
    assert column("age", [20, 30, 40, 20], keep="Age").layout.features["age"] == "numeric"
    with pytest.raises(UnreadableFileError, match="protected"):
        read("x,male\n1,0\n2,1\n", label="male")


@pytest.mark.parametrize(
    ("name", "cells", "found"),
    [
        ("hours", [n * 7 % 50 for n in range(100)], "numeric"),
        ("income", [n * n + 0.5 for n in range(100)], "numeric"),
        ("hours", [*range(0, 90, 3), "?", "NA", ""], "numeric"),
        ("rooms", ["1", "2", "3+"] * 30, "categorical"),
        ("area", ["01", "02", "10"] * 30, "categorical"),
        ("trace_id", [1, 2, 3] * 30, "categorical"),
        ("diagnosis", [*range(250, 270)] * 5 + ["V57"], "categorical"),
        ("patient_nbr", [n * 7919 % 60 * 1000 for n in range(100)], "id-like"),
        ("name", [f"person {n}" for n in range(100)], "id-like"),
        ("row", range(100), "id-like"),
        ("weight", ["?", ""] * 5, "empty"),
    ],
)
def test_types_are_inferred(name, cells, found):
    file = column(name, cells)
    assert {**file.layout.features, **file.ignored}[name] == found


@pytest.mark.parametrize(
    "cells",
    [
        ["1234.5", "-0.25", ""],
        ["1234,5", "-0,25", "NA"],
        ["1,234.50", "-.25", "?"],
        ["1.234,50 €", "\N{MINUS SIGN}0,25 €", "-"],
        ["$1,234.50", "-$0.25", "null"],
        ["1 234.5", "-25%", "#N/A"],
        ["+1.2345E3", "-2.5e-1", "nan"],
    ],
)
def test_numbers_as_people_write_them(cells):
    assert column("x", cells).features["x"].to_pylist() == [1234.5, -0.25, None]


def test_a_comma_that_could_be_either_is_asked_about():
    with pytest.raises(UnreadableFileError, match=r"Line 3: .*`decimal=comma`"):
        column("x", ["7", "1,234"])
    assert [column("x", ["7", "1,234"], decimal=mark).features["x"][1].as_py() for mark in ("comma", "point")] == [
        1.234,
        1234,
    ]


def test_a_name_with_a_comma_is_quoted_in_a_list():
    assert read('"Name, full",x,label\na,1,0\nb,2,1\n', exclude='"Name, full"').ignored == {"Name, full": "excluded"}


def test_labels_and_categories_are_spelled_alike():
    file = read("flag,kind_id,label\nTRUE,1.0,1.0\ntrue,1,0\nFalse,2,1\nfalse,2,\n,,\n", positive="1.0")
    assert (file.label.tolist(), file.unlabelled) == ([True, False, True], 1)
    assert {name: array.to_pylist() for name, array in file.features.items()} == {
        "flag": ["true", "true", "false"],
        "kind_id": ["1", "1", "2"],
    }


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("x,y\n1,a\n2,a\n", {"label": "y", "positive": "a"}, "`y` has one class"),
        ("x,y\n1,a\n2,b\n3,c\n", {"label": "y"}, "`y` has 3 classes. .*`positive=`"),
        ("x,y\n1,a\n2,b\n", {"label": "y", "positive": "z"}, "never occurs in label `y`"),
        ("x,y\n1,a\n2,b\n", {}, "`label=NAME`"),
        ("x,X,label\n1,1,0\n2,2,1\n", {}, "More than one column is called `x`"),
        ("x,label\n1,0\n2,1\n", {"exclude": "z"}, "`exclude` names column `z`"),
        ("x,label\n1.5,0\n2,1\n#DIV/0!,1\n7,0\n", {}, "Line 4: column `x` is numeric"),
        ("Name,Sex,Result\nAnn,F,passed\nBo,M,failed\n", {"label": "passed"}, "no column `passed`"),
        ("income;rate;label\n1.250;3,5;0\n900;2,25;1\n", {}, "Line 2: column `income` has a point"),
        ("sex,label\nf,0\nm,1\n", {}, "No column is left"),
        (as_csv([(n * 2, n % 2) for n in range(30)] + [("ten", 0)], "x,label"), {}, "Line 32: column `x` is numeric"),
    ],
)
def test_a_bad_first_upload_names_the_column(text, options, message):
    with pytest.raises(UnreadableFileError, match=message):
        read(text, **options)


LAYOUT = read("x,town,age,y\n1,a,30,>50K\n2,b,40,<=50K\n", label="y", positive=">50K").layout


def test_an_append_needs_no_option_and_may_have_one_class():
    file = read("Y;Town;X;gender\n>50K;c;;f\n", LAYOUT)
    assert (file.layout, file.ignored, file.label.tolist()) == (LAYOUT, {"gender": "protected"}, [True])


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("x,y\n1,>50K\n", {}, "`town` is missing"),
        ("x,town,z,y\n1,a,1,>50K\n", {}, "has no column `z`"),
        ("x,town,y\none,a,>50K\n", {}, "Line 2: column `x` is numeric"),
        ("x,town,y\n1,a,>50K\n1,a,>50K.\n", {}, "Line 3: label `y` has a class"),
        ("x,town,y\n1,a,>50K\n", {"positive": "<=50K"}, "`positive` differs"),
        ("x,town,age,y\n1,a,3,>50K\n", {"keep": "age"}, "`keep` differs"),
    ],
)
def test_an_append_that_does_not_fit_names_the_column(text, options, message):
    with pytest.raises(UnreadableFileError, match=message):
        read(text, LAYOUT, **options)


@pytest.mark.parametrize("form", ["({})", "{}-", "(${})"])
def test_an_accountants_negative_numbers_are_not_taken_for_categories(form):
    text = "balance,label\n" + "".join(f"{n}.5,1\n{form.format(n + 0.25)},0\n" for n in range(30))
    with pytest.raises(UnreadableFileError, match=r"Line 3: column `balance` has a negative number"):
        read(text)
    assert read(text, categorical="balance").layout.features == {"balance": "categorical"}

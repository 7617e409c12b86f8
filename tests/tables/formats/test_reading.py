import io
import zipfile
from datetime import UTC, datetime

import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest

from app.problems import TooLargeError, UnreadableFileError
from app.tables.readers.records import RecordFile, RecordOptions
from tests.support.files import parquet, read, rows_of, workbook

NOON = datetime(2024, 3, 1, 12, tzinfo=UTC)
SHEET = [
    ["user_id", "item_id", "score", "timestamp"],
    [10040000010201, "007", True, NOON.replace(tzinfo=None)],
    [7.0, "é", 0],
]

ROWS = [("10040000010201", "007", True), ("7", "é", False)]


@pytest.mark.parametrize(
    "data",
    [
        workbook(log=SHEET),
        workbook(notes=[["About this file"]], empty=[], log=[["Term 1"], [], *SHEET, [], [None, None]]),
        parquet(user_id=[10040000010201, 7], item_id=["007", "é"], score=[True, False], timestamp=[NOON, None]),
        parquet(
            user_id=[10040000010201.0, 7.0, None],
            item_id=pa.array(["007", "é", None]).dictionary_encode(),
            score=[1.0, 0.0, float("nan")],
            timestamp=pa.array([NOON, None, None], pa.timestamp("ns", "+02:00")),
            __index_level_0__=[5, 6, 7],
        ),
    ],
    ids=["xlsx", "xlsx with notes", "parquet", "parquet from pandas"],
)
def test_workbooks_and_parquet_read_as_csv_does(data):
    found = read(data)
    assert (rows_of(found), found.time[0], found.ignored_columns) == (ROWS, NOON.timestamp() * 1e6, [])


def test_two_sheets_that_fit_are_asked_about():
    data = workbook(autumn=SHEET, spring=SHEET[:2])
    with pytest.raises(UnreadableFileError, match=r"`autumn`, `spring`. Name one with `sheet=`"):
        read(data)
    assert rows_of(read(data, sheet="Spring")) == ROWS[:1]


def test_a_fault_in_a_sheet_or_in_parquet_is_placed():
    with pytest.raises(UnreadableFileError, match="Line 6: column `score`"):
        read(workbook(log=[["Title"], [], *SHEET, [1, 2, "maybe"]]))
    with pytest.raises(UnreadableFileError, match="Row 2: column `score`"):
        read(parquet(user_id=[1, 2], item_id=[1, 2], score=[1, 3]))
    with pytest.raises(UnreadableFileError, match="damaged"):
        read(parquet(user_id=[1], item_id=[1], score=[1])[:-20])


def test_what_unpacks_past_the_limit_is_refused():
    with zipfile.ZipFile(archive := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("xl/worksheets/sheet1.xml", b" " * (10**7 + 1))
    many = pa.repeat(1, 2_000_000)
    book = openpyxl.Workbook()
    book.active.append(SHEET[0])
    book.active["XFD900000"] = "stray"
    book.save(sparse := io.BytesIO())
    for data in (archive.getvalue(), parquet(user_id=many, item_id=many, score=many), sparse.getvalue()):
        assert len(data) < 100_000
        with pytest.raises(TooLargeError):
            read(data)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (",".join(map(str, range(10_001))) + "\n1\n", "10,001 columns"),
        ('[{"learner_id": "' + "a" * 100_001 + '", "exercise_id": 1, "correct": 1}]', "100,000 characters"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=["columns", "cell", "nesting"],
)
def test_stated_limits(text, message):
    with pytest.raises(UnreadableFileError, match=message):
        read(text)


@pytest.mark.parametrize("top", ["", "|1x3 Cross validator\n", "hours, Town, y\n"])
def test_records_with_no_header_are_read_by_their_given_columns(top):
    def records(columns):
        file = io.BytesIO(f"{top}40, Oslo, >50K.\n25, ?, <=50K.\n\n".encode())
        return RecordFile.read(file, RecordOptions(columns=columns, label="y", positive=">50K."), None, max_bytes=999)

    found = records("hours,town,y")
    assert {name: array.to_pylist() for name, array in found.features.items()} == {
        "hours": [40, 25],
        "town": ["Oslo", None],
    }
    with pytest.raises(UnreadableFileError, match="the 4 cells that `columns` names"):
        records("hours,town,y,z")


@pytest.mark.parametrize("data", [b'[{"x": 1, "label": 1}]', parquet(x=[1], label=[1])], ids=["json", "parquet"])
def test_a_format_that_names_its_columns_refuses_other_names(data):
    with pytest.raises(UnreadableFileError, match="`columns` does not apply"):
        RecordFile.read(io.BytesIO(data), RecordOptions(columns="label,x"), None, max_bytes=9999)

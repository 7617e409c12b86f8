from datetime import UTC, date, datetime, timedelta

import pytest

from app.cli.client.uploads import as_parquet
from app.problems import UnreadableFileError
from tests.support.files import parquet, read, workbook

MIDNIGHT = datetime(2024, 3, 1, tzinfo=UTC)
DATES = ["2024-03-01", "01/03/2024", "1 March 2024", "Fri, 1 Mar 2024", "20240301", "45352", "45352.0"]
ZONELESS = ["2024-03-01 00:00", "2024-03-01 00", "01/03/2024 0:00", "1 March 2024 12am"]  # alone, each is a date
CLOCKS = [
    *("2024-03-01T00:00:00Z", "2024-03-01T00:00:00+00:00", *ZONELESS),
    *("202403010000", "20240301T000000", "1709251200", "1709251200000", "1709251200000000000"),
]


def log(*cells, **options):
    rows = "".join(f'a,e,1,"{cell}"\n' for cell in cells)
    return read(f"learner_id,exercise_id,correct,timestamp\n{rows}", **options)


@pytest.mark.parametrize("cell", DATES + CLOCKS)
def test_a_time_of_day_is_stated_and_a_date_is_not(cell):
    found = log(cell, day_first=True)
    assert (found.time.tolist(), found.stated.tolist()) == (
        [MIDNIGHT.timestamp() * 1e6],
        [cell in CLOCKS and cell not in ZONELESS],
    )


@pytest.mark.parametrize("dates", [DATES[:5], DATES[5:]])
def test_a_cell_reads_the_same_beside_others_and_after_the_upload_command(dates):
    found = log(*dates, *CLOCKS, "", day_first=True)
    for one in (found, read(as_parquet(found.used.values()), day_first=True)):
        assert set(one.time[:-1]) == {MIDNIGHT.timestamp() * 1e6}
        assert one.stated.tolist() == [False] * len(dates) + [True] * len(CLOCKS) + [False]


def test_typed_dates_have_no_time_of_day():
    header, cells = ["user", "item", "score", "timestamp"], [date(2024, 3, 1), MIDNIGHT.replace(tzinfo=None), 45352.5]
    assert read(workbook(log=[header, *(["a", "e", 1, cell] for cell in cells)])).stated.tolist() == [False, True, True]
    typed = (read(parquet(user=["a"], item=["e"], score=[1], timestamp=[cell])) for cell in cells)
    assert [found.stated[0] for found in typed] == [False, False, True]
    assert (log("").time, log("").stated) == (None, None)


def test_a_plain_order_is_kept_and_identifies_nothing():
    order = [-1, 0, 1, 2, 45_352, 20_240_301, 30_000_000]
    found = log(*order)
    assert (found.time.tolist(), found.stated.any()) == ([n * 10**6 for n in order], False)


@pytest.mark.parametrize("cell", ["2199-03-01T09:00:00Z", "9999-12-31", "17092512000", "59000", "1e300"])
def test_a_time_in_the_future_is_refused(cell):
    assert log((datetime.now(UTC) + timedelta(hours=23)).isoformat()).stated.all()
    with pytest.raises(UnreadableFileError, match="Line 3: column `timestamp` is more than a day in the future"):
        log("2024-03-01", cell)


@pytest.mark.parametrize(
    "cells",
    [
        ["0", "1709251200"],
        ["1970-01-01T00:00:00Z", "2024-03-01T09:00:00Z"],
        ["1899-12-30 09:00"],
        ["0001-01-01T00:00:00"],
        ["240301090000"],
        ["638448480000000000"],
    ],
)
def test_a_placeholder_or_a_count_from_another_epoch_is_refused(cells):
    with pytest.raises(UnreadableFileError, match="Line 2: column `timestamp` is decades too early"):
        log(*cells)


HEADER = "learner_id,exercise_id,correct"


def times(*cells, **options):
    found = read(f"{HEADER},timestamp\n" + "".join(f'a,e,1,"{cell}"\n' for cell in cells), **options).time
    return [datetime.fromtimestamp(value / 1e6, UTC).strftime("%Y-%m-%d %H:%M") for value in found]


@pytest.mark.parametrize(
    "cell",
    [
        "2024-03-15T14:30:00Z",
        "2024-03-15T16:30:00.123456789+02:00",
        "2024-03-15 14:30",
        "2024-03-15 14:30:00 UTC",
        "2024/03/15 17:30 UTC+3",
        "15.03.2024 14:30",
        "3/15/24 2:30 PM",
        "Fri, 15 Mar 2024 14:30:00 GMT",
        "March 15, 2024 at 2:30 pm",
        "20240315143000",
        "202403151430",
        "1710513000",
        "1710513000000",
        "1710513000000000000",
        "45366.6041667",
    ],
)
def test_the_usual_spellings_of_a_moment(cell):
    assert times(cell) == ["2024-03-15 14:30"]


def test_day_and_month_are_settled_for_the_whole_column_or_asked_about():
    assert times("01/02/2024", "13/02/2024") == ["2024-02-01 00:00", "2024-02-13 00:00"]
    assert times("01/02/2024", "02/13/2024") == ["2024-01-02 00:00", "2024-02-13 00:00"]
    assert times("01/02/2024", day_first=True) == ["2024-02-01 00:00"]
    with pytest.raises(UnreadableFileError, match=r"Line 3: .*day_first"):
        times("01/01/2024", "01/02/2024")


@pytest.mark.parametrize("cell", ["soon", "14:30", "March 2024", "2024-02-30", "2024-03-15 14:30 XYZ", "13/13/2024"])
def test_what_is_not_a_moment_is_refused_unless_the_column_is_left_out(cell):
    with pytest.raises(UnreadableFileError, match="Line 3: column `timestamp` is not a date"):
        times("2024-01-01", cell)
    assert read(f"{HEADER},timestamp\na,e,1,{cell}\n", time="").ignored_columns == ["timestamp"]


@pytest.mark.parametrize("cell", ["15.03.2024 14:30:05,25", "3/15/2024 2:30:05.250 PM", "20240315T163005.25+0200"])
def test_parts_of_a_second_are_kept(cell):
    found = read(f'{HEADER},timestamp\na,e,1,"{cell}"\n').time
    assert found.tolist() == [datetime(2024, 3, 15, 14, 30, 5, 250_000, UTC).timestamp() * 1e6]


@pytest.mark.parametrize("clock", ["25:30", "14:60", "14:30:61", "14:305"])
def test_a_clock_time_that_cannot_be_is_refused(clock):
    with pytest.raises(UnreadableFileError, match="Line 2: column `timestamp` is not a date"):
        times(f"15.03.2024 {clock}")

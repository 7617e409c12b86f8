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

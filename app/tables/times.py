"""A column of moments, as microseconds since 1970 in UTC."""

import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser
from numpy.typing import NDArray

from app.tables.numbers import as_numbers, cast_all
from app.tables.table import Column, Mask, Table

NO_TIME = np.iinfo(np.int64).min
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
LAST = 7_258_118_400_000_000  # the year 2200
SPREADSHEET_DAYS = (30_000, 60_000)  # 1982 to 2064, as spreadsheets count
SPREADSHEET_EPOCH = 25_569

_COMPACT = r"^(19|20)\d\d[01]\d[0-3]\d(\d{4}|\d{6})?$"
_PARTS = (
    r"(?s)^(?P<day>.*?)(?:(?:T|[ ,]+(?:at )?)(?P<hour>\d{1,2}):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-5]?\d(?:[.,]\d+)?)?)?(?P<rest>\D.*)?)?$"
)

Times = NDArray[np.int64]


def microseconds(moment: datetime) -> int:
    """A moment with no zone is taken as UTC."""
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - EPOCH) // timedelta(microseconds=1)


def read_times(table: Table, column: Column, rows: Mask, day_first: bool | None) -> Times:
    """The moment of each of `rows`, or NO_TIME where its cell is empty."""
    given = column.levels_in(rows) & ~column.missing_levels()
    table.refuse_rounded(column, rows)
    if day_first is None:
        short = column.matching("-", r"^\d\d-\d\d-\d\d(\D|$)")
        table.refuse(column, short, "could start with its year. Write that in full, or add `day_first=`.", rows)
    readings: list[Times] = [np.full(len(given), NO_TIME) for _ in range(2)]
    for reading, values in zip(readings, _readings(column.levels.filter(given), day_first), strict=True):
        reading[given] = np.where(np.abs(values, dtype=float) < LAST, values, NO_TIME)
    readings.sort(key=lambda reading: np.count_nonzero(reading == NO_TIME))
    times, other = readings
    fault = "is not a date and time. Write it as 2024-03-01T09:30:00Z or as Unix time, or add `time=` to leave it out."
    table.refuse(column, given & (times == NO_TIME), fault, rows)
    if (other[given] != NO_TIME).all():
        fault = "could have its day or its month first. Add `day_first=true` or `day_first=false`."
        table.refuse(column, times != other, fault, rows)
    return times[column.codes[rows]]


def _readings(texts: pa.Array, day_first: bool | None) -> tuple[Times, Times]:
    """The texts read with the month first and with the day first. For most ways of writing, the two are the same."""
    if not np.isnan(as_numbers(texts[:1])[0]).any():
        numbers, _ = as_numbers(texts)
        if not np.isnan(numbers).any() and not pc.all(pc.match_substring_regex(texts, _COMPACT)).as_py():
            return (_from_numbers(numbers),) * 2
    for zone in ("UTC", None):
        if (moments := cast_all(texts, pa.timestamp("us", zone))) is not None:
            return (moments.view(pa.int64()).to_numpy(),) * 2
    found = _from_texts(texts, (False, True) if day_first is None else (day_first,))
    return found[0], found[-1]


def _from_numbers(numbers: NDArray[np.float64]) -> Times:
    """Unix time in the unit that its size shows, or a spreadsheet's count of days."""
    if ((SPREADSHEET_DAYS[0] < numbers) & (numbers < SPREADSHEET_DAYS[1])).all():
        return (((numbers - SPREADSHEET_EPOCH) * 86_400).round() * 1e6).astype(np.int64)
    size = np.abs(numbers)
    unit = np.select([size < 1e11, size < 1e14, size < 1e17], [1e6, 1e3, 1.0], 1e-3)
    return np.asarray((numbers * unit).clip(-LAST, LAST).round(), np.int64)


def _from_texts(texts: pa.Array, orders: tuple[bool, ...]) -> list[Times]:
    """One reading for each order. dateutil is slow, so it gets only the distinct days, and hours with their zones."""
    spaced = pc.replace_substring_regex(texts, r"^(\d{8})T?(\d\d)(\d\d)(\d\d)?", r"\1T\2:\3:\4")
    day, hour, minute, second, rest = pc.extract_regex(spaced, _PARTS).flatten()
    hour, minute, second = (pc.ascii_lpad(part, 1, "0") for part in (hour, minute, second))
    hours = _each(_hour, pc.binary_join_element_wise(hour, rest, ":00:00"))
    seconds = (
        60 * minute.cast(pa.int64()).to_numpy() + pc.replace_substring(second, ",", ".").cast(pa.float64()).to_numpy()
    )
    clocks = hours + (seconds * 1e6).round().astype(np.int64)
    days = (_each(partial(_day, day_first=order), day) for order in orders)
    return [np.where((found == NO_TIME) | (hours == NO_TIME), NO_TIME, found + clocks) for found in days]


def _each(parse: Callable[[str], int], texts: pa.Array) -> Times:
    """NO_TIME where a text cannot be parsed."""
    encoded = texts.dictionary_encode()
    found = np.full(len(encoded.dictionary), NO_TIME)
    with warnings.catch_warnings(action="error", category=parser.UnknownTimezoneWarning):
        for at, text in enumerate(encoded.dictionary.to_pylist()):
            with suppress(ValueError, OverflowError, parser.UnknownTimezoneWarning):
                found[at] = parse(text)
    return np.asarray(found[encoded.indices.to_numpy()])


def _day(text: str, day_first: bool) -> int:
    year_first = bool(re.match(r"\d{4}", text))
    day, again = (
        parser.parse(text[:64], dayfirst=day_first and not year_first, default=default)
        for default in (EPOCH, datetime(1972, 3, 2, tzinfo=UTC))
    )
    if day != again:
        raise ValueError("the year, the month or the day is missing")
    # dateutil swaps day and month where only that is valid, and would let one column be read in both orders.
    leading = re.match(r"(\d{1,2})[./-]\d", text)
    if leading and int(leading[1]) != (day.day if day_first else day.month):
        raise ValueError("not in this order")
    return microseconds(day)


def _hour(text: str) -> int:
    # dateutil reads "UTC+3" as POSIX does, with the sign reversed.
    return microseconds(parser.parse(re.sub(r"(?:UTC|GMT)(?=[+-])", "", text[:64]), default=EPOCH))

"""A column of moments, as microseconds since 1970 in UTC."""

import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser
from numpy.typing import NDArray

from app.clock import EPOCH, microseconds, now
from app.core.cognitive.data.attempts import LAST_IN_ORDER
from app.tables.parsing.numbers import Numbers, as_numbers, cast_all, refuse_rounded
from app.tables.table import Column, Mask, Table

NO_TIME = np.iinfo(np.int64).min
LAST = 7_258_118_400_000_000  # the year 2200
DAY = 86_400_000_000
YEAR_2000 = 946_684_800_000_000
MOST_ORDER = LAST_IN_ORDER // 10**6
MOST_SECONDS = 10**11  # a larger number counts parts of a second
SPREADSHEET_DAYS = (30_000, 60_000)  # 1982 to 2064, as spreadsheets count
SPREADSHEET_EPOCH = 25_569

IN_THE_FUTURE = (
    "is more than a day in the future. Check its year, the order of its day and month, and the clock that wrote it. "
    "A number is read as Unix time, or from 30,000 to 60,000 as a spreadsheet's days."
)
_IN_THE_PAST = (
    "is decades too early, so it may be a placeholder, or a count that is not Unix time. Write it as "
    "2024-03-01T09:30:00Z, or leave the cell empty."
)

_CLOCK = r"(?i)[T\s,]\d\d?(:\d|h|\s?[ap]\.?m\b)|^\d\d?:\d|\dT\d|-\d\d \d\d|^\d{8} ?\d\d"
_ZONELESS_MIDNIGHT = r"(?i)[T\s](0?0([:.]0+)*|12(:00)*\s?am)$"
_COMPACT = r"^(19|20)\d\d[01]\d[0-3]\d(\d{4}|\d{6})?$"
_PARTS = (
    r"(?s)^(?P<day>.*?)(?:(?:T|[ ,]+(?:at )?)(?P<hour>\d{1,2}):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-5]?\d(?:[.,]\d+)?)?)?(?P<rest>\D.*)?)?$"
)

Times = NDArray[np.int64]


def too_late() -> int:
    """The last moment at which an answer can have been given. A day allows for a wrong zone or a fast clock."""
    return microseconds(now()) + DAY


def read_times(table: Table, column: Column, rows: Mask, day_first: bool | None) -> tuple[Times, Mask]:
    """The moment of each of `rows`, or NO_TIME where its cell is empty, and whether it has a time of day."""
    given = column.levels_in(rows) & ~column.missing_levels()
    refuse_rounded(table, column, rows)
    if day_first is None:
        short = column.matching("-", r"^\d\d-\d\d-\d\d(\D|$)")
        table.refuse(column, short, "could start with its year. Write that in full, or add `day_first=`.", rows)
    readings, stated = np.full((2, len(given)), NO_TIME), np.zeros(len(given), bool)
    numbers = np.full(len(given), np.nan)
    numbers[given] = _as_counts(column.levels.filter(given))
    counted = ~np.isnan(numbers)
    readings[:, counted], stated[counted] = _from_numbers(numbers[counted])
    if (written := given & ~counted).any():
        readings[:, written], stated[written] = _from_dates(column.levels.filter(written), day_first)
        if pc.all(pc.match_substring_regex(column.levels.filter(stated), _ZONELESS_MIDNIGHT)).as_py():
            stated[:] = False  # that is how pandas, SQL and spreadsheets write a column of dates
    times, other = sorted(readings, key=lambda reading: np.count_nonzero(reading == NO_TIME))
    fault = "is not a date and time. Write it as 2024-03-01T09:30:00Z or as Unix time, or add `time=` to leave it out."
    table.refuse(column, given & (times == NO_TIME), fault, rows)
    if (other[given] != NO_TIME).all():
        fault = "could have its day or its month first. Add `day_first=true` or `day_first=false`."
        table.refuse(column, times != other, fault, rows)
    table.refuse(column, times > too_late(), IN_THE_FUTURE, rows)
    table.refuse(column, given & _too_early(times, numbers), _IN_THE_PAST, rows)
    codes = column.codes_in(rows)
    return times[codes], stated[codes]


def _too_early(times: Times, numbers: Numbers) -> Mask:
    """A placeholder such as 0 or 1899-12-30, or a count from another epoch. Small numbers alone are an order."""
    early: Mask = (np.isnan(numbers) & (times < 0)) | ((np.abs(numbers) >= MOST_SECONDS) & (times < YEAR_2000))
    return early | (times < LAST_IN_ORDER) if (times >= YEAR_2000).any() else early


def _as_counts(texts: pa.Array) -> Numbers:
    """The texts that count time, as numbers. NaN for dates, among them 20240301."""
    numbers = np.full(len(texts), np.nan)
    clockless = ~np.asarray(pc.match_substring(texts, ":"), bool)
    numbers[clockless] = as_numbers(texts.filter(clockless), each=True)[0]
    compact = (numbers >= 19e6) & ((numbers < 21e6) | (numbers >= 19e10))
    compact[compact.nonzero()] = np.asarray(pc.match_substring_regex(texts.filter(compact), _COMPACT), bool)
    if not compact[small := numbers < MOST_ORDER].all():  # a long order passes through such numbers
        compact &= ~small
    return np.where(compact, np.nan, numbers)


def _from_numbers(numbers: Numbers) -> tuple[Times, Mask]:
    """Unix time in the unit that its size shows, a spreadsheet's count of days, or a plain order."""
    size = np.abs(numbers)
    unit = np.select([size < MOST_SECONDS, size < 1e14, size < 1e17], [1e6, 1e3, 1.0], 1e-3)
    times, small = (numbers * unit).clip(-LAST, LAST).round().astype(np.int64), size < MOST_ORDER
    days, stated = numbers[small], ~small
    if ((SPREADSHEET_DAYS[0] < days) & (days < SPREADSHEET_DAYS[1])).all():
        times[small], stated[small] = ((days - SPREADSHEET_EPOCH) * 86_400).round() * 1e6, days % 1 > 0
    return times, stated


def _from_dates(texts: pa.Array, day_first: bool | None) -> tuple[list[Times], Mask]:
    """The texts read with the month first and with the day first, or once where the order is known or is ISO's."""
    for zone in ("UTC", None):
        if (moments := cast_all(texts, pa.timestamp("us", zone))) is not None:
            return [moments.view(pa.int64()).to_numpy()], pc.binary_length(texts).to_numpy() > len("2024-03-01")
    stated = np.asarray(pc.match_substring_regex(texts, _CLOCK), bool)
    return _from_texts(texts, (False, True) if day_first is None else (day_first,)), stated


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

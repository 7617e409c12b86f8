"""Excel workbooks. A sheet is read by way of CSV, so it takes the same titles, padding and spellings."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from datetime import datetime, time
from functools import cached_property
from itertools import islice
from typing import Any

import openpyxl
from openpyxl.styles.numbers import STRIP_RE

from app.problems import MissingColumnError, ProblemError, TooLargeError, UnreadableFileError
from app.tables.formats.delimited import read_delimited
from app.tables.formats.headers import HEADER_LINES, has_header
from app.tables.names import fold
from app.tables.table import RECALCULATE, TYPED, UNCALCULATED, Table
from app.tables.wanted import MAX_CELLS, MAX_COLUMNS, Wanted

MAX_ROWS = 1_048_576  # Excel's own

_STRICT = b"http://purl.oclc.org/ooxml/"
_TO_CALCULATE = re.compile(rb'fullCalcOnLoad="(1|true)"')


def read_workbook(data: bytes, name: str | None, max_bytes: int, wanted: Wanted) -> Table:
    """Reads the sheet that is named, or else the only one that has the wanted columns. Formulas give their values."""
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which do not matter here
            text = _as_csv(_choose(_Book(data, max_bytes), name, wanted))
    except ProblemError:
        raise
    except Exception:  # openpyxl lets through whatever its zip and XML parsers raise
        raise UnreadableFileError(
            "The file is a zip archive but no xlsx workbook, or is damaged. Save it as CSV."
        ) from None
    if UNCALCULATED.encode() not in text:
        return read_delimited(text, wanted)
    try:
        table = read_delimited(text, wanted)
    except MissingColumnError as error:
        raise MissingColumnError(f"{error} The sheet has formulas with no saved value. {RECALCULATE}") from None
    # A column that is not used may have them. Which of a matrix's are used is not yet known.
    for column in () if wanted.header == "none" else table.all_columns:
        table.refuse_uncalculated(column)
    return table


class _Book:
    """openpyxl gives a cell's formula or its saved value, so a sheet that has formulas is read twice."""

    def __init__(self, data: bytes, max_bytes: int) -> None:
        archive = zipfile.ZipFile(io.BytesIO(data))
        if sum(entry.file_size for entry in archive.infolist()) > max_bytes:
            raise TooLargeError.unpacked(max_bytes)
        main = b"".join(archive.read(name) for name in archive.namelist() if name.endswith("/workbook.xml"))
        if _STRICT in main:
            raise UnreadableFileError("The workbook is Strict Open XML. Save it as an ordinary Excel workbook, or CSV.")
        self.data, self.to_calculate = data, bool(_TO_CALCULATE.search(main))
        self.sheets: Sequence[Any] = openpyxl.load_workbook(io.BytesIO(data), read_only=True).worksheets

    @cached_property
    def _saved(self) -> openpyxl.Workbook:
        return openpyxl.load_workbook(io.BytesIO(self.data), read_only=True, data_only=True)

    def rows(self, sheet: Any, most: int) -> list[list[str]]:
        """The text of each cell."""
        rows = [[UNCALCULATED if cell.data_type == "f" else _text(cell) for cell in row] for row in _cells(sheet, most)]
        formulas = [
            (row, at) for row in rows if UNCALCULATED in row for at, text in enumerate(row) if text == UNCALCULATED
        ]
        if formulas:
            for row, cells in zip(rows, _cells(self._saved[sheet.title], most), strict=True):
                for at, cell in enumerate(cells):
                    # A formula whose value is empty text has the type `str`.
                    if row[at] == UNCALCULATED and (cell.value is not None or cell.data_type == "str"):
                        row[at] = _text(cell)
        # Some libraries save 0 for every formula, and ask the program that opens the file to calculate them.
        if self.to_calculate and all(row[at] == "0" for row, at in formulas):
            for row, at in formulas:
                row[at] = UNCALCULATED
        return rows


def _choose(book: _Book, name: str | None, wanted: Wanted) -> list[list[str]]:
    """The rows of the sheet that holds the table."""
    if name is not None:
        chosen = [sheet for sheet in book.sheets if fold(sheet.title) == fold(name)]
    else:
        visible = (sheet for sheet in book.sheets if sheet.sheet_state == "visible")
        tops = {sheet: top for sheet in visible if (top := _as_csv(book.rows(sheet, HEADER_LINES)))}
        if not tops:
            raise UnreadableFileError("The workbook is empty.")
        chosen = [sheet for sheet, top in tops.items() if has_header(top, wanted)] or list(tops)[:1]
    if len(chosen) != 1:
        titles = ", ".join(f"`{sheet.title}`" for sheet in (chosen or book.sheets)[:12])
        raise UnreadableFileError(f"The table could be in any of the sheets {titles}. Name one with `sheet=`.")
    return book.rows(chosen[0], MAX_ROWS)


def _cells(sheet: Any, most_rows: int) -> Iterator[Sequence[Any]]:
    sheet.reset_dimensions()  # some programs state them wrongly
    cells = 0
    for row in islice(sheet.iter_rows(), most_rows):
        if (cells := cells + len(row)) > MAX_CELLS:
            raise _too_large()
        yield row


def _as_csv(rows: list[list[str]]) -> bytes:
    """Empty if the sheet is."""
    for row in rows:
        while row and not row[-1]:
            row.pop()
    width = max(map(len, rows), default=0)
    if width > MAX_COLUMNS or width * len(rows) > MAX_CELLS:
        raise _too_large()
    csv.writer(text := io.StringIO()).writerows(row and row + [""] * (width - len(row)) for row in rows if width)
    return text.getvalue().encode(errors="replace")


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, float):
        return repr(value).removesuffix(".0") if value.is_integer() else f"{TYPED}{value!r}"
    # A date is stored as its midnight, and only the format tells the two apart.
    if isinstance(value, datetime) and value.time() == time.min and not _shows_hours(cell.number_format):
        return str(value.date())
    return "" if value is None else str(value)


def _shows_hours(number_format: str) -> bool:
    return "h" in STRIP_RE.sub("", number_format).lower()


def _too_large() -> TooLargeError:
    return TooLargeError(
        f"A sheet is limited to {MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells. Clear any stray cell far from the "
        "table, or save it as CSV."
    )

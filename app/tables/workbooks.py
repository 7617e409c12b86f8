"""Excel workbooks. A sheet is read by way of CSV, so it takes the same titles, padding and spellings."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterable, Sequence
from datetime import datetime, time
from itertools import islice
from typing import Any

import openpyxl
import pyarrow as pa
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, Cell, WriteOnlyCell
from openpyxl.styles.numbers import STRIP_RE

from app.problems import ProblemError, TooLargeError, UnreadableFileError
from app.tables.delimited import read_delimited
from app.tables.headers import HEADER_LINES, has_header
from app.tables.table import MAX_COLUMNS, Table, Wanted, fold

MAX_ROWS = 1_048_576  # Excel's own
MAX_CELLS = 20_000_000
MAX_WRITTEN_CELLS = 2_000_000  # openpyxl is slow, and the reader waits for the last of them


def read_workbook(data: bytes, name: str | None, max_bytes: int, wanted: Wanted) -> Table:
    """Reads the sheet that is named, or else the only one that has the wanted columns. Formulas give their values."""
    try:
        if sum(entry.file_size for entry in zipfile.ZipFile(io.BytesIO(data)).infolist()) > max_bytes:
            raise TooLargeError.unpacked(max_bytes)
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which do not matter here
            sheets = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets
            text = _as_csv(_choose(sheets, name, wanted), MAX_ROWS)
    except ProblemError:
        raise
    except Exception:  # openpyxl lets through whatever its zip and XML parsers raise
        raise UnreadableFileError(
            "The file is a zip archive but no xlsx workbook, or is damaged. Save it as CSV."
        ) from None
    return read_delimited(text, wanted)


def as_workbook(tables: Iterable[pa.Table]) -> bytes:
    """One sheet, in which text is marked as text. So `007` keeps its zeros, and `=1+1` is no formula."""
    held, rows = list[pa.Table](), 1
    for table in tables:
        held.append(table)
        rows, width = rows + len(table), table.num_columns
        if rows * width > MAX_WRITTEN_CELLS or width > MAX_COLUMNS:
            raise TooLargeError(
                f"An exported workbook is limited to {MAX_COLUMNS:,} columns and {MAX_WRITTEN_CELLS:,} cells. Ask for "
                "fewer concepts, or for CSV or Parquet."
            )
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("fairdiag")
    sheet.freeze_panes = "B2"

    def as_text(text: str) -> Cell:
        cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\N{REPLACEMENT CHARACTER}", text))
        cell.data_type = "s"
        return cell

    whole = pa.concat_tables(held)
    for row in (whole.column_names, *zip(*whole.to_pydict().values(), strict=True)):
        sheet.append([as_text(value) if isinstance(value, str) else value for value in row])
    book.save(file := io.BytesIO())
    return file.getvalue()


def _choose(sheets: Sequence[Any], name: str | None, wanted: Wanted) -> Any:
    if name is not None:
        chosen = [sheet for sheet in sheets if fold(sheet.title) == fold(name)]
    else:
        tops = {
            sheet: top for sheet in sheets if sheet.sheet_state == "visible" and (top := _as_csv(sheet, HEADER_LINES))
        }
        if not tops:
            raise UnreadableFileError("The workbook is empty.")
        chosen = [sheet for sheet, top in tops.items() if has_header(top, wanted)] or list(tops)[:1]
    if len(chosen) != 1:
        titles = ", ".join(f"`{sheet.title}`" for sheet in (chosen or sheets)[:12])
        raise UnreadableFileError(f"The table could be in any of the sheets {titles}. Name one with `sheet=`.")
    return chosen[0]


def _as_csv(sheet: Any, most_rows: int) -> bytes:
    """Empty if the sheet is."""
    sheet.reset_dimensions()  # some programs state them wrongly
    rows, cells = [], 0
    for row in islice(sheet.iter_rows(), most_rows):
        rows.append(texts := [_text(cell) for cell in row])
        if (cells := cells + len(texts)) > MAX_CELLS:
            raise _too_large()
        while texts and not texts[-1]:
            texts.pop()
    width = max(map(len, rows), default=0)
    if width > MAX_COLUMNS or width * len(rows) > MAX_CELLS:
        raise _too_large()
    csv.writer(text := io.StringIO()).writerows(row and row + [""] * (width - len(row)) for row in rows if width)
    return text.getvalue().encode(errors="replace")


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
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

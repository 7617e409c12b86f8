"""Tables as files: CSV that is safe to open in a spreadsheet, a workbook, or Parquet."""

import io
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
import xlsxwriter

from app.problems import TooLargeError
from app.tables.wanted import MAX_COLUMNS

Format = Literal["csv", "xlsx", "parquet"]

MAX_WRITTEN_CELLS = 2_000_000  # a workbook is slow to make, and the reader waits for the last of them
MEDIA_TYPES = {
    "csv": "text/csv",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "parquet": "application/vnd.apache.parquet",
}

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NOT_IN_XML = r"[\x00-\x08\x0b\x0c\x0e-\x1f]"
# Without `in_memory`, a failure or a kill would leave temporary files behind, with learners' data in them.
_WORKBOOK = {"in_memory": True, "strings_to_formulas": False, "strings_to_urls": False, "strings_to_numbers": False}


def as_file(tables: Iterable[pa.Table], format: Format) -> Iterator[bytes]:
    """One file in pieces, from at least one table, all of one schema. Only a workbook holds them all at once."""
    if format == "xlsx":
        yield _as_workbook(tables)
        return
    ready = iter(map(_for_spreadsheets, tables) if format == "csv" else tables)
    first, sink = next(ready), io.BytesIO()
    kind = pyarrow.csv.CSVWriter if format == "csv" else pyarrow.parquet.ParquetWriter
    with kind(sink, first.schema) as writer:
        for table in chain([first], ready):
            writer.write_table(table)
            yield _drained(sink)
    yield _drained(sink)


def _drained(sink: io.BytesIO) -> bytes:
    """What has been written since the last time. Arrow counts its position for itself."""
    piece = sink.getvalue()
    sink.seek(0)
    sink.truncate()
    return piece


def _as_workbook(tables: Iterable[pa.Table]) -> bytes:
    """One sheet, in which text is marked as text. So `007` keeps its zeros, and `=1+1` is no formula."""
    held, rows = list[pa.Table](), 1
    for table in tables:
        held.append(_without_lists(table))
        rows, width = rows + len(table), table.num_columns
        if rows * width > MAX_WRITTEN_CELLS or width > MAX_COLUMNS:
            raise TooLargeError(
                f"An exported workbook is limited to {MAX_COLUMNS:,} columns and {MAX_WRITTEN_CELLS:,} cells. Ask for "
                "fewer concepts, or for CSV or Parquet."
            )
    whole, file = pa.concat_tables(held), io.BytesIO()
    with xlsxwriter.Workbook(file, _WORKBOOK) as book:
        sheet = book.add_worksheet("fairdiag")
        sheet.freeze_panes("B2")
        for at, name in enumerate(_sheet_cells(pa.array(whole.column_names))):
            # Not `write_column`, which drops the cells after a text that is too long for Excel.
            for row, value in enumerate([name, *_sheet_cells(whole[at])]):
                sheet.write(row, at, value)
    return file.getvalue()


def _sheet_cells(values: pa.Array) -> list[object]:
    """A sheet can hold neither control characters nor NaN."""
    if pa.types.is_string(values.type):
        values = pc.replace_substring_regex(values, _NOT_IN_XML, "\N{REPLACEMENT CHARACTER}")
        values = pc.replace_substring_regex(values, r"\r\n?", "\n")  # or some programs would show `_x000D_`
    elif pa.types.is_floating(values.type):
        values = pc.if_else(pc.is_finite(values), values, None)
    return list(values.to_pylist())


def _without_lists(table: pa.Table) -> pa.Table:
    """A list becomes its items with `|` between."""
    columns = [pc.binary_join(column, "|") if pa.types.is_list(column.type) else column for column in table.columns]
    return pa.table(columns, table.column_names)


def _for_spreadsheets(table: pa.Table) -> pa.Table:
    columns = [_defused(one) if pa.types.is_string(one.type) else one for one in _without_lists(table).columns]
    return pa.table(columns, _defused(pa.array(table.column_names)).to_pylist())


def _defused(texts: pa.Array) -> pa.Array:
    """A spreadsheet would run what starts like that as a formula. After an apostrophe it stays text."""
    risky = pc.is_in(pc.utf8_slice_codeunits(texts, 0, 1), pa.array(_FORMULA_STARTS))
    return pc.if_else(risky, pc.utf8_replace_slice(texts, 0, 0, "'"), texts) if pc.any(risky).as_py() else texts


def unescaped(text: str) -> str:
    """A cell that was written here, as it was before."""
    return text[1:] if text.startswith("'") and text.startswith(_FORMULA_STARTS, 1) else text

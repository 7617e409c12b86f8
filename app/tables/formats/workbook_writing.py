"""Tables as an Excel workbook, made in memory.

openpyxl writes each sheet to a named temporary file, which a failure or a kill leaves behind with learners' data in it.
It has no option for that, so here the sheet's writer is given the archive itself.
"""

import io
from collections.abc import Iterable
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import openpyxl
import pyarrow as pa
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, Cell, WriteOnlyCell
from openpyxl.worksheet._writer import WorksheetWriter
from openpyxl.writer.excel import ExcelWriter

from app.problems import TooLargeError
from app.tables.wanted import MAX_COLUMNS

MAX_WRITTEN_CELLS = 2_000_000  # openpyxl is slow, and the reader waits for the last of them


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
    book.create_sheet("fairdiag").freeze_panes = "B2"
    with ZipFile(file := io.BytesIO(), "w", ZIP_DEFLATED) as archive:
        _Writer(book, archive, pa.concat_tables(held)).write_data()
    return file.getvalue()


class _Writer(ExcelWriter):
    def __init__(self, book: openpyxl.Workbook, archive: ZipFile, table: pa.Table) -> None:
        super().__init__(book, archive)
        self.archive, self.table = archive, table

    def write_worksheet(self, sheet: Any) -> None:
        with self.archive.open(sheet.path.removeprefix("/"), "w") as part:
            sheet._writer = WorksheetWriter(sheet, part)
            sheet._writer.write_top()
            for row in (self.table.column_names, *zip(*self.table.to_pydict().values(), strict=True)):
                sheet.append([_as_text(sheet, value) if isinstance(value, str) else value for value in row])
            sheet.close()
        self.manifest.append(sheet)


def _as_text(sheet: Any, text: str) -> Cell:
    cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\N{REPLACEMENT CHARACTER}", text))
    cell.data_type = "s"
    return cell

"""Tables as files: CSV that is safe to open in a spreadsheet, a workbook, or Parquet."""

import io
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

Format = Literal["csv", "xlsx", "parquet"]

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")

MEDIA_TYPES = {
    "csv": "text/csv",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "parquet": "application/vnd.apache.parquet",
}


def as_file(tables: Iterable[pa.Table], format: Format) -> Iterator[bytes]:
    """One file in pieces, from at least one table, all of one schema. Only a workbook holds them all at once."""
    if format == "xlsx":
        from app.tables.formats.workbook_writing import as_workbook  # openpyxl is slow to import

        yield as_workbook(map(_without_lists, tables))
        return
    ready = iter(map(_for_spreadsheets, tables) if format == "csv" else tables)
    first, sink = next(ready), _Drain()
    kind = pyarrow.csv.CSVWriter if format == "csv" else pyarrow.parquet.ParquetWriter
    with kind(sink, first.schema) as writer:
        for table in chain([first], ready):
            writer.write_table(table)
            yield sink.take()
    yield sink.take()


class _Drain(io.RawIOBase):
    """A file whose bytes are taken away as they are written."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def writable(self) -> bool:
        return True

    def write(self, data: bytes) -> int:  # type: ignore[override]
        self._pieces.append(bytes(data))
        return len(data)

    def take(self) -> bytes:
        pieces, self._pieces = self._pieces, []
        return b"".join(pieces)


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

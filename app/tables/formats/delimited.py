"""CSV and its relatives."""

import csv
import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from app.problems import UnreadableFileError
from app.tables.formats.headers import find_top
from app.tables.table import Column, Table
from app.tables.wanted import Wanted

BLOCK_BYTES = 1 << 22


@dataclass(frozen=True)
class _Body:
    """The rows under the header."""

    data: bytes
    start: int
    header_line: int
    separator: str
    width: int

    def rows(self) -> Iterator[int]:
        """The line on which each row starts. Raises at a row that is malformed. Slow, so kept for doubt and errors."""
        stream = io.BytesIO(self.data)
        stream.seek(self.start)
        reader = csv.reader(io.TextIOWrapper(stream, "utf-8", newline=""), delimiter=self.separator, strict=True)
        line = self.header_line + 1
        try:
            for cells in reader:
                if len(cells) == self.width or not cells:
                    yield line
                elif "".join(cells).strip():
                    raise UnreadableFileError(
                        f"Line {line} has {len(cells)} cells, and the table has {self.width} columns. Give every row a "
                        "cell for each, and put quotes around a cell that holds the separator."
                    )
                line = self.header_line + reader.line_num + 1
        except csv.Error:
            raise UnreadableFileError(
                f"Line {line} has a quote that is not closed at the end of its cell, or a cell of over "
                f"{csv.field_size_limit():,} characters. Write a quote inside a quoted cell as two quotes."
            ) from None

    def check(self) -> None:
        for _ in self.rows():
            pass

    def line_count(self) -> int:
        ends = self.data.count(b"\n", self.start) or self.data.count(b"\r", self.start)
        return ends + (not self.data.endswith((b"\n", b"\r")))


def read_delimited(data: bytes, wanted: Wanted) -> Table:
    """Reads the wanted columns as text, so that `007` stays `007`."""
    top = find_top(data, wanted)
    names, body = top.names, _Body(data, top.start, top.lines_before, top.separator, len(top.names))
    found = wanted.find(names)
    if body.start >= len(data):
        raise UnreadableFileError(
            "The file has a header and no rows. If you sent it with `curl -d`, which drops line ends, "
            "use `--data-binary`."
        )
    read = _parse(body, [str(at) for at in found.positions or [0]])
    table = found.table(lambda at: read[str(at)], _places(body, read.num_rows), headed=top.headed)
    return _without_repeated_header(table)


def _places(body: _Body, rows: int) -> Callable[[int], str]:
    """Where each row is one line, as is usual, this does not keep the file's bytes in memory."""
    first = body.header_line + 1
    if rows == body.line_count():
        return lambda row: f"Line {first + row}"
    body.check()  # a cell may hold a line end, but an unclosed quote looks the same and would swallow rows
    return lambda row: f"Line {next(islice(body.rows(), row, None))}"


def _without_repeated_header(table: Table) -> Table:
    """Files that were joined have their header again further down. Those rows become blank."""
    columns = table.all_columns
    if len(columns) < 2 or not table.headed or any(pc.index(c.levels, c.name).as_py() < 0 for c in columns):
        return table
    again = np.logical_and.reduce([column.rows_where(pc.equal(column.levels, column.name)) for column in columns])

    def blanked(column: Column) -> Column:
        levels = pa.concat_arrays([column.marked(), pa.array([""])])
        return Column.from_marked(column.name, levels, np.where(again, len(column.levels), column.codes))

    roles, others = ({key: blanked(c) for key, c in some.items()} for some in (table.columns, table.others))
    return replace(table, columns=roles, others=others)


def _parse(body: _Body, columns: list[str]) -> pa.Table:
    blank = f'{body.separator} \t"'
    try:
        return pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(body.data).slice(body.start)),
            pyarrow.csv.ReadOptions(
                column_names=[str(at) for at in range(body.width)],
                block_size=BLOCK_BYTES,
                use_threads=len(body.data) > BLOCK_BYTES,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=body.separator,
                newlines_in_values=body.data.find(b'"', body.start) >= 0,
                ignore_empty_lines=False,
                invalid_row_handler=lambda row: "error" if row.text.strip(blank) else "skip",
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(columns, pa.dictionary(pa.int32(), pa.string())),
                include_columns=columns,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        body.check()
        raise UnreadableFileError("The rows cannot be read as CSV. Check the file's quotes and line ends.") from None

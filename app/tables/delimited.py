"""CSV and its relatives."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import multimode

import pyarrow as pa
import pyarrow.csv

from app.problems import MissingColumnError, UnreadableFileError
from app.tables.table import Table, Wanted, fold

SEPARATORS = ",;\t| "
HEADER_LINES = 50  # how far down the header may be, under titles and notes
HEADER_BYTES = 1 << 20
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
        ends = max(self.data.count(end, self.start) for end in (b"\n", b"\r"))
        return ends + (not self.data.endswith((b"\n", b"\r")))


def read_delimited(data: bytes, wanted: Wanted) -> Table:
    """Reads the wanted columns as text, so that `007` stays `007`."""
    header = wanted.header
    names, body = (
        _find_header(data, wanted) if header == "find" else _find_rows(data, None if header == "none" else header)
    )
    found = wanted.find(names)
    if body.start >= len(data):
        raise UnreadableFileError(
            "The file has a header and no rows. If you sent it with `curl -d`, which drops line ends, "
            "use `--data-binary`."
        )
    read = _parse(body, [str(at) for at in found.positions or [0]])
    line_by_line = read.num_rows == body.line_count()
    if not line_by_line:
        # A cell may hold a line end, but an unclosed quote looks the same and would swallow rows.
        body.check()

    def place(row: int) -> str:
        return f"Line {body.header_line + 1 + row if line_by_line else next(islice(body.rows(), row, None))}"

    return found.table(lambda at: read[str(at)], place, headed=header != "none")


def has_header(data: bytes, wanted: Wanted) -> bool:
    """Whether the text has every column that is required."""
    return wanted.header != "find" or wanted.score(_find_header(data, wanted)[0]) == wanted.best_score


def _top(data: bytes, separator: str) -> Iterator[tuple[list[str], _Body, _Body]]:
    """Each of the first lines: its cells, the rows from it on, and the rows under it."""
    lines = re.finditer(rb"([^\r\n]*)(?:\r*\n|\r|$)", data[:HEADER_BYTES])
    for number, line in enumerate(islice(lines, HEADER_LINES), start=1):
        text = line[1].decode(errors="ignore")[: csv.field_size_limit()]
        cells = [
            c.strip() for c in next(csv.reader([text], delimiter=separator, skipinitialspace=separator != " "), [])
        ]
        starts = (line.start(), number - 1), (line.end(), number)
        own, under = (_Body(data, start, before, separator, len(cells)) for start, before in starts)
        yield cells, own, under


def _find_header(data: bytes, wanted: Wanted) -> tuple[list[str], _Body]:
    """The first line, with its separator, that names the most of the required columns."""
    best = -1
    for line in zip(*(_top(data, separator) for separator in SEPARATORS), strict=True):
        for cells, _, body in line:
            # A sentence above the table may mention the columns, so spaces separate only in a header of nothing else.
            sentence = body.separator == " " and len(cells) > len(wanted.roles) + len(wanted.expected)
            if (score := 0 if sentence else wanted.score(cells)) > best:
                best, found = score, (cells, body)
            if best == wanted.best_score:
                return found
    return found


def _find_rows(data: bytes, names: Sequence[str] | None) -> tuple[list[str], _Body]:
    """With no header to go by: the rows from the first that is as wide as most, or as `names`."""
    for separator in "\t;|, ":  # a comma may be a decimal mark, and a space padding
        lines = [line for line in _top(data, separator) if any(line[0])]
        widths = [len(cells) for cells, *_ in lines]
        width = len(names) if names else max(multimode(widths), default=0)
        # A title may be padded to the table's width.
        rows = (line for line in lines if len(line[0]) == width and sum(map(bool, line[0])) > 1)
        if 2 * widths.count(width) >= len(widths) and (first := next(rows, None)):
            cells, own, under = first
            repeats_names = names and list(map(fold, cells)) == list(map(fold, names))
            return list(names or map(str, range(1, width + 1))), under if repeats_names else own
    if names:
        raise UnreadableFileError(f"The rows do not have the {len(names)} cells that `columns` names. Correct it.")
    raise MissingColumnError("The file is not a table of two or more columns. Separate them by commas or tabs.")


def _parse(body: _Body, columns: list[str]) -> pa.Table:
    blank = f'{body.separator} \t"'
    try:
        return pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(body.data).slice(body.start)),
            pyarrow.csv.ReadOptions(column_names=[str(at) for at in range(body.width)], block_size=BLOCK_BYTES),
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

"""Where the table in a text file starts, under any titles and notes, and what separates its cells."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from statistics import multimode

from app.problems import MissingColumnError, UnreadableFileError
from app.tables.names import fold
from app.tables.table import TYPED
from app.tables.wanted import Wanted

HEADER_LINES = 50  # how far down the table may start
HEADER_BYTES = 1 << 20

_VALUE = re.compile(r"[\d.,]*|true|false|yes|no|na", re.IGNORECASE)


@dataclass(frozen=True)
class Top:
    """The columns' names, and where the rows start. Unless `headed`, the names are positions."""

    names: list[str]
    separator: str
    start: int
    lines_before: int
    headed: bool = True


@dataclass(frozen=True)
class _Row:
    """One CSV record, which may span lines."""

    cells: list[str]
    separator: str
    span: tuple[int, int]
    lines: tuple[int, int]  # before it, and up to its end

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    def as_header(self, names: Sequence[str] | None = None) -> Top:
        return Top(list(names or self.cells), self.separator, self.span[1], self.lines[1])

    def as_first(self, names: Sequence[str] | None = None) -> Top:
        positions = map(str, range(1, len(self.cells) + 1))
        return Top(list(names or positions), self.separator, self.span[0], self.lines[0], headed=names is not None)


def find_top(data: bytes, wanted: Wanted) -> Top:
    if wanted.header == "find":
        return _by_names(data, wanted) if wanted.best_score else _first(data)
    # A comma may be a decimal mark, and a space padding, so they come last.
    for separator in "\t;|, ":
        rows = [row for row in _rows(data, separator) if row.filled]
        widths = [len(row.cells) for row in rows]
        width = max(multimode(widths), default=0) if wanted.header == "none" else len(wanted.header)
        if rows and width > 1 and 2 * widths.count(width) >= len(widths) - 1 and width in widths:
            return _of_matrix(rows, width, wanted) if wanted.header == "none" else _of_named(rows, wanted.header)
    if wanted.header == "none":
        raise MissingColumnError("The file is not a table of two or more columns. Separate them by commas or tabs.")
    raise UnreadableFileError(f"The rows do not have the {len(wanted.header)} cells that `columns` names. Correct it.")


def has_header(data: bytes, wanted: Wanted) -> bool:
    """Whether the text has every column that is required."""
    return wanted.header != "find" or wanted.score(_by_names(data, wanted).names) == wanted.best_score


def _by_names(data: bytes, wanted: Wanted) -> Top:
    """The first row that names the most of the required columns."""
    best, found = -1, Top([], ",", 0, 0)
    for separator in ",;\t| ":
        begun = set[int]()  # a row under a full one of its width is data, whatever words it holds
        for row in _rows(data, separator):
            width = len(row.cells)
            # A sentence above the table may mention the columns, so spaces separate only in a header of nothing else.
            sentence = separator == " " and width > len(wanted.roles) + len(wanted.expected)
            if (score := 0 if sentence or width in begun else wanted.score(row.cells)) > best:
                best, found = score, row.as_header()
            if best == wanted.best_score:
                return found
            if width > 1 and all(row.cells[1:]):
                begun.add(width)
    return found


def _first(data: bytes) -> Top:
    """With no name to look for, the header is the first row, split at the mark that gives the most cells."""
    firsts = (next((row for row in _rows(data, separator) if row.filled), None) for separator in ",;\t|")
    return max((row.as_header() for row in firsts if row), key=lambda top: len(top.names), default=Top([], ",", 0, 0))


def _of_named(rows: list[_Row], names: Sequence[str]) -> Top:
    first = next(row for row in rows if len(row.cells) == len(names) or row.filled > 1)
    return first.as_header(names) if list(map(fold, first.cells)) == list(map(fold, names)) else first.as_first(names)


def _of_matrix(rows: list[_Row], width: int, wanted: Wanted) -> Top:
    """From the row that names the column of ids, or else the first that is no title. None is lost for its width."""

    def begins(row: _Row) -> bool:
        scores = len(row.cells) == width and all(map(_VALUE.fullmatch, row.cells[row.filled > 1 :]))
        return scores or row.filled >= max(min(3, width - 1), 2, width / 2)

    named = (row for row in rows if row.filled > 1 and wanted.score(row.cells) and 2 * len(row.cells) > width)
    first = next(named, None) or next(filter(begins, rows), rows[0])
    if len(first.cells) != width - 1 or all(map(_VALUE.fullmatch, first.cells)):
        return first.as_first()
    # Either each row ends in a separator, or R has written the rows' names with no header cell.
    trailing = not any(row.cells[-1] for row in rows if len(row.cells) == width)
    return first.as_header([*first.cells, ""] if trailing else ["id", *first.cells])


def _rows(data: bytes, separator: str) -> Iterator[_Row]:
    ends = [0]

    def lines() -> Iterator[str]:
        for line in re.finditer(rb"(?=.|\n)([^\r\n]*)(?:\r*\n|\r|$)", data[:HEADER_BYTES]):
            ends.append(line.end())
            yield line[1].decode(errors="ignore") + "\n"

    before = 0
    with suppress(csv.Error):
        for cells in islice(csv.reader(lines(), delimiter=separator, skipinitialspace=separator != " "), HEADER_LINES):
            texts = [" ".join(cell.removeprefix(TYPED).split()) for cell in cells]
            yield _Row(texts, separator, (ends[before], ends[-1]), (before, len(ends) - 1))
            before = len(ends) - 1

"""A table of text, whatever file it came from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from app.problems import UnreadableFileError

MAX_ID_LENGTH = 256
MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", "\\n", "-", ".", "?")
TYPED = "\ufdd0"
"""Where cells travel as text, this precedes one that its file held as a number. Unicode keeps it for such inner use."""
UNCALCULATED = "(formula with no saved value)"
RECALCULATE = "Open the workbook in a spreadsheet program, recalculate it and save it."

Mask = NDArray[np.bool_]
Codes = NDArray[np.int8 | np.int16 | np.int32]

_MISSING = pc.SetLookupOptions(pa.array(MISSING))
_LONGEST_MISSING = max(map(len, MISSING))
_FAILED = pc.SetLookupOptions(pa.array(["#N/A", "#REF!", "#VALUE!", "#NULL!", "#NUM!", "#NAME?", "<NA>", "\\N"]))


@dataclass(frozen=True)
class Column:
    """Row i holds `levels[codes[i]]`. A text that many rows hold is worked on once, but levels may repeat."""

    name: str
    levels: pa.Array
    codes: Codes
    typed: Mask | None = None
    """The levels that were numbers in JSON, a workbook or Parquet. Their decimal mark is a point, come what may."""

    @classmethod
    def of(cls, name: str, cells: pa.ChunkedArray) -> Self:
        """From dictionary-encoded text. Padding is not part of a cell, nor are quotes that follow padding."""
        if _seldom_repeat(cells):
            # As with times and measurements, where one dictionary of them all would cost more than it saves.
            blocks = cells.chunks
            starts = accumulate((len(block.dictionary) for block in blocks[:-1]), initial=0)
            texts = pa.concat_arrays([block.dictionary for block in blocks])
            codes = np.concatenate([block.indices.to_numpy() + at for block, at in zip(blocks, starts, strict=True)])
        else:
            joined = cells.unify_dictionaries().combine_chunks()
            texts, codes = joined.dictionary, joined.indices.to_numpy()
        if not pc.utf8_trim_whitespace(texts).equals(texts):
            texts = pc.utf8_trim_whitespace(pc.replace_substring_regex(texts, r'^\s+"([^"]*)"\s*$', r"\1"))
        return cls.from_marked(name, texts, codes)

    @classmethod
    def from_marked(cls, name: str, levels: pa.Array, codes: Codes) -> Self:
        typed = pc.starts_with(levels, TYPED)
        if not typed.true_count:
            return cls(name, levels, codes)
        return cls(name, pc.utf8_ltrim(levels, TYPED), codes, np.asarray(typed, bool))

    def marked(self) -> pa.Array:
        """The levels as they travel, for `from_marked`."""
        return self.levels if self.typed is None else pc.if_else(self.typed, mark_typed(self.levels), self.levels)

    def distinct(self) -> Self:
        """The same cells as plain text, with no level twice."""
        encoded = self.levels.dictionary_encode()
        if len(encoded.dictionary) == len(self.levels):
            return self
        return replace(self, levels=encoded.dictionary, codes=encoded.indices.to_numpy()[self.codes], typed=None)

    def texts(self, rows: Mask | slice = slice(None)) -> pa.Array:
        return self.levels.take(self.codes[rows])

    def rows_where(self, level_holds: pa.Array | Mask) -> Mask:
        """Spreads a fact about each level over the rows."""
        holds = np.asarray(level_holds, bool)
        if np.count_nonzero(holds) in (0, len(holds)):
            return np.full(len(self.codes), holds.any())
        return holds[self.codes]

    def levels_in(self, rows: Mask) -> Mask:
        """The levels that some of `rows` hold."""
        used = np.zeros(len(self.levels), bool)
        used[self.codes if rows.all() else self.codes[rows]] = True
        return used

    def missing_levels(self) -> Mask:
        """The levels that stand for no value, such as an empty cell or NA."""
        short: Mask = pc.binary_length(self.levels).to_numpy() <= _LONGEST_MISSING
        if short.any():
            texts = self.levels if short.all() else self.levels.filter(short)
            short[short.nonzero()] = np.asarray(pc.is_in(pc.ascii_lower(texts), options=_MISSING), bool)
        return short

    def matching(self, clue: str, pattern: str) -> Mask:
        """The levels that match a pattern, all of which hold `clue`. That is far quicker to look for."""
        found = np.asarray(pc.match_substring(self.levels, clue), bool)
        return np.asarray(pc.match_substring_regex(self.levels, pattern), bool) if found.any() else found


def mark_typed(texts: pa.Array) -> pa.Array:
    return pc.binary_replace_slice(texts, 0, 0, TYPED)


def _seldom_repeat(cells: pa.ChunkedArray) -> bool:
    """Judged by the first two blocks."""
    if cells.num_chunks < 2 or 2 * len(first := cells.chunk(0).dictionary) < len(cells.chunk(0)):
        return False
    sample = cells.chunk(1).dictionary[:1000]
    return bool(10 * pc.is_in(first, sample).true_count < len(sample))


@dataclass(frozen=True)
class Table:
    """The columns that have a role, the others that were asked for, and the names of the rest."""

    columns: dict[str, Column]
    others: dict[str, Column]
    ignored: list[str]
    place: Callable[[int], str]
    """Where a row is in the file, such as "Line 7"."""
    headed: bool = True
    """False where the columns are named by their positions, and a header, if there is one, is the first row."""
    independent_rows: bool = False
    """True for the items of a batch, of which none may settle how another is read."""

    def refuse(self, column: Column, faulty_levels: pa.Array | Mask, fault: str, among: Mask | None = None) -> None:
        """Raises for the first row, of those in `among`, that holds a faulty level. The cell is not quoted."""
        if not np.asarray(faulty_levels, bool).any():
            return
        faulty = column.rows_where(faulty_levels) & (True if among is None else among)
        if faulty.any():
            raise UnreadableFileError(f"{self.place(int(faulty.argmax()))}: column `{column.name}` {fault}")

    def refuse_rounded(self, column: Column, rows: Mask) -> None:
        rounded = column.matching("E+", r"^\d[.,]\d{1,5}E\+\d\d$")
        fault = "has a number that a spreadsheet has rounded (like 1.004E+13). Export the column again as text."
        self.refuse(column, rounded, fault, rows)

    def refuse_uncalculated(self, column: Column) -> None:
        if column.name == UNCALCULATED:
            raise UnreadableFileError(f"The header has a formula with no saved value. {RECALCULATE}")
        self.refuse(column, pc.equal(column.levels, UNCALCULATED), f"has a formula with no saved value. {RECALCULATE}")

    def without_repeated_header(self) -> "Table":
        """Files that were joined have their header again further down. Those rows become blank."""
        columns = [*self.columns.values(), *self.others.values()]
        if len(columns) < 2 or not self.headed or any(pc.index(c.levels, c.name).as_py() < 0 for c in columns):
            return self
        again = np.logical_and.reduce([column.rows_where(pc.equal(column.levels, column.name)) for column in columns])

        def blanked(column: Column) -> Column:
            levels = pa.concat_arrays([column.marked(), pa.array([""])])
            return Column.from_marked(column.name, levels, np.where(again, len(column.levels), column.codes))

        roles, others = ({key: blanked(c) for key, c in some.items()} for some in (self.columns, self.others))
        return replace(self, columns=roles, others=others)

    def blank_rows(self) -> Mask:
        """The rows in which every cell that was read is empty."""
        columns = (*self.columns.values(), *self.others.values())
        return np.asarray(np.logical_and.reduce([column.rows_where(pc.equal(column.levels, "")) for column in columns]))

    def refuse_unfit_ids(self, column: Column, rows: Mask) -> None:
        length = pc.utf8_length(column.levels).to_numpy()
        self.refuse(column, length == 0, "is empty. Fill it in, or remove the row.", rows)
        self.refuse(column, length > MAX_ID_LENGTH, f"has over {MAX_ID_LENGTH} characters, the limit for an id.", rows)
        self.refuse(column, pc.match_substring(column.levels, "\0"), "has a NUL character. Remove it.", rows)
        self.refuse_rounded(column, rows)
        failed = pc.is_in(column.levels, options=_FAILED)
        self.refuse(column, failed, "has an error or a placeholder where an id should be. Fill it in.", rows)
        floats = column.matching(".0", r"^\d+\.0$")
        if floats.any() and column.rows_where(floats)[rows].all() and len(column.texts(rows).unique()) > 2:
            raise UnreadableFileError(
                f"Every id in column `{column.name}` ends in .0, as when pandas has made them floats, and 17.0 is not "
                "17. Export the ids again as text or whole numbers."
            )

    def ids(self, role: str, rows: Mask) -> tuple[list[str], NDArray[np.int32]]:
        """The sorted distinct ids that a column has in `rows`, and each of those rows' index among them."""
        column = self.columns[role].distinct()
        self.refuse_unfit_ids(column, rows)
        order = pc.array_sort_indices(column.levels).to_numpy()
        order, index = order[column.levels_in(rows)[order]], np.zeros(len(order), np.int32)
        index[order] = np.arange(len(order))
        codes = column.codes if rows.all() else column.codes[rows]
        in_order = np.array_equal(order, np.arange(len(index)))  # as a matrix's are, which saves a copy of each cell
        return column.levels.take(order).to_pylist(), np.require(codes, np.int32, "W") if in_order else index[codes]

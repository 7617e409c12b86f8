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

MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", "\\n", "-", ".", "?")
TYPED = "\ufdd0"
"""Where cells travel as text, this precedes one that its file held as a number. Unicode keeps it for such inner use."""
UNCALCULATED = "(formula with no saved value)"
RECALCULATE = "Open the workbook in a spreadsheet program, recalculate it and save it."

Mask = NDArray[np.bool_]
Codes = NDArray[np.int8 | np.int16 | np.int32]

_MISSING = pc.SetLookupOptions(pa.array(MISSING))
_LONGEST_MISSING = max(map(len, MISSING))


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

    def codes_in(self, rows: Mask) -> Codes:
        """Most often that is all of them, which needs no copy."""
        return self.codes if rows.all() else self.codes[rows]

    def texts(self, rows: Mask) -> pa.Array:
        return self.levels.take(self.codes_in(rows))

    def rows_where(self, level_holds: pa.Array | Mask) -> Mask:
        """Spreads a fact about each level over the rows."""
        holds = np.asarray(level_holds, bool)
        if np.count_nonzero(holds) in (0, len(holds)):
            return np.full(len(self.codes), holds.any())
        return holds[self.codes]

    def levels_in(self, rows: Mask) -> Mask:
        """The levels that some of `rows` hold."""
        used = np.zeros(len(self.levels), bool)
        used[self.codes_in(rows)] = True
        return used

    def missing_levels(self) -> Mask:
        """The levels that stand for no value, such as an empty cell or NA."""
        short: Mask = pc.binary_length(self.levels).to_numpy() <= _LONGEST_MISSING
        if short.any():
            texts = self.levels if short.all() else self.levels.filter(short)
            short[short.nonzero()] = np.asarray(pc.is_in(pc.ascii_lower(texts), options=_MISSING), bool)
        return short

    def given_rows(self) -> Mask:
        """The rows that have a value."""
        return self.rows_where(~self.missing_levels())

    def empty_rows(self) -> Mask:
        """The rows that have no text at all, not even NA."""
        return self.rows_where(pc.equal(self.levels, ""))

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

    @property
    def all_columns(self) -> list[Column]:
        return [*self.columns.values(), *self.others.values()]

    def refuse(self, column: Column, faulty_levels: pa.Array | Mask, fault: str, among: Mask | None = None) -> None:
        """Raises for the first row, of those in `among`, that holds a faulty level. The cell is not quoted."""
        if not np.asarray(faulty_levels, bool).any():
            return
        faulty = column.rows_where(faulty_levels) & (True if among is None else among)
        if faulty.any():
            raise UnreadableFileError(f"{self.place(int(faulty.argmax()))}: column `{column.name}` {fault}")

    def refuse_uncalculated(self, column: Column) -> None:
        if column.name == UNCALCULATED:
            raise UnreadableFileError(f"The header has a formula with no saved value. {RECALCULATE}")
        self.refuse(column, pc.equal(column.levels, UNCALCULATED), f"has a formula with no saved value. {RECALCULATE}")

    def blank_rows(self) -> Mask:
        """The rows in which every cell that was read is empty."""
        return np.asarray(np.logical_and.reduce([column.empty_rows() for column in self.all_columns]))

"""A table of text, whatever file it came from."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import accumulate
from typing import Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from app.problems import MissingColumnError, UnreadableFileError

MAX_COLUMNS = 10_000
MAX_CELL_LENGTH = 100_000
MAX_ID_LENGTH = 256
NO_NUL = r"^[^\x00]*$"  # PostgreSQL's text cannot hold one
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
_SPACING = re.compile(r"[\s_.-]+")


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


@dataclass(frozen=True)
class Role:
    """How to find a column: by the name that was given, or else by the first of `preferred`, or by one of `others`."""

    preferred: Sequence[str]
    others: Sequence[str] = ()
    given: str | None = None
    required: bool = True
    lists: bool = False
    """Whether a cell of JSON or Parquet may be a list, which is then read as its JSON text."""

    def without(self, folded: Collection[str]) -> Self:
        """The same, but never one of these columns unless it was given."""
        preferred, others = ([n for n in names if fold(n) not in folded] for names in (self.preferred, self.others))
        return replace(self, preferred=preferred, others=others)

    def matches(self, header: Mapping[str, list[int]]) -> list[int]:
        """The positions of the best candidates, given each folded name's positions."""
        if self.given is not None:
            return header.get(fold(self.given), []) if self.given else []
        for name in _folded(tuple(self.preferred)):
            if name in header:
                return header[name]
        return [position for name in _folded(tuple(self.others)) for position in header.get(name, [])]


@dataclass(frozen=True)
class Wanted:
    """The columns to read: those with a role, under the option that can settle which it is, and any that it `takes`."""

    roles: Mapping[str, Role]
    takes: Callable[[str], bool] = lambda name: False
    expected: Sequence[str] = ()
    """Names, beside the roles', by which the header is recognised."""
    header: Sequence[str] | Literal["find", "none"] = "find"
    """For a text file with no header: its columns' names, or "none" to number them."""

    @property
    def best_score(self) -> int:
        return sum(role.required for role in self.roles.values()) + len(self.expected)

    def score(self, names: Sequence[str]) -> int:
        """How many of the required columns a would-be header has."""
        header = _positions(names)
        roles = sum(bool(role.matches(header)) for role in self.roles.values() if role.required)
        return roles + sum(fold(name) in header for name in self.expected)

    def find(self, names: Sequence[str]) -> "Found":
        """Where the wanted columns are in a header. A column with no name, such as an index, is passed over."""
        if len(names) > MAX_COLUMNS:
            raise UnreadableFileError(f"The file has {len(names):,} columns, and the limit is {MAX_COLUMNS:,}.")
        header, found = _positions(names), dict[str, int]()
        for option, role in self.roles.items():
            positions = role.matches(header)
            positions = [position for position in positions if names[position] == role.given] or positions
            if len(positions) > 1:
                both = listed(names[position] for position in positions)
                raise UnreadableFileError(f"The `{option}` column could be any of {both}. Name it with `{option}=`.")
            if positions and positions[0] in found.values():
                raise UnreadableFileError(f"Column `{names[positions[0]]}` is named twice. Check `{option}=`.")
            if positions:
                found[option] = positions[0]
            elif role.required or role.given:
                raise MissingColumnError(self._absent(option, names))
        rest = [at for at, name in enumerate(names) if name and at not in found.values()]
        others = [at for at in rest if self.takes(names[at])]
        if twice := [names[at] for at in others if len(header[fold(names[at])]) > 1]:
            raise UnreadableFileError(f"More than one column is called `{twice[0]}`. Rename one, or exclude both.")
        return Found(names, found, others, [names[at] for at in sorted({*rest} - {*others})])

    def refuse_given_names(self) -> None:
        """For a format that names its own columns."""
        if not isinstance(self.header, str):
            raise UnreadableFileError("`columns` does not apply to JSON or Parquet, which name theirs. Leave it out.")

    def _absent(self, option: str, names: Sequence[str]) -> str:
        role = self.roles[option]
        # A row in which little is recognised may be data, which a message must not repeat.
        seen = (
            f"The columns are {listed(names)}. "
            if self.score(names) > 1
            else "The file needs a header row that names it. "
        )
        name = role.given or role.preferred[0]
        return f"There is no column `{name}`. {seen}If the column has another name, give it as `{option}=NAME`."


@dataclass(frozen=True)
class Found:
    """Positions in a header."""

    names: Sequence[str]
    roles: dict[str, int]
    others: list[int]
    ignored: list[str]

    @property
    def positions(self) -> list[int]:
        return [*self.roles.values(), *self.others]

    def table(
        self, cells: Callable[[int], pa.ChunkedArray], place: Callable[[int], str], *, headed: bool = True
    ) -> Table:
        """From the dictionary-encoded text at each position."""
        roles = {role: Column.of(self.names[at], cells(at)) for role, at in self.roles.items()}
        others = {self.names[at]: Column.of(self.names[at], cells(at)) for at in self.others}
        table = Table(roles, others, self.ignored, place, headed)
        for column in (*roles.values(), *others.values()):
            long = pc.utf8_length(column.levels).to_numpy() > MAX_CELL_LENGTH
            table.refuse(column, long, f"has over {MAX_CELL_LENGTH:,} characters, the limit for a cell.")
        return table


def fold(name: str) -> str:
    """A column's name without letter case or spacing, so that `Learner ID` is `learner_id`."""
    return _SPACING.sub("", name.casefold()) or name.strip()


@lru_cache(maxsize=256)
def _folded(names: tuple[str, ...]) -> list[str]:
    """Every single event is searched for the same hundred names."""
    return [fold(name) for name in names if name]


def _positions(names: Sequence[str]) -> dict[str, list[int]]:
    positions: dict[str, list[int]] = {}
    for position, name in enumerate(names):
        positions.setdefault(fold(name), []).append(position)
    return positions


def listed(names: Iterable[str]) -> str:
    shown = [f"`{name[:40]}`" for name in names if name]
    return ", ".join(shown[:12]) + (", ..." if len(shown) > 12 else "")

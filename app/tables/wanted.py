"""The columns that a reader wants, and where a header has them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal, Self

import pyarrow as pa
import pyarrow.compute as pc

from app.problems import MissingColumnError, UnreadableFileError
from app.tables.names import fold, listed
from app.tables.table import Column, Table

MAX_COLUMNS = 10_000
MAX_CELLS = 20_000_000  # where a file can leave its empty ones out, so that its size does not bound them
MAX_CELL_LENGTH = 100_000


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
        for column in table.all_columns:
            long = pc.utf8_length(column.levels).to_numpy() > MAX_CELL_LENGTH
            table.refuse(column, long, f"has over {MAX_CELL_LENGTH:,} characters, the limit for a cell.")
        return table


@lru_cache(maxsize=256)
def _folded(names: tuple[str, ...]) -> list[str]:
    """Every single event is searched for the same hundred names."""
    return [fold(name) for name in names if name]


def _positions(names: Sequence[str]) -> dict[str, list[int]]:
    positions: dict[str, list[int]] = {}
    for position, name in enumerate(names):
        positions.setdefault(fold(name), []).append(position)
    return positions

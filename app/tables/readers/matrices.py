"""Matrices, which may lack a header and a column of ids."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import takewhile
from typing import Annotated

import numpy as np
import pyarrow as pa
from pydantic import Field

from app.problems import MissingColumnError, UnreadableFileError
from app.tables.formats.reading import Source
from app.tables.names import fold
from app.tables.parsing.numbers import Numbers, as_numbers
from app.tables.parsing.protected import is_protected
from app.tables.parsing.scores import WORDS
from app.tables.table import MISSING, Column, Mask, Table
from app.tables.wanted import Role, Wanted

SURELY_IDS = 50  # so many scores would have a tie

Header = Annotated[bool | None, Field(description="Whether a matrix has a header, where that cannot be told.")]


def read_matrix(
    source: Source,
    option: str,
    ids: Role,
    *,
    header: bool | None,
    binary: bool,
    beside: Mapping[str, Role] | None = None,
    unused: Callable[[str], bool] = lambda name: False,
) -> tuple[Table, bool]:
    """A table whose `others` are the matrix's columns, and whether its ids are only the rows' positions.

    `option` names the column of ids, and is its role. Rows or columns with no names count from 1. `binary` says that
    cells are 0 or 1. `beside` are further columns that describe a row, and `unused` tells those that will be dropped.
    """
    # A number gives the column's position, in a matrix with no header.
    id_names = [name for name in ([ids.given] if ids.given else [*ids.preferred, *ids.others]) if not name.isdecimal()]
    cells = source(Wanted({}, takes=lambda _: True, expected=id_names, header="none"))
    columns, skip = _under_header(cells, id_names, header=header, binary=binary)
    rows = ~cells.blank_rows()[skip:]
    if not rows.any():
        raise UnreadableFileError("The file has a header and no rows, so there is nothing to read.")
    place = cells.place  # not `cells` itself, so that they can be freed
    table = Table({}, {}, [], lambda row: place(row + skip))
    wanted = Wanted({option: replace(ids, required=False), **(beside or {})}, takes=lambda _: True)
    found = wanted.find([column.name for column in columns])
    for position, column in enumerate(columns):
        if position in found.roles.values() or not unused(column.name):
            table.refuse_uncalculated(column)
    described = {role: columns[position] for role, position in found.roles.items() if role != option}
    at, numbered = found.roles.get(option), False
    if at is None:
        free = [position for position in range(len(columns)) if position not in found.roles.values()]
        guess = _guess_ids([columns[position] for position in free], rows, option, binary=binary)
        at = None if guess is None else free[guess]
        numbered = at is None or _counts(columns[at], rows)
    has_index = at not in (None, 0) and _counts(columns[0], rows)
    others = [columns[other] for other in found.others if other != at and not (other == 0 and has_index)]
    if not cells.headed and not skip:
        others = [replace(column, name=str(number)) for number, column in enumerate(others, start=1)]
    id_column = _positions(option, rows) if at is None else replace(columns[at], name=columns[at].name or option)
    return replace(table, columns={option: id_column, **described}, others={c.name: c for c in others}), numbered


def _under_header(cells: Table, id_names: list[str], *, header: bool | None, binary: bool) -> tuple[list[Column], int]:
    """The columns, named by their first row if that is a header, and how many rows they have lost to it."""
    columns = list(cells.others.values())
    if not columns:
        raise MissingColumnError("The file has no columns, so there is nothing to read.")
    if cells.headed:
        if header is False:
            raise UnreadableFileError("`header=false` does not apply, since the file names its columns. Leave it out.")
        return columns, 0
    first = [" ".join(column.levels[column.codes[0]].as_py().split()) for column in columns]
    if header is None:
        header = not set(map(fold, first)).isdisjoint(map(fold, id_names)) or _is_header(first[1:], binary=binary)
    if not header:
        return columns, 0
    return [replace(c, name=name, codes=c.codes[1:]) for name, c in zip(first, columns, strict=True)], 1


def _positions(name: str, rows: Mask) -> Column:
    """Numbers `rows` from 1, and leaves the others empty."""
    return Column(name, pa.array(["", *map(str, range(1, len(rows) + 1))]), np.cumsum(rows, dtype=np.int32) * rows)


def _as_scores(texts: list[str]) -> tuple[Numbers, Mask]:
    """Each text's number or NaN, and whether it could stand in a cell of scores."""
    numbers = as_numbers(pa.array(texts, pa.string()))[0]
    return numbers, ~np.isnan(numbers) | np.isin([text.lower() for text in texts], [*WORDS, *MISSING])


def _is_header(cells: list[str], *, binary: bool) -> bool:
    numbers, is_score = _as_scores(cells)
    if is_score.sum() * 2 < len(cells):
        return True
    if len(set(cells)) < len(cells) or not (numbers % 1 == 0).all() or numbers.max(initial=0) < 2:
        return False
    if not binary:
        raise UnreadableFileError("The first row could be a header or scores. Add `header=true` or `header=false`.")
    return True


def _guess_ids(columns: list[Column], rows: Mask, option: str, *, binary: bool) -> int | None:
    """Of the columns before the scores, the only one that could hold ids, or else one that counts the rows."""
    leading = takewhile(
        lambda c: is_protected(c.name) or not c.name or _holds_ids(c, rows, option, binary=binary), columns[:-1]
    )
    usable = [at for at, column in enumerate(leading) if not is_protected(column.name)]
    ids = [at for at in usable if not _counts(columns[at], rows)] or usable[:1]
    if len(ids) > 1 or any(len(columns[at].texts(rows).unique()) < rows.sum() for at in ids):
        raise UnreadableFileError(
            f"It is not clear which column holds the ids, or they repeat. Name it with `{option}=`, or add a column "
            f"`{option}_id`."
        )
    return ids[0] if ids else None


def _holds_ids(column: Column, rows: Mask, option: str, *, binary: bool) -> bool:
    """Whether its cells are text that is no score, or whole numbers past 1 of which none repeats."""
    texts = column.texts(rows)
    numbers, is_score = _as_scores(texts.to_pylist())
    if (~is_score).sum() * 2 > len(texts):
        return True
    distinct = len(texts.unique()) == len(texts) and bool((numbers % 1 == 0).all() and numbers.max() > 1)
    if distinct and not binary and len(texts) < SURELY_IDS:
        raise UnreadableFileError(
            f"The first column could hold ids or scores. For ids, add `{option}={column.name}`. For scores, put a "
            "column of ids before it."
        )
    return distinct


def _counts(column: Column, rows: Mask) -> bool:
    """Whether it is an index, as pandas and R write one."""
    numbers = as_numbers(column.texts(rows))[0]
    return bool(len(numbers) > 1 and numbers[0] in (0, 1) and (np.diff(numbers) == 1).all())

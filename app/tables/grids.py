"""Matrices, which may lack a header and a column of ids."""

from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
import pyarrow as pa
from pydantic import Field

from app.problems import UnreadableFileError
from app.tables.files import Source
from app.tables.numbers import as_numbers
from app.tables.scores import WORDS
from app.tables.table import MISSING, Column, Mask, Role, Table, Wanted

SURELY_IDS = 50  # so many scores would have a tie

Header = Annotated[bool | None, Field(description="Whether a matrix has a header, where that cannot be told.")]


@dataclass(frozen=True)
class Grid:
    """`table.others` are the matrix's columns, and its one role has the rows' ids. What has none counts from 1."""

    table: Table
    numbered: bool
    """Whether the ids are only the rows' positions."""

    @classmethod
    def read(cls, source: Source, option: str, ids: Role, *, header: bool | None, binary: bool) -> Self:
        """`option` is the one that names the column of ids. `binary` says that cells are 0 or 1."""
        table = source(Wanted({}, takes=lambda _: True, header="none"))
        columns, skip = list(table.others.values()), 0
        if not table.headed:
            first = [column.levels[column.codes[0]].as_py() for column in columns]
            if _is_header(first[1:], binary=binary) if header is None else header:
                columns, skip = [Column(name, c.levels, c.codes[1:]) for name, c in zip(first, columns, strict=True)], 1
        rows = ~table.blank_rows()[skip:]
        if not rows.any():
            raise UnreadableFileError("The file has a header and no rows, so there is nothing to read.")
        found = Wanted({option: replace(ids, required=False)}, takes=lambda _: True).find([c.name for c in columns])
        at = found.roles.get(option)
        if at is None and (not columns[0].name or _holds_ids(columns[0], rows, option, binary=binary)):
            at = 0
        others = [columns[other] for other in found.others if other != at]
        if not table.headed and not skip:
            others = [replace(column, name=str(number)) for number, column in enumerate(others, start=1)]
        positions = np.cumsum(rows, dtype=np.int32)
        id_column = Column(option, pa.array(np.arange(len(rows) + 1)).cast(pa.string()), positions * rows)
        numbered = at is None or (not columns[at].name and _counts(columns[at], rows))
        roles = {option: id_column if at is None else replace(columns[at], name=columns[at].name or option)}
        return cls(Table(roles, {c.name: c for c in others}, [], lambda row: table.place(row + skip)), numbered)


def _is_header(cells: list[str], *, binary: bool) -> bool:
    numbers, _ = as_numbers(pa.array(cells, pa.string()))
    is_value = ~np.isnan(numbers) | np.isin([cell.lower() for cell in cells], [*WORDS, *MISSING])
    if is_value.sum() * 2 < len(cells):
        return True
    if len(set(cells)) < len(cells) or not (numbers % 1 == 0).all() or numbers.max(initial=0) < 2:
        return False
    if not binary:
        raise UnreadableFileError("The first row could be a header or scores. Add `header=true` or `header=false`.")
    return True


def _holds_ids(column: Column, rows: Mask, option: str, *, binary: bool) -> bool:
    """Whether its cells are text that is no score, or whole numbers past 1 of which none repeats."""
    texts = column.levels.take(column.codes[rows])
    numbers, _ = as_numbers(texts)
    is_score = np.isin([text.lower() for text in texts.to_pylist()], [*WORDS, *MISSING])
    if (np.isnan(numbers) & ~is_score).sum() * 2 > len(texts):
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
    numbers = as_numbers(column.levels.take(column.codes[rows]))[0]
    return bool(numbers[0] in (0, 1) and (np.diff(numbers) == 1).all())

"""Pseudo-groups: readable, overlapping sets of records, each defined by one column.

A free choice of group for each record, as in FairWISA's max step, finds the records that the model gets wrong, and
training against that widens real gaps. A group that is a function of the features cannot do so.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from app.core.errors import UnsuitableDataError
from app.core.tabular.data.encoding import FIRST, MISSING, Encoder, Field
from app.core.tabular.data.table import Categorical, Column, FeatureTable, Numeric

LEAST_SHARE = 0.1
"""A group and the rest each hold at least this share of the records."""
LEAST_GUARD_SHARE = 0.02
BANDS = 3
MOST_GROUPS = 64
LEADING = 6
"""So many top-ranked groups get a head in FairInt's reconstructor, and make up a version's L_fair."""


@dataclass(frozen=True)
class Group:
    """The records whose `column` is `level`, or lies in [`low`, `high`). With none of the three: is missing."""

    column: str
    level: str | None = None
    low: float | None = None
    high: float | None = None

    @property
    def name(self) -> str:
        if self.level is not None:
            return f"{self.column} = {self.level}"
        low, high = (None if edge is None else repr(edge).removesuffix(".0") for edge in (self.low, self.high))
        if low and high:
            return f"{low} <= {self.column} < {high}"
        return f"{self.column} {f'>= {low}' if low else f'< {high}' if high else 'is missing'}"

    def members(self, column: Column) -> NDArray[np.bool_]:
        """Which records belong, (records,)."""
        ranged = self.low is not None or self.high is not None
        if isinstance(column, Categorical) and not ranged:
            return np.array([*(level == self.level for level in column.levels), self.level is None])[column.codes]
        if isinstance(column, Numeric) and self.level is None:
            if not ranged:
                return np.isnan(column.values)
            above = column.values >= (-np.inf if self.low is None else self.low)
            return above if self.high is None else above & (column.values < self.high)
        raise UnsuitableDataError(f"The group {self.name!r} does not fit its column's type. Infer the groups again.")


def membership(groups: Sequence[Group], table: FeatureTable) -> NDArray[np.bool_]:
    """The pseudo-group matrix, (records, groups)."""
    matrix = np.empty((len(groups), len(table)), np.bool_)
    for position, group in enumerate(groups):
        if group.column not in table.columns:
            raise UnsuitableDataError(f"The group {group.name!r} names an absent column. Infer the groups again.")
        matrix[position] = group.members(table.columns[group.column])
    return np.ascontiguousarray(matrix.T)


def candidates(field: Field, column: Column) -> list[Group]:
    """A column's levels or terciles, and its missing values, where they hold 10% to 90% of the records."""
    least = LEAST_SHARE * len(column)
    return [group for group, size in _sized(field, column) if least <= size <= len(column) - least]


def guards(groups: Sequence[Group], encoder: Encoder, table: FeatureTable) -> list[Group]:
    """The largest parts of the groups' columns that are too small to be groups. Their gaps are not to widen.

    Left free, they are the cheapest way to close a group's gap: raising `Wife` closes the gap between `Husband` and
    the rest, and opens one between women and men.
    """
    columns = {group.column for group in groups}
    sized = [pair for f in encoder.fields if f.name in columns for pair in _sized(f, table.columns[f.name])]
    small = [pair for pair in sized if LEAST_GUARD_SHARE <= pair[1] / len(table) < LEAST_SHARE]
    return [group for group, _ in sorted(small, key=lambda pair: -pair[1]) if group not in groups][:MOST_GROUPS]


def _sized(field: Field, column: Column) -> list[tuple[Group, int]]:
    """A column's parts, the smallest first: of two that are each other's rest, the minority is the one to name."""
    counts = np.bincount(field.tokens(column), minlength=field.size)
    return sorted([*_parts(field, counts[FIRST:]), (Group(field.name), int(counts[MISSING]))], key=lambda pair: pair[1])


def _parts(field: Field, counts: NDArray[np.intp]) -> Iterator[tuple[Group, int]]:
    if field.kind == "categorical":
        yield from ((Group(field.name, level), int(count)) for level, count in zip(field.levels, counts, strict=True))
    elif field.edges:
        # Cuts are the encoder's own edges, so a group's definition gives away no more than the version does.
        below = counts.cumsum()[:-1]
        cuts = sorted({int(np.abs(below - counts.sum() * band / BANDS).argmin()) + 1 for band in range(1, BANDS)})
        edges = (None, *field.edges, None)
        for first, last in pairwise((0, *cuts, len(counts))):
            yield Group(field.name, low=edges[first], high=edges[last]), int(counts[first:last].sum())

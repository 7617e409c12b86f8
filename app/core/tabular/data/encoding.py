"""Columns to tokens: a number's bin, or a category's level.

An encoder travels in a version, so it holds nothing that belongs to a few people. Every bin and every named level
covers at least `LEAST_COUNT` training records, and an edge lies strictly between two training values.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from app.core.errors import UnsuitableDataError
from app.core.progress import Progress, ignore
from app.core.tabular.data.table import Categorical, Column, FeatureTable, Numeric

LEAST_COUNT = 10
MOST_BINS = 128
MOST_LEVELS = 1024
MISSING, OTHER, FIRST = 0, 1, 2
"""A column's tokens: a missing value, a rare or unseen level, and then its bins or levels."""

Kind = Literal["numeric", "categorical"]


@dataclass(frozen=True)
class Field:
    """One column's encoder. It has `edges` if it is numeric, and `levels` if not."""

    name: str
    kind: Kind
    edges: tuple[float, ...] = ()
    levels: tuple[str, ...] = ()

    @classmethod
    def fit(cls, name: str, column: Column) -> Self:
        if isinstance(column, Numeric):
            return cls(name, "numeric", edges=bin_edges(column.values))
        counts = np.bincount(column.codes + 1, minlength=len(column.levels) + 1)[1:]
        common = sorted((-counts[code], column.levels[int(code)]) for code in np.flatnonzero(counts >= LEAST_COUNT))
        return cls(name, "categorical", levels=tuple(level for _, level in common[:MOST_LEVELS]))

    @property
    def size(self) -> int:
        """The number of its tokens."""
        return FIRST + (len(self.edges) + 1 if self.kind == "numeric" else len(self.levels))

    def tokens(self, column: Column) -> NDArray[np.intp]:
        """Each record's token, counted within this column."""
        if isinstance(column, Numeric) and self.kind == "numeric":
            return np.where(np.isnan(column.values), MISSING, FIRST + self._edges.searchsorted(column.values, "right"))
        if isinstance(column, Categorical) and self.kind == "categorical":
            # The last entry is the one that code -1 finds.
            return np.array([*(self._token.get(level, OTHER) for level in column.levels), MISSING])[column.codes]
        raise UnsuitableDataError(f"The column {self.name!r} was {self.kind} in training. Give it as {self.kind}.")

    @cached_property
    def _edges(self) -> NDArray[np.float64]:
        return np.array(self.edges, np.float64)

    @cached_property
    def _token(self) -> dict[str, int]:
        return {level: token for token, level in enumerate(self.levels, FIRST)}


@dataclass(frozen=True)
class Encoder:
    """The encoders of all columns. Their tokens are numbered in one sequence."""

    fields: tuple[Field, ...]

    @classmethod
    def fit(cls, table: FeatureTable, progress: Progress = ignore) -> Self:
        """Leaves out the columns that give every record the same token, since nothing can be learnt from them."""
        fields = []
        for done, name in enumerate(sorted(table.columns)):
            progress(done / len(table.columns))
            field = Field.fit(name, table.columns[name])
            if np.ptp(field.tokens(table.columns[name])):
                fields.append(field)
        if not fields:
            raise UnsuitableDataError(
                f"No column has two values or ranges that each hold {LEAST_COUNT} records. Add columns or records."
            )
        return cls(tuple(fields))

    @classmethod
    def from_json(cls, described: list[dict[str, Any]]) -> Self:
        """The encoder whose fields `dataclasses.asdict` described. Raises ValueError if it is not valid."""
        fields = [Field(d["name"], d["kind"], tuple(map(float, d["edges"])), tuple(d["levels"])) for d in described]
        for field in fields:
            texts = all(isinstance(text, str) for text in (field.name, *field.levels))
            rising = all(low < high for low, high in pairwise((-math.inf, *field.edges, math.inf)))
            if not (texts and rising and field.kind in ("numeric", "categorical")):
                raise ValueError("a column's encoder is not valid")
        if not fields or len({field.name for field in fields}) < len(fields):
            raise ValueError("its columns are absent or repeated")
        return cls(tuple(fields))

    @cached_property
    def names(self) -> list[str]:
        return [field.name for field in self.fields]

    @cached_property
    def starts(self) -> NDArray[np.int32]:
        """Each column's first token, (columns,)."""
        return np.array([0, *accumulate(field.size for field in self.fields[:-1])], np.int32)

    @property
    def size(self) -> int:
        """The number of tokens in all."""
        return sum(field.size for field in self.fields)

    def encode(self, table: FeatureTable, progress: Progress = ignore) -> NDArray[np.int32]:
        """Each record's tokens, (records, columns). Columns that it does not know are ignored."""
        tokens = np.empty((len(self.fields), len(table)), np.int32)
        for position, field in enumerate(self.fields):
            progress(position / len(self.fields))
            if field.name not in table.columns:
                raise UnsuitableDataError(f"The column {field.name!r} is absent. Give it, with nulls where unknown.")
            tokens[position] = field.tokens(table.columns[field.name])
        return np.add(tokens.T, self.starts, order="C")


def bin_edges(values: NDArray[np.float64]) -> tuple[float, ...]:
    """Edges of bins of about equal count, in which a value that is common enough has a bin to itself."""
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    if len(distinct) < 2:
        return ()
    # A spike, such as all the zeros, fills one bin however tall it is, and leaves the other bins to the other values.
    target = counts.sum() / MOST_BINS
    for _ in range(10):
        target = max(LEAST_COUNT, np.minimum(counts, target).sum() / MOST_BINS)
    below, edges, filled = counts.cumsum(), [], 0
    while (last := int(below.searchsorted(filled + math.ceil(target)))) < len(distinct):
        if counts[last] >= target and below[last] - counts[last] - filled >= LEAST_COUNT:
            last -= 1
        filled = below[last]
        if below[-1] - filled < LEAST_COUNT:
            break
        edges.append(_round_between(float(distinct[last]), float(distinct[last + 1])))
    return tuple(edge for edge in edges if edge is not None)


def _round_between(low: float, high: float) -> float | None:
    """A number of few digits strictly between two others, or None if they are neighbouring floats."""
    rounded = (float(f"{low / 2 + high / 2:.{digits}g}") for digits in range(1, 18))
    return next((edge for edge in rounded if low < edge < high), None)

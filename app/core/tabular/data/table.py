"""What the core takes: typed columns and, for training, a label and a key for each record."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.bool_] | NDArray[np.intp] | slice


@dataclass(frozen=True)
class Numeric:
    """A column of numbers. NaN is a missing value."""

    values: NDArray[np.float64]

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Rows) -> Self:
        return type(self)(self.values[rows])


@dataclass(frozen=True)
class Categorical:
    """A column of categories, each an index into `levels`, whose texts are distinct. -1 is a missing value."""

    codes: NDArray[np.int32]
    levels: Sequence[str]

    @classmethod
    def of(cls, texts: Sequence[str | None]) -> Self:
        """The column that holds `texts`. None is a missing value."""
        code: dict[str, int] = {}
        codes = [-1 if text is None else code.setdefault(text, len(code)) for text in texts]
        return cls(np.array(codes, np.int32), list(code))

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: Rows) -> Self:
        return type(self)(self.codes[rows], self.levels)


Column = Numeric | Categorical


@dataclass(frozen=True)
class FeatureTable:
    """Named columns of one length."""

    columns: Mapping[str, Column]

    def __post_init__(self) -> None:
        if len({len(column) for column in self.columns.values()}) > 1:
            raise ValueError("The columns of a table must have one length.")

    def __len__(self) -> int:
        return next((len(column) for column in self.columns.values()), 0)

    def take(self, rows: Rows) -> Self:
        return type(self)({name: column.take(rows) for name, column in self.columns.items()})


@dataclass(frozen=True)
class Records:
    """A table to train on."""

    table: FeatureTable
    label: NDArray[np.bool_]
    key: NDArray[np.int64]
    """Stays with its record through appends and erasures. Records that share a key are held out together."""

    def __post_init__(self) -> None:
        if len(self.label) != len(self.key) or (self.table.columns and len(self.table) != len(self.key)):
            raise ValueError("Every record needs one label and one key.")

    def __len__(self) -> int:
        return len(self.label)

    def take(self, rows: Rows) -> Self:
        return type(self)(self.table.take(rows), self.label[rows], self.key[rows])

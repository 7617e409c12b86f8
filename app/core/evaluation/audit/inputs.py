"""What an audit takes: predictions with their truth, and the group of each person."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indexes = NDArray[np.integer]
Mask = NDArray[np.bool_]

UNKNOWN = -1


@dataclass(frozen=True)
class Judged:
    """Parallel arrays, one entry per prediction. A person is a learner, or a record's id."""

    person: Indexes
    label: Mask
    predicted: Mask
    chance: Floats | None = None
    exercise: Indexes | None = None

    def take(self, chosen: Mask | Indexes) -> Self:
        return type(self)(**{name: None if array is None else array[chosen] for name, array in vars(self).items()})  # type: ignore[arg-type]


@dataclass(frozen=True)
class Attribute:
    """Each person's index into `levels`, or UNKNOWN."""

    name: str
    levels: list[str]
    codes: Indexes

    @classmethod
    def in_bands(cls, name: str, values: Floats, bands: int) -> Self:
        """Bands of about equal size, each named by its range. Equal values share a band, and NaN is unknown."""
        known = ~np.isnan(values)
        ordered = np.sort(values[known])
        edges = np.unique(np.quantile(ordered, np.linspace(0, 1, bands + 1)[1:], method="lower"))
        if len(edges) == 1 and ordered[0] < edges[0]:  # most people have the top value, so the rest are one band
            edges = np.append(ordered[ordered < edges[0]][-1], edges)
        ends = [0, *ordered.searchsorted(edges, "right")]
        levels = [f"{ordered[first]:.12g} to {ordered[last - 1]:.12g}" for first, last in pairwise(ends)]
        return cls(name, levels, np.where(known, edges.searchsorted(values), UNKNOWN))

    def take(self, people: Indexes) -> Self:
        """For other people, each given as an index into these, or as UNKNOWN."""
        return type(self)(self.name, self.levels, np.append(self.codes, UNKNOWN)[people])

    def crossed(self, other: Self) -> Self:
        """The intersection, with a level for each combination that occurs."""
        known, width = (self.codes != UNKNOWN) & (other.codes != UNKNOWN), len(other.levels)
        both, codes = self.codes.astype(np.int64) * width + other.codes, np.full(len(known), UNKNOWN)
        found, codes[known] = np.unique(both[known], return_inverse=True)
        levels = [f"{self.levels[code // width]} & {other.levels[code % width]}" for code in found.tolist()]
        return type(self)(f"{self.name} & {other.name}", levels, codes)


def members(codes: Indexes, levels: int) -> list[Indexes]:
    """The positions that hold each of the codes from 0 up to `levels`."""
    order = codes.astype(np.int32 if levels >= 2**15 else np.int16).argsort(kind="stable")  # short ones sort by radix
    return [order[first:last] for first, last in pairwise(codes[order].searchsorted(np.arange(levels + 1)))]

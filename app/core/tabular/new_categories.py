"""How many new records have a category that has arrived since training.

A version names no rare category, since one can identify a person. So a category that it lacks need not be new, and what
counts is whether such categories have become more common than they were.
"""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from app.core.tabular.data.encoding import LEAST_COUNT, MOST_LEVELS, OTHER, Field
from app.core.tabular.data.holdout import is_held_out
from app.core.tabular.data.table import Categorical, FeatureTable, Records
from app.core.tabular.model import RecordModel

ERRORS = 3.0
"""A rise counts from so many standard errors."""
LUCK = 2.5
"""A category that is this many times as common as training asks goes unnamed about once in 5,000 times."""


@dataclass(frozen=True)
class Rarity:
    """Of the held-out records, how many have a category that the version lacks, by column. It holds no value."""

    held_out: int
    rare: dict[str, int]

    @classmethod
    def of(cls, model: RecordModel, parts: Iterable[Records]) -> Self:
        """From the records that it was trained on. Only the held-out ones had no say in which categories are named."""
        held_out, rare = 0, Counter[str]()
        for records in parts:
            table = records.table.take(is_held_out(records, model.held_out_share, model.seed))
            held_out += len(table)
            rare.update({field.name: int(_unnamed(field, column).sum()) for field, column in _categories(model, table)})
        return cls(held_out, dict(rare))


def novel_count(model: RecordModel, table: FeatureTable, rarity: Rarity, trained_on: int) -> float:
    """An estimate, for new records and a version that was trained on `trained_on`."""
    novel = np.zeros(len(table))
    for field, column in _categories(model, table):
        unnamed = _unnamed(field, column)
        common = unnamed & _common(field, column, trained_on * (1 - model.held_out_share))
        rest = unnamed[~common]
        excess = _excess(int(rest.sum()), len(rest), rarity.rare.get(field.name, 0), rarity.held_out)
        novel = np.maximum(novel, np.where(common, 1, unnamed * excess))
    return float(novel.sum())


def _categories(model: RecordModel, table: FeatureTable) -> list[tuple[Field, Categorical]]:
    columns = ((field, table.columns.get(field.name)) for field in model.encoder.fields)
    return [(field, column) for field, column in columns if isinstance(column, Categorical)]


def _unnamed(field: Field, column: Categorical) -> NDArray[np.bool_]:
    return np.asarray(field.tokens(column) == OTHER)


def _excess(now: int, count: int, then: int, held_out: int) -> float:
    """The share of the unnamed values that the rare ones do not explain, or 0 where chance could."""
    if not (now and held_out):
        return 0
    share, usual, pooled = now / count, then / held_out, (now + then) / (count + held_out)
    if share - usual <= ERRORS * math.sqrt(pooled * (1 - pooled) * (1 / count + 1 / held_out)):
        return 0
    return (share - usual) / (1 - usual) / share


def _common(field: Field, column: Categorical, fitted: float) -> NDArray[np.bool_]:
    """Which records have a category so common that training would have named it, had it been so then."""
    named_from = max(LEAST_COUNT / fitted, 1 / MOST_LEVELS if len(field.levels) == MOST_LEVELS else 0)
    most = LUCK * named_from * len(column)
    counts = np.bincount(column.codes + 1)[column.codes + 1]
    return np.asarray(counts >= max(LEAST_COUNT, most + ERRORS * math.sqrt(most)))

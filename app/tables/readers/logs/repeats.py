"""Rows of a log that repeat others: further attempts, and one answer that is listed for each of its concepts."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from app.tables.parsing.numbers import Decimal, read_numbers
from app.tables.parsing.times import Times
from app.tables.table import Mask, Table

BLOCK_ROWS = 1 << 20


def count_repeats(learner: NDArray[np.int32], exercise: NDArray[np.int32], learners: int, exercises: int) -> int:
    kind = np.int32 if learners * exercises < 2**31 else np.int64
    # In the order of its learners, a log can be counted a few of them at a time, which saves memory.
    starts = learner.searchsorted(learner[::BLOCK_ROWS]) if (learner[1:] >= learner[:-1]).all() else [0]
    repeats = 0
    for start, end in pairwise([*starts, len(learner)]):
        pairs = np.multiply(learner[start:end], exercises, dtype=kind) + exercise[start:end]
        pairs.sort()
        repeats += int(np.count_nonzero(pairs[1:] == pairs[:-1]))
    return repeats


def distinct_answers(
    table: Table,
    answered: Mask,
    learner: NDArray[np.int32],
    exercise: NDArray[np.int32],
    correct: Mask,
    time: Times | None,
    decimal: Decimal,
) -> NDArray[np.intp] | slice:
    """Which of the answered rows to keep, and in what order. Rows that are alike in all four may be one answer.

    With `order_id`, those that share one are. Otherwise they are where they name different concepts.
    """
    if table.columns.keys().isdisjoint(("order", "concept")):
        return slice(None)
    alike = [
        learner.astype(np.int64) << 32 | exercise.astype(np.int64) << 1 | correct,
        *([] if time is None else [time]),
    ]
    if order := table.columns.get("order"):
        numbers = read_numbers(table, order, decimal)
        table.refuse(order, np.isnan(numbers), "is not a number. Correct it, or remove the column.", answered)
        return _firsts([numbers[order.codes_in(answered)], *alike])[0]
    _, nth = _firsts([*alike, table.columns["concept"].distinct().codes_in(answered)])
    return np.sort(_firsts([*alike, nth])[0])


def _firsts(keys: list[NDArray[np.generic]]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The first row of each distinct set of keys, sorted by them, and how many equal rows come before each row."""
    order = np.lexsort(keys[::-1])
    opens = np.append(True, np.logical_or.reduce([key[order][1:] != key[order][:-1] for key in keys]))
    nth = np.empty_like(order)
    nth[order] = np.arange(len(order)) - np.flatnonzero(opens)[opens.cumsum() - 1]
    return order[opens], nth

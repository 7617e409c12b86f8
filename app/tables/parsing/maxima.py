"""Columns of maxima. An answer is right or wrong, so 1 out of 10 must not be read as a 1."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from app.tables.names import fold
from app.tables.parsing.numbers import Decimal, read_numbers
from app.tables.parsing.scores import score_levels
from app.tables.table import Table
from app.tables.wanted import Role

MARKS_NAMES = ("score", "points", "marks", "mark", "grade", "total")
EARNED_NAMES = (*MARKS_NAMES, "raw_score", "points_earned", "earned_points", "points_awarded", "marks_awarded")
MAXIMUM_NAMES = (
    *(f"{most}_{marks}" for most in ("max", "maximum", "possible", "full") for marks in MARKS_NAMES),
    *(f"{marks}_{most}" for most in ("max", "maximum", "possible", "available", "out_of") for marks in MARKS_NAMES),
    *("out_of", "max", "maximum", "possible", "max_possible", "max_possible_score", "max_raw_score"),
    *("total_points", "total_marks", "points_total", "marks_total", "result_score_max"),
)

ROLE = "max_score"
MAXIMUM = Role(MAXIMUM_NAMES, required=False)

_MARKS = frozenset(map(fold, EARNED_NAMES))


def checked_against_maxima(
    table: Table, role: str, pass_mark: float | None, decimal: Decimal, *, remembered: bool = False
) -> Table:
    """Refuses scores, in the column with `role`, that cannot be judged. The maxima then join the ignored columns."""
    if (maxima := table.columns.get(ROLE)) is None:
        return table
    scores = table.columns.get(role)
    # Beside `score` and its maximum, a column such as `correct` is a verdict that stands by itself.
    if scores and (pass_mark is not None or fold(scores.name) in _MARKS or not has_marks(table.ignored)):
        numbers, is_word = score_levels(table, scores, decimal)
        most, rows = read_numbers(table, maxima, decimal), scores.rows_where(~is_word & ~np.isnan(numbers))
        if pass_mark is None:
            fault = (
                "has a maximum other than 1, and an answer is either right or wrong. Add `pass_mark`, the least score "
                "that counts as right, or give a column `correct` of true and false."
            )
            table.refuse(maxima, (most != 1) & ~maxima.missing_levels(), fault, rows)
        else:
            fault = (
                f"has a maximum under the pass mark of {pass_mark:g}, so full marks would count as wrong. Send the "
                "rows of each maximum with their own `pass_mark`, or give a column `correct` of true and false."
            )
            table.refuse(maxima, most < pass_mark, fault, rows)
            if remembered and pass_mark < 1:
                fault = "has a maximum over 1, and the dataset's pass mark is under 1. Give this file's `pass_mark`."
                table.refuse(maxima, most > 1, fault, rows)
    return set_aside(table)


def set_aside(table: Table) -> Table:
    """The table with any column of maxima among the ignored ones."""
    columns = dict(table.columns)
    maxima = columns.pop(ROLE, None)
    return replace(table, columns=columns, ignored=[*table.ignored, maxima.name]) if maxima else table


def has_marks(names: Iterable[str]) -> bool:
    return not _MARKS.isdisjoint(map(fold, names))

"""Response logs as a matrix, with a row for each learner and a column for each exercise."""

import re
from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.problems import UnreadableFileError
from app.tables.numbers import Decimal
from app.tables.protected import is_protected, words
from app.tables.scores import read_scores, score_levels
from app.tables.table import Column, Table, fold, listed

SCORE_COLUMN = "score"

# The last word of a name that describes a learner or sums up their row.
_NOT_EXERCISES = """
    average booklet class cohort country date duration email form grade group id language mean name percent percentage
    rank school score section ses sum teacher time timestamp total version weight year
"""
_DESCRIBING = re.compile(r"\b(total|average)\b|^(year|class|term)$")  # with a number too, as in `Total (of 20)`
_NOT_LEARNERS = (
    r"^((class )?(totals?|average|mean|median)|sum|max(imum)?\.? (points|marks?|score)|points possible|out of):?$"
)


def as_long(
    table: Table, *, exclude: Collection[str], keep: Collection[str], pass_mark: float | None, decimal: Decimal
) -> Table:
    """The matrix as a log of one row for each cell. `exclude` and `keep` hold folded names."""
    columns = [
        column
        for name, column in table.others.items()
        if fold(name) not in exclude and (fold(name) in keep or _may_be_exercise(table, column, decimal))
    ]
    if not columns:
        raise UnreadableFileError("No column holds scores. Give 1 or 0 in each cell, or name exercises in `keep=`.")
    unnumbered = [column.name for column in columns if not _has_digit(column.name) and fold(column.name) not in keep]
    if unnumbered and any(_has_digit(column.name) for column in columns):
        raise UnreadableFileError(
            f"Unlike the other exercises, {listed(unnumbered)} {'has' if len(unnumbered) == 1 else 'have'} no number. "
            "Name exercises in `keep=`, and other columns in `exclude=`."
        )
    learner = table.columns["learner"]
    summing = pc.match_substring_regex(learner.levels, _NOT_LEARNERS, ignore_case=True)
    table.refuse(learner, summing, "names a row of totals or maximum marks, not a learner. Remove the row.")
    for column in columns:
        try:
            read_scores(table, column, column.rows_where(~column.missing_levels()), pass_mark, decimal)
        except UnreadableFileError as error:
            raise UnreadableFileError(f"{error} If it is not an exercise, name it in `exclude=`.") from None
    width = len(columns)
    offsets = np.cumsum([0, *(len(column.levels) for column in columns[:-1])], dtype=np.int32)
    cells = (np.column_stack([column.codes for column in columns]) + offsets).ravel()
    names = [column.name for column in columns]
    roles = {
        "learner": Column(learner.name, learner.levels, learner.codes.repeat(width)),
        "exercise": Column(
            "exercise_id", pa.array(names), np.tile(np.arange(width, dtype=np.int32), len(learner.codes))
        ),
        "correct": Column(SCORE_COLUMN, pa.concat_arrays([column.levels for column in columns]), cells),
    }
    return Table(
        roles, {}, [name for name in table.others if name not in set(names)], lambda row: table.place(row // width)
    )


def _may_be_exercise(table: Table, column: Column, decimal: Decimal) -> bool:
    described = not _has_digit(column.name) and set(words(column.name)[-1:]) & set(_NOT_EXERCISES.split())
    if described or _DESCRIBING.search(" ".join(words(column.name))) or is_protected(column.name):
        return False
    scores = column.rows_where(~np.isnan(score_levels(table, column, decimal)[0])).sum()
    return bool(2 * scores >= column.rows_where(~column.missing_levels()).sum())


def _has_digit(name: str) -> bool:
    return any(letter.isdigit() for letter in name)

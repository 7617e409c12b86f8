"""Response logs as a matrix, with a row for each learner and a column for each exercise."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.problems import UnreadableFileError
from app.tables.formats.reading import Source
from app.tables.names import fold, listed, named
from app.tables.options import refuse_absent, refuse_unused
from app.tables.parsing import maxima
from app.tables.parsing.ids import read_ids
from app.tables.parsing.numbers import Decimal
from app.tables.parsing.protected import is_protected, words
from app.tables.parsing.scores import read_scores, score_levels
from app.tables.readers.logs.options import ResponseOptions
from app.tables.readers.matrices import read_matrix
from app.tables.readers.usual_columns import ID_NAMES, usual
from app.tables.table import Codes, Column, Table
from app.tables.wanted import Role

SCORE_COLUMN = "score"
OWN_OPTIONS = ("exclude", "keep")

# The last word of a name that describes a learner or sums up their row.
_NOT_EXERCISES = """
    average booklet class cohort country date duration email form grade group id language mean name percent percentage
    rank school score section ses sum teacher time timestamp total version weight year
"""
_DESCRIBING = re.compile(r"\b(total|average)\b|^(year|class|term)$")  # with a number too, as in `Total (of 20)`
_NOT_LEARNERS = (
    r"^((class )?(totals?|average|mean|median)|sum|"
    r"max(imum)?\.?[ _]?(points|marks?|score)|points[ _]possible|out[ _]of):?$"
)


@dataclass(frozen=True)
class WideMatrix:
    """The scores, at a byte or two for each cell."""

    table: Table  # the columns that describe a row
    exercises: list[str]
    levels: pa.Array  # as `Column.marked` gives them. The first is no answer
    cells: Codes  # (rows, exercises), pointing into `levels`

    @classmethod
    def read(
        cls, source: Source, given: ResponseOptions, options: ResponseOptions, time: Role, *, appending: bool
    ) -> Self:
        """`options` are those that were given, over those that are remembered."""
        refuse_unused(given, ("exercise", "correct", "concept"), "a matrix, whose columns are its exercises")
        ids = usual(ID_NAMES, given.learner, options.learner)
        pass_mark = options.pass_mark if given.pass_mark is not None or options.correct == SCORE_COLUMN else None
        exclude, keep = named(options.exclude), named(options.keep)
        beside = {"time": time.without([*exclude, *keep]), maxima.ROLE: maxima.MAXIMUM.without([*exclude, *keep])}
        unused = partial(_is_dropped, exclude=exclude, keep=keep)
        table, numbered = read_matrix(
            source, "learner", ids, header=given.header, binary=pass_mark is None, beside=beside, unused=unused
        )
        if numbered and appending:
            raise UnreadableFileError(
                "The matrix has no column of learner ids, so its rows would be taken for the dataset's earlier "
                "learners. Add a column `learner_id`, or use a new dataset."
            )
        refuse_absent(given, OWN_OPTIONS, (column.name for column in table.all_columns))
        if maxima.has_marks(table.others):  # beside a learner's total, the maximum is the whole test's
            table = maxima.set_aside(table)
        return cls._of(table, _exercises(table, exclude, keep, given.decimal), pass_mark, given.decimal)

    @classmethod
    def _of(cls, table: Table, columns: list[Column], pass_mark: float | None, decimal: Decimal) -> Self:
        learner = table.columns["learner"]
        summing = pc.match_substring_regex(learner.levels, _NOT_LEARNERS, ignore_case=True)
        table.refuse(learner, summing, "names a row of totals or maximum marks, not a learner. Remove the row.")
        names = dict.fromkeys(column.name for column in columns)
        table = replace(
            table, others={}, ignored=[name for name in (*table.others, *table.ignored) if name not in names]
        )
        for column in columns:
            try:
                read_scores(table, column, column.given_rows(), pass_mark, decimal)
            except UnreadableFileError as error:
                raise UnreadableFileError(f"{error} If it is not an exercise, name it in `exclude=`.") from None
        texts = [pc.if_else(column.levels_in(column.given_rows()), column.marked(), "") for column in columns]
        encoded = pa.concat_arrays([pa.array([""]), *texts]).dictionary_encode()
        recoded = np.split(encoded.indices.to_numpy()[1:], np.cumsum([len(some) for some in texts[:-1]], dtype=int))
        cells = np.empty((len(learner.codes), len(columns)), np.min_scalar_type(-len(encoded.dictionary)))
        for at, (column, codes) in enumerate(zip(columns, recoded, strict=True)):
            cells[:, at] = codes[column.codes]
        return cls(table, list(names), encoded.dictionary, cells)

    def unanswered(self) -> int:
        """An empty row is nobody's, so it does not count."""
        return int(np.count_nonzero(self.cells[~self.table.columns["learner"].empty_rows()] == 0))

    def as_long(self) -> Table:
        """A log of one row for each answer. It is in the order of the learners' ids, in which it will be stored."""
        answering = np.asarray(self.cells.any(1))
        learner_ids, learner = read_ids(self.table, "learner", answering)
        order = learner.argsort(kind="stable")
        rows = np.flatnonzero(answering)[order]
        answered = self.cells[rows] > 0
        counts = answered.sum(1)
        exercise_ids, exercise = np.unique(np.array(self.exercises, object), return_inverse=True)
        roles = {
            role: replace(column, codes=column.codes[rows].repeat(counts))
            for role, column in self.table.columns.items()
            if role != "learner"
        }
        scores = Column.from_marked(SCORE_COLUMN, self.levels, self.cells[rows][answered])
        exercises = np.broadcast_to(exercise.astype(np.int32), answered.shape)[answered]
        name, ends, place = self.table.columns["learner"].name, counts.cumsum(), self.table.place
        return Table(
            {
                "learner": Column(name, pa.array(learner_ids, pa.string()), learner[order].repeat(counts)),
                "exercise": Column("exercise_id", pa.array(exercise_ids), exercises),
                "correct": scores,
                **roles,
            },
            {},
            self.table.ignored,
            lambda row: place(int(rows[ends.searchsorted(row, "right")])),
        )


def _is_dropped(name: str, exclude: Collection[str], keep: Collection[str]) -> bool:
    """Whether its name alone shows that a column is no exercise."""
    if fold(name) in exclude or fold(name) in keep:
        return fold(name) in exclude
    described = not _has_digit(name) and set(words(name)[-1:]) & set(_NOT_EXERCISES.split())
    return bool(described or _DESCRIBING.search(" ".join(words(name))) or is_protected(name))


def _exercises(table: Table, exclude: Collection[str], keep: Collection[str], decimal: Decimal) -> list[Column]:
    columns = [
        column
        for name, column in table.others.items()
        if not _is_dropped(name, exclude, keep) and (fold(name) in keep or _holds_scores(table, column, decimal))
    ]
    if not columns:
        raise UnreadableFileError("No column holds scores. Give 1 or 0 in each cell, or name exercises in `keep=`.")
    unnumbered = [column.name for column in columns if not _has_digit(column.name) and fold(column.name) not in keep]
    if unnumbered and any(_has_digit(column.name) for column in columns):
        raise UnreadableFileError(
            f"Unlike the other exercises, {listed(unnumbered)} {'has' if len(unnumbered) == 1 else 'have'} no number. "
            "Name exercises in `keep=`, and other columns in `exclude=`."
        )
    return columns


def _holds_scores(table: Table, column: Column, decimal: Decimal) -> bool:
    """A numbered column with a 0 or a 1 in it is an exercise, even if most of its cells say `absent`."""
    numbers, is_word = score_levels(table, column, decimal)
    if _has_digit(column.name) and column.rows_where(~is_word & np.isin(numbers, (0, 1))).any():
        return True
    return bool(2 * column.rows_where(~np.isnan(numbers)).sum() >= column.given_rows().sum())


def _has_digit(name: str) -> bool:
    return any(letter.isdigit() for letter in name)

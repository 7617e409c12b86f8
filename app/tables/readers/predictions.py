"""Predictions beside their truth, as `fairdiag predict` writes them or as any other model's program does."""

from dataclasses import dataclass
from typing import IO, Self

import numpy as np
import pyarrow.compute as pc
from pydantic import Field, FiniteFloat

from app.core.evaluation.audit.inputs import Floats, Indexes, Judged, Mask
from app.problems import UnreadableFileError
from app.tables.formats.reading import open_source
from app.tables.formats.writing import unescaped
from app.tables.names import fold
from app.tables.options import ColumnName, FileOptions
from app.tables.parsing import maxima
from app.tables.parsing.ids import read_ids
from app.tables.parsing.labels import class_key, refuse_two_ways, respelled
from app.tables.parsing.numbers import Decimal, read_numbers
from app.tables.parsing.scores import read_scores
from app.tables.readers.usual_columns import CORRECT_NAMES, EXERCISE_NAMES, ID_NAMES, usual
from app.tables.table import Column, Table
from app.tables.wanted import Role, Wanted

TRUTH_NAMES = ("correct", "label", *CORRECT_NAMES[1:-1], "y_true", "target")


class JudgingOptions(FileOptions):
    """How to read predictions."""

    id: ColumnName | None = Field(None, min_length=1)
    exercise: ColumnName | None = Field(None, min_length=1)
    truth: ColumnName | None = Field(None, min_length=1)
    positive: ColumnName | None = None
    pass_mark: FiniteFloat | None = None
    probability: ColumnName | None = Field(None, min_length=1)
    threshold: float | None = Field(None, ge=0, le=1)
    decimal: Decimal = None


@dataclass(frozen=True)
class PredictionFile:
    """The rows that have a truth."""

    judged: Judged
    ids: list[str]
    exercise_ids: list[str]
    decision: str
    """In words, what was judged."""
    probability: str | None
    """The name of what the AUC and the calibration are of."""
    left_out: int = 0
    rows: Indexes | None = None
    """Where the ids are only row numbers: each person's row."""
    row_count: int = 0

    @classmethod
    def read(cls, file: IO[bytes], options: JudgingOptions, *, max_bytes: int) -> Self:
        """Raises a problem that names the line and the cause."""
        roles = {
            "truth": Role(TRUTH_NAMES, given=options.truth),
            "id": Role(ID_NAMES, given=options.id, required=False),
            "exercise": usual(EXERCISE_NAMES, options.exercise, required=False),
            maxima.ROLE: maxima.MAXIMUM,
        }
        names = [options.probability] if options.probability else ["fair_probability", "probability"]
        wanted = Wanted(roles, lambda name: fold(name) in map(fold, [*names, "predicted"]), names[-1:])
        table = open_source(file, options, max_bytes)(wanted)
        table = maxima.checked_against_maxima(table, "truth", options.pass_mark, options.decimal)
        truth, filled = table.columns["truth"], ~table.blank_rows()
        known = truth.given_rows()
        if not known.any():
            raise UnreadableFileError(f"No row has a truth in column `{truth.name}`, so there is nothing to judge.")
        source = _first_filled(table, names)
        chance = None if source is None else _chances(table, source, known, options.decimal)
        # Naming a probability or a threshold asks for decisions other than the file's own.
        own = None if options.probability or options.threshold is not None else _first_filled(table, ["predicted"])
        if own is not None:
            predicted, decision = _yes(table, own, known, options.positive), f"column {own.name}"
        elif source is not None and chance is not None:
            threshold = 0.5 if options.threshold is None else options.threshold
            predicted, decision = chance >= threshold, f"whether {source.name} is {threshold:g} or more"
        else:
            raise UnreadableFileError(
                f"There is no column `{names[-1]}` with values. Name the column of chances with --probability, or "
                "give decisions in a column `predicted` and no --threshold."
            )
        if options.pass_mark is None:
            label = _yes(table, truth, known, options.positive)
        else:
            label = read_scores(table, truth, known, options.pass_mark, options.decimal)[0]
        exercise_ids, exercise = ids_of(table, "exercise", known) if "exercise" in table.columns else ([], None)
        ids, person, rows = _people(table, known, filled)
        judged = Judged(person, label, predicted, chance, exercise)
        left_out = int((filled & ~known).sum())
        return cls(
            judged, ids, exercise_ids, decision, source.name if source else None, left_out, rows, int(filled.sum())
        )


def ids_of(table: Table, role: str, rows: Mask) -> tuple[list[str], Indexes]:
    """Without the apostrophe that keeps a written cell from being a formula."""
    ids, index = read_ids(table, role, rows)
    return [unescaped(name) for name in ids], index


def _people(table: Table, known: Mask, filled: Mask) -> tuple[list[str], Indexes, Indexes | None]:
    rows = np.flatnonzero(known[filled])
    if "id" not in table.columns:
        if "exercise" in table.columns:
            raise UnreadableFileError("There is no column `learner_id`. If it has another name, give it with --id.")
        return list(map(str, rows.tolist())), np.arange(len(rows)), rows
    ids, person = ids_of(table, "id", known)
    numbered = len(ids) == len(person) and all(
        ids[one] == str(row) for one, row in zip(person.tolist(), np.flatnonzero(known).tolist(), strict=True)
    )
    return ids, person, rows[person.argsort()] if numbered else None


def _first_filled(table: Table, names: list[str]) -> Column | None:
    """A base version leaves `fair_probability` empty."""
    found = {fold(name): column for name, column in table.others.items() if not column.missing_levels().all()}
    return next((found[fold(name)] for name in names if fold(name) in found), None)


def _chances(table: Table, column: Column, rows: Mask, decimal: Decimal) -> Floats:
    # No chance is in the thousands, so a comma can only mark decimals.
    commas = pc.any(pc.match_substring(column.levels, ",")).as_py()
    values = read_numbers(table, column, decimal or ("comma" if commas else None))
    table.refuse(column, ~((values >= 0) & (values <= 1)), "needs a chance from 0 to 1. Correct it.", rows)
    return values[column.codes_in(rows)]


def _yes(table: Table, column: Column, rows: Mask, positive: str | None) -> Mask:
    if positive is not None:
        classes = respelled(column, [positive])
        if (is_positive := classes.rows_where(pc.equal(classes.levels, positive))).any():
            table.refuse(column, column.missing_levels(), "is empty. Fill it in, or remove the row.", rows)
            refuse_two_ways(column.name, class_key(positive), map(class_key, classes.levels.to_pylist()))
            return is_positive[rows]
        if column is table.columns["truth"]:
            raise UnreadableFileError(f"Column `{column.name}` never has the value of --positive. Check its spelling.")
    try:
        return read_scores(table, column, rows, None, None)[0]
    except UnreadableFileError as error:
        raise UnreadableFileError(f"{error} For classes, name the positive one with --positive.") from None

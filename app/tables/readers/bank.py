"""Banks: one row of calibrated parameters for each exercise."""

from dataclasses import dataclass
from typing import IO, Literal, Self

import numpy as np
import pyarrow.compute as pc
from pydantic import Field, FiniteFloat, field_validator

from app.problems import UnreadableFileError
from app.tables.formats.reading import open_source
from app.tables.formats.writing import unescaped
from app.tables.names import fold
from app.tables.options import ColumnName, FileOptions
from app.tables.parsing.ids import read_ids
from app.tables.parsing.numbers import Decimal, Numbers, read_numbers
from app.tables.readers.q_matrix import Separator, listed_pairs
from app.tables.readers.usual_columns import CONCEPT_NAMES, EXERCISE_NAMES, usual
from app.tables.table import Mask, Table
from app.tables.wanted import Wanted

SCALINGS = (1.0, 1.7, 1.702)
SLOPE_NAMES = ("slope", "discrimination", "a", "a1", "dscrmn")
LOCATION_NAMES = {"difficulty": ("difficulty", "b", "dffclt"), "intercept": ("intercept", "d")}
GUESSING_NAMES = ("guessing", "guess", "pseudo_guessing", "lower_asymptote", "c", "g", "gussng")
UPPER_NAMES = ("upper_asymptote", "upper", "u", "d")
FURTHER_NAMES = ("a2", "b2", "d2")
SEVERAL_CONCEPTS = "concepts"  # the column of an exported list of exercises, which has `|` between them
SUMMARY = r"^((grand )?totals?|sum|mean|average|median|sd|min|max):?$"
LARGEST = 1e6


class BankOptions(FileOptions):
    """How to read a bank. A table does not show what its numbers mean, so the first four have no default."""

    parameterisation: Literal["difficulty", "intercept"] = Field(
        description="Whether the log odds are D x slope x (ability - difficulty), or D x (slope x ability + intercept)."
    )
    scaling: float = Field(description="D: 1 for the logistic metric, or 1.702 (or 1.7) for the normal one.")
    prior_mean: float = Field(ge=-LARGEST, le=LARGEST, description="The mean ability on the bank's scale, usually 0.")
    prior_sd: FiniteFloat = Field(gt=0, le=LARGEST, description="The standard deviation of ability, usually 1.")
    irt_model: Literal["1PL", "2PL", "3PL"] | None = Field(
        None, description="Checked against the table. Needed only for a 1PL with no column of slopes, which are then 1."
    )
    exercise: ColumnName | None = Field(None, min_length=1, description="The column of exercise ids.")
    slope: ColumnName | None = Field(None, min_length=1, description="The column of slopes, or discriminations.")
    difficulty: ColumnName | None = Field(None, min_length=1, description="The column of difficulties.")
    intercept: ColumnName | None = Field(None, min_length=1, description="The column of intercepts.")
    guessing: ColumnName | None = Field(None, description="The column of chances of guessing. Empty for none.")
    concept: ColumnName | None = Field(None, description="The column of concept ids. Empty for none.")
    separator: Separator = None
    decimal: Decimal = None

    @field_validator("scaling")
    @classmethod
    def _is_usual(cls, scaling: float) -> float:
        if scaling not in SCALINGS:
            raise ValueError("it is 1, 1.7 or 1.702")
        return scaling


@dataclass(frozen=True)
class BankFile:
    """chance = guessing + (1 - guessing) x sigmoid(slope x ability + intercept), in the order of the sorted ids."""

    exercise_ids: list[str]
    slope: Numbers
    intercept: Numbers
    guessing: Numbers
    q_pairs: list[tuple[str, str]]
    ignored_columns: list[str]

    @classmethod
    def read(cls, file: IO[bytes], options: BankOptions, *, max_bytes: int) -> Self:
        """An exercise of several concepts may have a row for each, all with the same parameters."""
        table = open_source(file, options, max_bytes)(_wanted(options))
        rows = ~table.blank_rows()
        if not rows.any():
            raise UnreadableFileError("The file has no row of parameters. Give one for each exercise.")
        _refuse_other_models(table, rows, options.decimal)
        ids, fault = table.columns["exercise"], "names a summary, not an exercise. Remove the row, or rename it."
        table.refuse(ids, pc.match_substring_regex(ids.levels, SUMMARY, ignore_case=True), fault, rows)
        names, exercise = read_ids(table, "exercise", rows)
        values = _parameters(table, rows, options)
        first = np.unique(exercise, return_index=True)[1]
        if (differs := (values != values[:, first[exercise]]).any(0)).any():
            place = table.place(int(np.flatnonzero(rows)[differs.argmax()]))
            raise UnreadableFileError(
                f"{place}: an earlier row gives this exercise other parameters. Keep one of them."
            )
        names = [unescaped(name) for name in names]
        if len(set(names)) < len(names):
            raise UnreadableFileError("An exercise is listed with and without an apostrophe before its id. Keep one.")
        order = sorted(range(len(names)), key=names.__getitem__)
        pairs = _concepts(table, rows, options.separator)
        slope, intercept, guessing = values[:, first[order]]
        return cls(sorted(names), slope, intercept, guessing, pairs, [*table.ignored, *table.others])


def _wanted(options: BankOptions) -> Wanted:
    location = options.parameterisation
    if getattr(options, other := "intercept" if location == "difficulty" else "difficulty"):
        raise UnreadableFileError(
            f"`{other}=` names a column, yet `parameterisation` is {location}. Change one of them."
        )
    roles = {
        "exercise": usual((*EXERCISE_NAMES, "id"), options.exercise),
        location: usual(LOCATION_NAMES[location], getattr(options, location)),
        "slope": usual(SLOPE_NAMES, options.slope, required=False),
        "guessing": usual(GUESSING_NAMES, options.guessing, required=options.irt_model == "3PL"),
        "concept": usual(CONCEPT_NAMES, options.concept, required=False, lists=True),
    }
    return Wanted(roles, takes=lambda name: fold(name) in map(fold, UPPER_NAMES + FURTHER_NAMES))


def _refuse_other_models(table: Table, rows: Mask, decimal: Decimal) -> None:
    """Dropping a fourth parameter, a second dimension or a second threshold would give wrong scores, silently."""
    for name, column in table.others.items():
        levels = read_numbers(table, column, decimal)
        if fold(name) in FURTHER_NAMES:
            fault = "is for a second dimension or threshold. A bank has one dimension, and answers are right or wrong."
            table.refuse(column, np.abs(levels) > 0, fault, rows)
        elif not ((levels <= 0.5) | (levels > 1)).any():  # or else `d` holds intercepts, or the scaling
            fault = "is an upper asymptote under 1, and a bank is 1PL, 2PL or 3PL. If it is not one, remove the column."
            table.refuse(column, levels < 1, fault, rows)


def _parameters(table: Table, rows: Mask, options: BankOptions) -> Numbers:
    """Each row's slope, intercept and guessing on the logistic metric, (3, rows)."""

    def numbers(role: str, low: float, high: float, fault: str, *, empty: float = np.nan) -> Numbers:
        if (column := table.columns.get(role)) is None:
            return np.full(rows.sum(), empty)
        levels = np.where(column.missing_levels(), empty, read_numbers(table, column, options.decimal))
        table.refuse(column, ~(np.abs(levels) <= LARGEST), "is not a usable number. Mend it, or remove the row.", rows)
        table.refuse(column, (levels < low) | (levels >= high), fault, rows)
        values: Numbers = levels[column.codes_in(rows)]
        return values

    slope = np.ones(rows.sum())
    if "slope" in table.columns:
        fault = "is 0 or less, so a right answer would not raise ability. Check the answer key, or remove the row."
        slope = numbers("slope", 1 / LARGEST, np.inf, fault)
    elif options.irt_model != "1PL":
        raise UnreadableFileError(
            "There is no column `slope`. If it has another name, give it as `slope=NAME`. If every slope is 1, add "
            "`irt_model=1PL`."
        )
    location = numbers(options.parameterisation, -np.inf, np.inf, "")
    fault = "is not a chance of guessing, from 0 to under 1. Name the right column with `guessing=`, or none."
    guessing = numbers("guessing", 0, 1, fault, empty=0)
    least = "3PL" if guessing.any() else "2PL" if np.ptp(slope) else "1PL"
    if options.irt_model is not None and options.irt_model < least:
        raise UnreadableFileError(f"The table holds a {least}, not a {options.irt_model}. Correct `irt_model`.")
    intercept = location if options.parameterisation == "intercept" else -slope * location
    return np.stack([options.scaling * slope, options.scaling * intercept, guessing])


def _concepts(table: Table, rows: Mask, separator: str | None) -> list[tuple[str, str]]:
    if (column := table.columns.get("concept")) is None:
        return []
    pairs = listed_pairs(table, rows, separator or ("|" if column.name == SEVERAL_CONCEPTS else None))
    return [(unescaped(exercise), unescaped(concept)) for exercise, concept in pairs]

"""Files to predict for: records, or pairs of learner and exercise. The truth is read too, where the file has it."""

from collections.abc import Mapping
from typing import IO, Any

from pydantic import Field, FiniteFloat

from app.problems import UnreadableFileError
from app.tables.formats.reading import Source, open_source
from app.tables.names import fold
from app.tables.options import ColumnName, FileOptions, Names, refuse_unused
from app.tables.parsing import maxima
from app.tables.parsing.labels import respelled
from app.tables.parsing.numbers import Decimal
from app.tables.readers.records import features_wanted, header_of
from app.tables.readers.usual_columns import CORRECT_NAMES, EXERCISE_NAMES, LEARNER_NAMES, usual
from app.tables.table import Table
from app.tables.wanted import Role, Wanted


class PredictionOptions(FileOptions):
    """How to read a file of records, or of pairs of learner and exercise."""

    learner: ColumnName | None = Field(None, min_length=1, description="Pairs: the column of learner ids.")
    exercise: ColumnName | None = Field(None, min_length=1, description="Pairs: the column of exercise ids.")
    correct: ColumnName | None = Field(None, min_length=1, description="Pairs: the column of true scores, if any.")
    pass_mark: FiniteFloat | None = Field(None, description="Pairs: the least score that counts as right.")
    columns: Names = Field("", description="Records: the names of the columns, for a file with no header.")
    decimal: Decimal = None


class PairOptions(PredictionOptions):
    """For pairs that are read with the options of a log."""

    shared = True


def read_prediction_inputs(
    file: IO[bytes], options: PredictionOptions, settings: Mapping[str, Any], max_bytes: int
) -> Table:
    """`settings` are the version's. Those of a version for records name its features, its label and its id."""
    source = open_source(file, options, max_bytes)
    return _records(source, options, settings) if "features" in settings else _pairs(source, options)


def _records(source: Source, options: PredictionOptions, settings: Mapping[str, Any]) -> Table:
    """The label's classes are spelled as the version spells them."""
    refuse_unused(options, ("learner", "exercise", "correct", "pass_mark"), "records")
    taken, names = {*map(fold, settings["features"])}, {"id": settings["id"] or "id", "label": settings["label"]}
    roles = {role: Role([name], required=False) for role, name in names.items() if fold(name) not in taken}
    table = source(features_wanted(list(settings["features"]), roles, header_of(options.columns)))
    if label := table.columns.get("label"):
        table.columns["label"] = respelled(label, [settings["positive"], *settings["classes"]])
    return table


def _pairs(source: Source, options: PredictionOptions) -> Table:
    refuse_unused(options, ["columns"], "pairs of learner and exercise")
    truth = None if options.shared else options.correct
    roles = {
        "learner": usual(LEARNER_NAMES, options.learner),
        "exercise": usual(EXERCISE_NAMES, options.exercise),
        "correct": usual(CORRECT_NAMES, truth, options.correct, required=False),
        maxima.ROLE: maxima.MAXIMUM,
    }
    table = source(Wanted(roles))
    scores = table.columns.get("correct")
    if scores and options.correct and options.pass_mark is not None and fold(scores.name) != fold(options.correct):
        raise UnreadableFileError(
            f"The pass mark is for column `{options.correct}`, and the truth here is in `{scores.name}`. Give the "
            "scores under the same name, or remove the column."
        )
    return maxima.checked_against_maxima(table, "correct", options.pass_mark, options.decimal)

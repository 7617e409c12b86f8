"""Response logs: one row for each attempt."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import IO, Annotated, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat

from app.problems import UnreadableFileError
from app.tables.files import read_table
from app.tables.numbers import Decimal, read_numbers
from app.tables.table import Column, Mask, Role, Table, Wanted, fold
from app.tables.times import NO_TIME, Times, microseconds, read_times

LEARNER_NAMES = ("learner_id", "user_id", "student_id", "learner", "user", "student")
EXERCISE_NAMES = ("exercise_id", "item_id", "problem_id", "question_id", "exer_id", "exercise", "item", "question")
CORRECT_NAMES = ("correct", "is_correct", "answered_correctly", "score")
TIME_NAMES = ("timestamp", "answered_at", "submitted_at")
WORDS = {
    **dict.fromkeys(("true", "t", "yes", "y", "right", "correct"), 1.0),
    **dict.fromkeys(("false", "f", "no", "n", "wrong", "incorrect"), 0.0),
}

ColumnName = Annotated[str, Field(max_length=200, pattern=r"^[^\x00]*$")]
Encoding = Annotated[
    str | None, Field(max_length=40, description="Needed only where the file is not UTF-8, UTF-16 or Windows-1252.")
]


class ResponseOptions(BaseModel):
    """How to read a log. The dataset remembers these for later uploads, except `decimal` and `encoding`."""

    model_config = ConfigDict(extra="forbid")

    learner: ColumnName | None = Field(None, min_length=1, description="The column of learner ids.")
    exercise: ColumnName | None = Field(None, min_length=1, description="The column of exercise ids.")
    correct: ColumnName | None = Field(None, min_length=1, description="The column of scores.")
    time: ColumnName | None = Field(None, description="The column of timestamps. Empty for none.")
    pass_mark: FiniteFloat | None = Field(None, description="The least score that counts as right.")
    day_first: bool | None = Field(None, description="Whether 01/02/2024 is in February.")
    decimal: Decimal = None
    encoding: Encoding = None


@dataclass(frozen=True)
class ResponseFile:
    """The answered rows of a log, in the file's order. Indexes point into the sorted lists of ids."""

    learner_ids: list[str]
    exercise_ids: list[str]
    learner: NDArray[np.int32]
    exercise: NDArray[np.int32]
    correct: Mask
    score: NDArray[np.float64] | None  # None where the scores are `correct` itself
    time: Times | None
    unanswered: int
    ignored_columns: list[str]
    options: ResponseOptions  # to remember

    @classmethod
    def read(cls, file: IO[bytes], given: ResponseOptions, remembered: ResponseOptions, *, max_bytes: int) -> Self:
        """Raises a problem that names the line and the cause. A remembered column is used where the file has it."""
        wanted = Wanted(
            {
                "learner": usual(LEARNER_NAMES, given.learner, remembered.learner),
                "exercise": usual(EXERCISE_NAMES, given.exercise, remembered.exercise),
                "correct": usual(CORRECT_NAMES, given.correct, remembered.correct),
                "time": usual(TIME_NAMES, given.time, remembered.time, required=False),
            }
        )
        table = read_table(file, wanted, max_bytes=max_bytes, encoding=given.encoding)
        scores = table.columns["correct"]
        changes = given.model_dump(exclude_none=True, exclude={"decimal", "encoding"})
        # A pass mark belongs to its column: 50 for `points` must not fail every 1 in `correct`.
        if given.pass_mark is not None:
            changes["correct"] = scores.name
        elif given.correct and fold(given.correct) != fold(remembered.correct or ""):
            changes["pass_mark"] = None
        options = remembered.model_copy(update=changes)
        pass_mark = options.pass_mark if fold(options.correct or "") == fold(scores.name) else None
        answered = scores.rows_where(~scores.missing_levels())
        if not answered.any():
            raise UnreadableFileError(f"No row has a score in column `{scores.name}`, so there is nothing to store.")
        correct, score = read_scores(table, scores, answered, pass_mark, given.decimal)
        learner_ids, learner = table.ids("learner", answered)
        exercise_ids, exercise = table.ids("exercise", answered)
        time = (
            read_times(table, table.columns["time"], answered, options.day_first) if "time" in table.columns else None
        )
        if time is not None and (time == NO_TIME).all():
            time = None
        unanswered = 0 if answered.all() else int((~answered & ~table.blank_rows()).sum())
        return cls(
            learner_ids, exercise_ids, learner, exercise, correct, score, time, unanswered, table.ignored, options
        )

    def times_or_now(self) -> Times | None:
        """Where only some rows have a time, the others happened as they arrived."""
        return None if self.time is None else np.where(self.time == NO_TIME, microseconds(datetime.now(UTC)), self.time)

    def repeated_attempts(self) -> int:
        """How many rows repeat the learner and exercise of an earlier one."""
        pairs = self.learner.astype(np.int64) * len(self.exercise_ids) + self.exercise
        pairs.sort()
        return int(np.count_nonzero(pairs[1:] == pairs[:-1]))


def usual(names: tuple[str, ...], given: str | None, remembered: str | None = None, *, required: bool = True) -> Role:
    """A column that has the first of `names` if it has no remembered one, or else any one of the rest."""
    if remembered == "" and given is None:
        given = ""
    return Role([remembered, names[0]] if remembered else names[:1], names[1:], given, required)


def read_scores(
    table: Table, column: Column, answered: Mask, pass_mark: float | None, decimal: Decimal
) -> tuple[Mask, NDArray[np.float64] | None]:
    """Whether each of the `answered` rows is right and, given a pass mark, its score."""
    numbers = read_numbers(table, column, decimal)
    is_word = np.isnan(numbers)
    numbers[is_word] = [WORDS.get(text.lower(), np.nan) for text in column.levels.filter(is_word).to_pylist()]
    fault = "is neither right nor wrong. Use 1 or 0, true or false, or an empty cell for no answer."
    table.refuse(column, np.isnan(numbers), fault, answered)
    codes = column.codes[answered]
    if pass_mark is None:
        fault = "has a score other than 0 and 1. Add `pass_mark`, the least score that counts as right."
        table.refuse(column, (numbers != 0) & (numbers != 1), fault, answered)
        return (numbers == 1)[codes], None
    return np.where(is_word, numbers == 1, numbers >= pass_mark)[codes], numbers[codes]

"""A log in either layout, as arrays with an entry for each attempt."""

from dataclasses import dataclass
from typing import IO, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from app.clock import microseconds, now
from app.problems import MissingColumnError, UnreadableFileError
from app.tables.formats.reading import open_source
from app.tables.names import fold
from app.tables.options import refuse_unused
from app.tables.parsing import maxima
from app.tables.parsing.ids import read_ids
from app.tables.parsing.scores import SEVERAL, read_scores
from app.tables.parsing.times import NO_TIME, Times, read_times
from app.tables.readers import usual_columns
from app.tables.readers.logs import wide
from app.tables.readers.logs.options import ResponseOptions
from app.tables.readers.logs.repeats import count_repeats, distinct_answers
from app.tables.readers.q_matrix import Pairs, listed_pairs
from app.tables.readers.usual_columns import usual
from app.tables.table import Column, Mask, Table
from app.tables.wanted import Wanted

OF_ONE_FILE = {"encoding", "sheet", "decimal", "header"}


@dataclass(frozen=True)
class ResponseFile:
    """The attempts of a log in its order, or of a matrix by learner. Indexes point into the sorted lists of ids."""

    learner_ids: list[str]
    exercise_ids: list[str]
    learner: NDArray[np.int32]
    exercise: NDArray[np.int32]
    correct: Mask
    score: NDArray[np.float64] | None  # None where the scores are `correct` itself
    time: Times | None
    stated: Mask | None  # whether each time was given with a time of day; None where `time` is
    q_pairs: Pairs  # from a column of concepts
    unanswered: int
    merged: int  # rows that repeat an answer for another of its concepts
    used: dict[str, Column]  # by role
    ignored_columns: list[str]
    options: ResponseOptions  # to remember

    @classmethod
    def read(
        cls,
        file: IO[bytes],
        given: ResponseOptions,
        remembered: ResponseOptions,
        *,
        max_bytes: int,
        appending: bool = False,
    ) -> Self:
        """Raises a problem that names the line and the cause. A remembered column is used where the file has it."""
        options = remembered.model_copy(update=given.model_dump(exclude=OF_ONE_FILE, exclude_none=True))
        table, left_out = _table(file, given, options, max_bytes, appending)
        scores = table.columns["correct"]
        pass_mark = _pass_mark(scores.name, given, remembered, options)
        table = maxima.checked_against_maxima(
            table, "correct", pass_mark, given.decimal, remembered=given.pass_mark is None
        )
        answered = scores.given_rows()
        if not answered.any():
            raise UnreadableFileError(f"No row has a score in column `{scores.name}`, so there is nothing to store.")
        correct, score = read_scores(table, scores, answered, pass_mark, given.decimal)
        if given.pass_mark is None and pass_mark is not None and score is not None and not correct.any():
            _refuse_other_scale(score, pass_mark)
        learner_ids, learner = read_ids(table, "learner", answered)
        exercise_ids, exercise = read_ids(table, "exercise", answered)
        time, stated = _times(table, answered, options.day_first)
        kept = distinct_answers(table, answered, learner, exercise, correct, time, given.decimal)
        return cls(
            learner_ids,
            exercise_ids,
            learner[kept],
            exercise[kept],
            correct[kept],
            None if score is None else score[kept],
            None if time is None else time[kept],
            None if stated is None else stated[kept],
            q_pairs=listed_pairs(table, answered, options.separator) if "concept" in table.columns else [],
            # An empty row is nobody's, so it is not counted.
            unanswered=left_out if answered.all() else int((~answered & ~table.columns["learner"].empty_rows()).sum()),
            merged=len(learner) - len(learner[kept]),
            used=table.columns,
            ignored_columns=table.ignored,
            options=options,
        )

    @classmethod
    def of_one(cls, learner_id: str, exercise_id: str, correct: bool) -> Self:
        first, options = np.zeros(1, np.int32), ResponseOptions()
        return cls(
            [learner_id], [exercise_id], first, first, np.array([correct]), None, None, None, [], 0, 0, {}, [], options
        )

    def times_or_now(self) -> Times | None:
        """Where only some rows have a time, the others happened as they arrived."""
        if self.time is None or self.time.min() > NO_TIME:
            return self.time
        return np.where(self.time == NO_TIME, microseconds(now()), self.time)

    def repeated_attempts(self) -> int:
        """How many rows repeat the learner and exercise of an earlier one."""
        return count_repeats(self.learner, self.exercise, len(self.learner_ids), len(self.exercise_ids))


def _table(
    file: IO[bytes], given: ResponseOptions, options: ResponseOptions, max_bytes: int, appending: bool
) -> tuple[Table, int]:
    """The log with one row for each attempt, and how many empty cells of a matrix were left out of it.

    A file with a long log's columns is that, even in a wide dataset.
    """
    source = open_source(file, given, max_bytes)
    roles = {
        "learner": usual(usual_columns.LEARNER_NAMES, given.learner, options.learner),
        "exercise": usual(usual_columns.EXERCISE_NAMES, given.exercise, options.exercise),
        "correct": usual(usual_columns.CORRECT_NAMES, given.correct, options.correct),
        "time": usual(usual_columns.TIME_NAMES, given.time, options.time, required=False),
        "order": usual(usual_columns.ORDER_NAMES, None, required=False),
        "concept": usual(usual_columns.CONCEPT_NAMES, given.concept, options.concept, required=False, lists=True),
        maxima.ROLE: maxima.MAXIMUM,
    }
    try:
        table = source(Wanted(roles))
    except MissingColumnError as error:
        if options.layout != "wide":
            raise MissingColumnError(f"{error} For a column for each exercise, add `layout=wide`.") from None
    else:
        # A wide dataset remembers `exclude` and `keep` for its matrices.
        unused = [
            *(["header"] if given.header is False else []),
            *([] if options.layout == "wide" else wide.OWN_OPTIONS),
        ]
        refuse_unused(given, unused, "a log with a row for each answer")
        return table, 0
    matrix = wide.WideMatrix.read(source, given, options, roles["time"], appending=appending)
    pa.default_memory_pool().release_unused()  # or the parsed cells, now unused, would stay beside the log
    return matrix.as_long(), matrix.unanswered()


def _pass_mark(
    column: str, given: ResponseOptions, remembered: ResponseOptions, options: ResponseOptions
) -> float | None:
    """A pass mark belongs to its column: 50 for `points` must not fail every 1 in `correct`. `options` note which."""
    if given.pass_mark is not None:
        options.correct = column
    elif given.correct and fold(given.correct) != fold(remembered.correct or ""):
        options.pass_mark = None
    return options.pass_mark if fold(options.correct or "") == fold(column) else None


def _refuse_other_scale(score: NDArray[np.float64], remembered: float) -> None:
    if len(score) >= SEVERAL and score.max() <= 1 < remembered:
        raise UnreadableFileError(
            f"No score is over 1, and the dataset remembers a pass mark of {remembered:g}, which would make them all "
            "wrong. Give this file's own with `pass_mark=`."
        )


def _times(table: Table, answered: Mask, day_first: bool | None) -> tuple[Times, Mask] | tuple[None, None]:
    if "time" not in table.columns:
        return None, None
    time, stated = read_times(table, table.columns["time"], answered, day_first)
    return (None, None) if time.max() == NO_TIME else (time, stated)

"""Response logs: one row for each attempt, or a matrix of learners and exercises."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from itertools import pairwise
from typing import IO, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from app.clock import microseconds
from app.problems import MissingColumnError, UnreadableFileError
from app.tables.formats.reading import Source, open_source
from app.tables.names import fold, named
from app.tables.options import refuse_unused
from app.tables.parsing import maxima
from app.tables.parsing.numbers import Decimal, read_numbers
from app.tables.parsing.scores import SEVERAL, read_scores
from app.tables.parsing.times import NO_TIME, Times, read_times
from app.tables.readers import usual_columns
from app.tables.readers.logs import wide
from app.tables.readers.logs.options import ResponseOptions
from app.tables.readers.matrices import Grid
from app.tables.readers.q_matrix import Pairs, listed_pairs
from app.tables.readers.usual_columns import usual
from app.tables.table import Column, Mask, Table
from app.tables.wanted import Role, Wanted

BLOCK_ROWS = 1 << 20
WIDE_ONLY = ("exclude", "keep")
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
        # A pass mark belongs to its column: 50 for `points` must not fail every 1 in `correct`.
        if given.pass_mark is not None:
            options.correct = scores.name
        elif given.correct and fold(given.correct) != fold(remembered.correct or ""):
            options.pass_mark = None
        pass_mark = options.pass_mark if fold(options.correct or "") == fold(scores.name) else None
        table = maxima.checked_against_maxima(
            table, "correct", pass_mark, given.decimal, remembered=given.pass_mark is None
        )
        answered = scores.rows_where(~scores.missing_levels())
        if not answered.any():
            raise UnreadableFileError(f"No row has a score in column `{scores.name}`, so there is nothing to store.")
        correct, score = read_scores(table, scores, answered, pass_mark, given.decimal)
        if (
            given.pass_mark is None
            and (pass_mark or 0) > 1
            and score is not None
            and len(score) >= SEVERAL
            and score.max() <= 1
            and not correct.any()
        ):
            raise UnreadableFileError(
                f"No score is over 1, and the dataset remembers a pass mark of {pass_mark:g}, which would make "
                "them all wrong. Give this file's own with `pass_mark=`."
            )
        (learner_ids, learner), (exercise_ids, exercise) = (
            table.ids("learner", answered),
            table.ids("exercise", answered),
        )
        time, stated = _times(table, answered, options.day_first)
        kept = _answers(table, answered, learner, exercise, correct, time, given.decimal)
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
            unanswered=left_out if answered.all() else int((~answered & _has_learner(table)).sum()),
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
        return None if self.time is None else np.where(self.time == NO_TIME, microseconds(datetime.now(UTC)), self.time)

    def repeated_attempts(self) -> int:
        """How many rows repeat the learner and exercise of an earlier one."""
        kind = np.int32 if len(self.learner_ids) * len(self.exercise_ids) < 2**31 else np.int64
        # In the order of its learners, a log can be counted a few of them at a time, which saves memory.
        in_order = (self.learner[1:] >= self.learner[:-1]).all()
        starts = self.learner.searchsorted(self.learner[::BLOCK_ROWS]) if in_order else [0]
        repeats = 0
        for start, end in pairwise([*starts, len(self.learner)]):
            pairs = np.multiply(self.learner[start:end], len(self.exercise_ids), dtype=kind) + self.exercise[start:end]
            pairs.sort()
            repeats += int(np.count_nonzero(pairs[1:] == pairs[:-1]))
        return repeats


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
        unused = [*(["header"] if given.header is False else []), *([] if options.layout == "wide" else WIDE_ONLY)]
        refuse_unused(given, unused, "a log with a row for each answer")
        return table, 0
    matrix = _matrix(source, given, options, roles["time"], appending)
    pa.default_memory_pool().release_unused()  # or the parsed cells, now unused, would stay beside the log
    return matrix.as_long(), matrix.unanswered()


def _matrix(
    source: Source, given: ResponseOptions, options: ResponseOptions, time: Role, appending: bool
) -> wide.Matrix:
    refuse_unused(given, ("exercise", "correct", "concept"), "a matrix, whose columns are its exercises")
    ids = usual((*usual_columns.LEARNER_NAMES, "id"), given.learner, options.learner)
    pass_mark = options.pass_mark if given.pass_mark is not None or options.correct == wide.SCORE_COLUMN else None
    exclude, keep = named(options.exclude), named(options.keep)
    beside = {"time": time.without([*exclude, *keep]), maxima.ROLE: maxima.MAXIMUM.without([*exclude, *keep])}
    unused = partial(wide.is_dropped, exclude=exclude, keep=keep)
    grid = Grid.read(
        source, "learner", ids, header=given.header, binary=pass_mark is None, beside=beside, unused=unused
    )
    if grid.numbered and appending:
        raise UnreadableFileError(
            "The matrix has no column of learner ids, so its rows would be taken for the dataset's earlier learners. "
            "Add a column `learner_id`, or use a new dataset."
        )
    present = {*map(fold, grid.table.others), *(fold(column.name) for column in grid.table.columns.values())}
    for option in WIDE_ONLY:
        if absent := [name for folded, name in named(getattr(given, option)).items() if folded not in present]:
            raise UnreadableFileError(f"`{option}` names column `{absent[0]}`, which the file lacks. Correct it.")
    # Beside a learner's total, the maximum is the whole test's.
    table = maxima.set_aside(grid.table) if maxima.has_marks(grid.table.others) else grid.table
    return wide.Matrix.of(table, exclude=exclude, keep=keep, pass_mark=pass_mark, decimal=given.decimal)


def _times(table: Table, answered: Mask, day_first: bool | None) -> tuple[Times, Mask] | tuple[None, None]:
    if "time" not in table.columns:
        return None, None
    time, stated = read_times(table, table.columns["time"], answered, day_first)
    return (None, None) if (time == NO_TIME).all() else (time, stated)


def _has_learner(table: Table) -> Mask:
    """An empty row is nobody's, so it is not counted as unanswered."""
    learner = table.columns["learner"]
    return learner.rows_where(pc.not_equal(learner.levels, ""))


def _answers(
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
        return _firsts([numbers[order.codes[answered]], *alike])[0]
    _, nth = _firsts([*alike, table.columns["concept"].distinct().codes[answered]])
    return np.sort(_firsts([*alike, nth])[0])


def _firsts(keys: list[NDArray[np.generic]]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The first row of each distinct set of keys, sorted by them, and how many equal rows come before each row."""
    order = np.lexsort(keys[::-1])
    opens = np.append(True, np.logical_or.reduce([key[order][1:] != key[order][:-1] for key in keys]))
    nth = np.empty_like(order)
    nth[order] = np.arange(len(order)) - np.flatnonzero(opens)[opens.cumsum() - 1]
    return order[opens], nth

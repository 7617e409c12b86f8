"""Which rows are an answer that was sent before: the same learner, exercise and stated timestamp, in a later upload."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import groupby
from typing import Self

import numpy as np
from numpy.typing import NDArray

from app.core.cognitive.data.attempts import Attempts

Rows = NDArray[np.intp]


def _no_rows() -> Rows:
    return np.empty(0, np.intp)


@dataclass(frozen=True)
class Corrections:
    """Positions of rows. As it is made with no argument, every row is an answer of its own."""

    standing: Rows | slice = field(default_factory=lambda: slice(None))
    """For each answer, in the place of its first row, the row that gave its present score."""
    replacing: Rows = field(default_factory=_no_rows)
    duplicates: Rows = field(default_factory=_no_rows)

    @classmethod
    def of(
        cls, sent: Attempts, *, upload: NDArray[np.int32], stated: NDArray[np.bool_], score: NDArray[np.float64]
    ) -> Self:
        """Each learner's rows are in the order of their uploads. `stated` marks the times that identify an answer."""
        if sent.time is None or _each_upload_is_later(sent.learner, sent.time, upload):
            return cls()
        rows, opens = _moments_sent_again(sent.pairs(), sent.time, upload, np.flatnonzero(stated))
        if not len(rows):
            return cls()
        moment, starts = opens.cumsum() - 1, np.append(np.flatnonzero(opens), len(rows))
        mark = 2 * np.unique(score[rows], return_inverse=True)[1] + sent.correct[rows]
        # For each row, the first row of its answer, and whether it changes that answer's score. These two hold for a
        # moment with one row in each upload, and are mended below for the others.
        first, changes, source = starts[moment], _differs(mark), np.arange(len(sent))
        for crowded in np.unique(moment[~opens & ~_differs(upload[rows])]).tolist():
            span = slice(starts[crowded], starts[crowded + 1])
            own, changes[span], scored_by = _match(upload[rows[span]].tolist(), mark[span].tolist())
            first[span] += own
            source[rows[span]] = rows[span][scored_by]
        repeats, is_answer = first != np.arange(len(rows)), np.ones(len(sent), bool)
        np.maximum.at(source, rows[first[repeats & changes]], rows[repeats & changes])
        is_answer[rows[repeats]] = False
        return cls(source[is_answer], rows[repeats & changes], rows[repeats & ~changes])

    def __len__(self) -> int:
        """The rows that add no answer."""
        return len(self.replacing) + len(self.duplicates)


def _each_upload_is_later(learner: NDArray[np.int32], time: NDArray[np.int64], upload: NDArray[np.int32]) -> bool:
    """As in a stream of events, which then needs no sorting."""
    starts = np.flatnonzero(_differs(learner) | _differs(upload))
    owner, earliest, latest = learner[starts], np.minimum.reduceat(time, starts), np.maximum.reduceat(time, starts)
    return bool(((owner[1:] > owner[:-1]) | ((owner[1:] == owner[:-1]) & (earliest[1:] > latest[:-1]))).all())


def _moments_sent_again(
    pair: NDArray[np.int64], time: NDArray[np.int64], upload: NDArray[np.int32], rows: Rows
) -> tuple[Rows, NDArray[np.bool_]]:
    """Those of `rows` whose pair and time are in several uploads, sorted by both, and where each such moment opens."""
    rows = rows[np.lexsort((time[rows], pair[rows]))]
    opens = _differs(pair[rows]) | _differs(time[rows])
    moment = opens.cumsum() - 1
    again = (np.bincount(moment, _differs(upload[rows]) & ~opens) > 0)[moment]
    return rows[again], opens[again]


def _differs(values: NDArray[np.integer]) -> NDArray[np.bool_]:
    """From the one before. The first does."""
    return np.append(True, values[1:] != values[:-1])[: len(values)]


def _match(uploads: list[int], marks: list[int]) -> tuple[list[int], list[bool], list[int]]:
    """Where an upload has several rows at a moment: each one's first row, if it changes a score, and its score's row.

    Rows pair off with earlier answers of the same score, and then with the other earlier answers, in order. One that is
    left over is a duplicate if an earlier answer has its score, and otherwise a new attempt. Where none has an earlier
    score, no earlier score stands, however often it was sent.
    """
    first, changes, scored_by = list(range(len(marks))), [False] * len(marks), list(range(len(marks)))
    answers: list[int] = []
    for _, group in groupby(range(len(marks)), uploads.__getitem__):
        free, rows, unpaired = defaultdict[int, list[int]](list), list(group), []
        for answer in reversed(answers):
            free[marks[scored_by[answer]]].append(answer)
        with_mark = {mark: same[0] for mark, same in free.items()}
        for row in rows:
            if free[marks[row]]:
                first[row] = free[marks[row]].pop()
            else:
                unpaired.append(row)
        others = sorted((answer for same in free.values() for answer in same), reverse=True)
        for row in unpaired:
            if others:
                first[row], changes[row] = others.pop(), True
                scored_by[first[row]] = row
            else:
                first[row] = with_mark.get(marks[row], row)
        for answer in others if unpaired == rows else ():
            scored_by[answer] = rows[-1]
        answers += (row for row in rows if first[row] == row)
    return first, changes, scored_by

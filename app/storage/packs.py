"""Responses in their stored form: one row for each learner in each upload."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress, pairwise, repeat
from operator import itemgetter, ne
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, bindparam, delete, select

from app.storage.database import batches, insert_missing
from app.storage.schema import exercises, response_packs, uploaded_packs, uploads

BATCH_ROWS = 20_000
BATCH_ATTEMPTS = 1_000_000

_PACKS = (
    select(*response_packs.c["learner_id", "exercises", "correct", "times"], uploads.c.sequence, uploads.c.time)
    .select_from(uploaded_packs)
    .where(response_packs.c.dataset_id == bindparam("dataset"), uploads.c.sequence.is_not(None))
)
_UP_TO = _PACKS.where(uploads.c.sequence <= bindparam("sequence"))
_OF_LEARNERS = _PACKS.where(response_packs.c.learner_id.in_(bindparam("learners", expanding=True)))
_CODES = select(exercises.c.name, exercises.c.id).where(
    exercises.c.dataset_id == bindparam("dataset"), exercises.c.name.in_(bindparam("names", expanding=True))
)


def exercise_codes(connection: Connection, dataset_id: int, names: Sequence[str]) -> NDArray[np.int32]:
    """The code of each exercise, made where the dataset has none yet."""
    codes: dict[str, int] = {}
    for some in batches(names):
        known = {"dataset": dataset_id, "names": some}
        codes.update(connection.execute(_CODES, known).all())
        if new := [{"dataset_id": dataset_id, "name": name} for name in some if name not in codes]:
            insert_missing(connection, exercises, new)
            codes.update(connection.execute(_CODES, known).all())
    return np.array([codes[name] for name in names], "<i4")


def published_exercises(connection: Connection, dataset_id: int) -> list[int]:
    """The codes that the dataset's uploads have."""
    lists = select(uploads.c.exercises).where(uploads.c.dataset_id == dataset_id, uploads.c.sequence.is_not(None))
    codes: list[int] = np.unique(_joined(connection.scalars(lists).all(), "<i4")).tolist()
    return codes


def forget_unused_exercises(connection: Connection, dataset_id: int) -> None:
    """Those that only uploads which were given up had. In a wrong file, they may be anything."""
    lists = select(uploads.c.exercises).where(uploads.c.dataset_id == dataset_id, uploads.c.touched_at.is_not(None))
    stored = connection.scalars(select(exercises.c.id).filter_by(dataset_id=dataset_id)).all()
    for some in batches(np.setdiff1d(stored, _joined(filter(None, connection.scalars(lists)), "<i4")).tolist()):
        connection.execute(delete(exercises).where(exercises.c.id.in_(some)))


def learners_after(connection: Connection, dataset_id: int, last: str, count: int) -> Sequence[str]:
    """The next ids in sorted order."""
    learner_id = response_packs.c.learner_id
    query = _PACKS.with_only_columns(learner_id).where(learner_id > last).distinct().order_by(learner_id).limit(count)
    return connection.scalars(query, {"dataset": dataset_id}).all()


def exercise_names(connection: Connection, codes: Sequence[int]) -> dict[int, str]:
    """The inverse of `exercise_codes`."""
    query = select(exercises.c.id, exercises.c.name)
    return {
        code: name
        for some in batches(codes)
        for code, name in connection.execute(query.where(exercises.c.id.in_(some)))
    }


def pack(
    dataset_id: int,
    upload_id: int,
    learner_ids: Sequence[str],
    learner: NDArray[np.int32],
    arrays: Sequence[NDArray[Any] | None],
) -> Iterator[list[tuple[Any, ...]]]:
    """Rows for `response_packs`, in batches that make short transactions.

    `arrays` are the exercise codes, outcomes, scores and times, with one entry for each of `learner`.
    """
    order = None if (learner[1:] >= learner[:-1]).all() else learner.argsort(kind="stable")
    starts = np.append(0, np.bincount(learner).cumsum())
    first = 0
    while first < len(learner_ids):
        last = int(starts.searchsorted(starts[first] + BATCH_ATTEMPTS))
        last = min(last, first + BATCH_ROWS, len(learner_ids))
        span, edges = slice(starts[first], starts[last]), starts[first : last + 1] - starts[first]
        chosen = span if order is None else order[span]
        columns = [
            repeat(None) if array is None else _cut(array[chosen].astype(kind, copy=False), edges)
            for array, kind in zip(arrays, ("<i4", "?", "<f8", "<i8"), strict=True)
        ]
        yield list(zip(repeat(dataset_id), learner_ids[first:last], repeat(upload_id), *columns, strict=False))
        first = last


def _cut(array: NDArray[Any], edges: NDArray[np.int64]) -> list[bytearray]:
    data = bytearray(array.data)  # sqlite3 binds these as they are, but looks for an adapter for each `bytes`
    return [data[start:end] for start, end in pairwise((edges * array.itemsize).tolist())]


@dataclass(frozen=True)
class Unpacked:
    """Attempts, sorted by learner id and then as they were uploaded."""

    learner_ids: list[str]
    learner: NDArray[np.int32]
    exercise_code: NDArray[np.int32]
    correct: NDArray[np.bool_]
    time: NDArray[np.int64] | None  # None unless some attempt has a time, or times were asked for

    @classmethod
    def up_to(cls, connection: Connection, dataset_id: int, sequence: int) -> Self:
        """The whole dataset as it stood at a sequence number."""
        return cls._of([*connection.execute(_UP_TO, {"dataset": dataset_id, "sequence": sequence}).all()], timed=False)

    @classmethod
    def of_learners(cls, connection: Connection, dataset_id: int, learner_ids: Sequence[str], *, timed: bool) -> Self:
        """All that is published for these learners. Those with nothing are left out."""
        asked = ({"dataset": dataset_id, "learners": some} for some in batches(learner_ids))
        return cls._of(
            [row for parameters in asked for row in connection.execute(_OF_LEARNERS, parameters).all()], timed=timed
        )

    @classmethod
    def _of(cls, rows: list[Sequence[Any]], *, timed: bool) -> Self:
        for column in (4, 0):  # two sorts on plain keys take a fraction of the time of one on pairs
            rows.sort(key=itemgetter(column))
        names, codes, correct, times, uploaded = (list(map(itemgetter(at), rows)) for at in (0, 1, 2, 3, 5))
        first, lengths = list(map(ne, names, [None, *names])), np.fromiter(map(len, correct), np.intp, len(rows))
        learner = (np.cumsum(first, dtype=np.int32) - 1).repeat(lengths)
        time = None
        if timed or any(times):
            time = np.array(uploaded, np.int64).repeat(lengths)
            time[np.array(list(map(bool, times)), bool).repeat(lengths)] = _joined(filter(None, times), "<i8")
        return cls(list(compress(names, first)), learner, _joined(codes, "<i4"), _joined(correct, "?"), time)


def _joined(parts: Iterable[bytes], kind: str) -> NDArray[Any]:
    return np.frombuffer(bytearray().join(parts), kind)

"""Stored responses, and the codes of their exercises."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import bindparam, delete, exists, func, select

from app.storage.codecs.packs import ARRAYS, Pack, joined
from app.storage.database import Connection, batches, insert_many, insert_missing
from app.storage.queries.uploads import ErasedRows
from app.storage.schema import exercises, response_packs, uploaded_packs, uploads

_PACKS = (
    select(*response_packs.c["learner_id", *ARRAYS], uploads.c.sequence, uploads.c.time)
    .select_from(uploaded_packs)
    .where(response_packs.c.dataset_id == bindparam("dataset"), uploads.c.sequence.is_not(None))
)
_UP_TO = _PACKS.where(uploads.c.sequence <= bindparam("sequence"))
_OF_LEARNERS = _PACKS.where(response_packs.c.learner_id.in_(bindparam("learners", expanding=True)))
_CODES = select(exercises.c.name, exercises.c.id).where(
    exercises.c.dataset_id == bindparam("dataset"), exercises.c.name.in_(bindparam("names", expanding=True))
)


def known_codes(connection: Connection, dataset_id: int, names: Sequence[str]) -> dict[str, int]:
    """Of those exercises that the dataset has."""
    asked = ({"dataset": dataset_id, "names": some} for some in batches(names))
    return {name: code for parameters in asked for name, code in connection.execute(_CODES, parameters)}


def exercise_codes(connection: Connection, dataset_id: int, names: Sequence[str]) -> NDArray[np.int32]:
    """The code of each exercise, made where the dataset has none yet."""
    codes = known_codes(connection, dataset_id, names)
    for new in batches([name for name in names if name not in codes]):
        insert_missing(connection, exercises, [{"dataset_id": dataset_id, "name": name} for name in new])
        codes |= known_codes(connection, dataset_id, new)
    return np.array([codes[name] for name in names], "<i4")


def published_exercises(connection: Connection, dataset_id: int) -> list[int]:
    """The codes that the dataset's uploads have."""
    lists = select(uploads.c.exercises).where(uploads.c.dataset_id == dataset_id, uploads.c.sequence.is_not(None))
    codes: list[int] = np.unique(joined(connection.scalars(lists).all(), "<i4")).tolist()
    return codes


def forget_unused_exercises(connection: Connection, dataset_id: int) -> None:
    """Those that only uploads which were given up had. In a wrong file, they may be anything."""
    lists = select(uploads.c.exercises).where(uploads.c.dataset_id == dataset_id, uploads.c.touched_at.is_not(None))
    stored = connection.scalars(select(exercises.c.id).filter_by(dataset_id=dataset_id)).all()
    for some in batches(np.setdiff1d(stored, joined(filter(None, connection.scalars(lists)), "<i4")).tolist()):
        connection.execute(delete(exercises).where(exercises.c.id.in_(some)))


def learners_after(connection: Connection, dataset_id: int, last: str, count: int) -> Sequence[str]:
    """The next ids in sorted order."""
    learner_id = response_packs.c.learner_id
    query = _PACKS.with_only_columns(learner_id).where(learner_id > last).distinct().order_by(learner_id).limit(count)
    return connection.scalars(query, {"dataset": dataset_id}).all()


def learners_since(connection: Connection, dataset_id: int, sequence: int, most: int | None = None) -> list[str]:
    """The ids in the uploads after a sequence number, the newest first, from at most so many packs."""
    later = select(response_packs.c.learner_id).select_from(uploaded_packs).order_by(uploads.c.sequence.desc())
    found = connection.scalars(
        later.where(uploads.c.dataset_id == dataset_id, uploads.c.sequence > sequence).limit(most)
    )
    return list(dict.fromkeys(found))


def learners_timed_twice(connection: Connection, dataset_id: int, sequence: int) -> Sequence[str]:
    """The ids that have timestamps in one upload and in another too, so that one may correct the other."""
    own, other = response_packs.c, response_packs.alias().c
    elsewhere = exists().where(
        other.dataset_id == own.dataset_id,
        other.learner_id == own.learner_id,
        other.upload_id != own.upload_id,
        other.times.is_not(None),
    )
    upload = select(uploads.c.id).filter_by(dataset_id=dataset_id, sequence=sequence).scalar_subquery()
    query = select(own.learner_id).where(own.upload_id == upload, own.times.is_not(None), elsewhere)
    return connection.scalars(query).all()


def of_learners(connection: Connection, dataset_id: int, learner_ids: Sequence[str]) -> list[Pack]:
    """All that is published for them."""
    asked = ({"dataset": dataset_id, "learners": some} for some in batches(learner_ids))
    return [row for parameters in asked for row in connection.execute(_OF_LEARNERS, parameters).all()]


def exercise_names(connection: Connection, codes: Sequence[int]) -> dict[int, str]:
    """The inverse of `exercise_codes`."""
    query = select(exercises.c.id, exercises.c.name)
    return {
        code: name
        for some in batches(codes)
        for code, name in connection.execute(query.where(exercises.c.id.in_(some)))
    }


def up_to(connection: Connection, dataset_id: int, sequence: int) -> Sequence[Pack]:
    """The whole dataset as it stood at a sequence number."""
    return connection.execute(_UP_TO, {"dataset": dataset_id, "sequence": sequence}).all()


def count_learners(connection: Connection, dataset_id: int) -> int:
    ids = _PACKS.with_only_columns(response_packs.c.learner_id).distinct().subquery()
    return connection.scalar(select(func.count()).select_from(ids), {"dataset": dataset_id}) or 0


def has_timestamps(connection: Connection, dataset_id: int) -> bool:
    timed = exists().where(response_packs.c.dataset_id == dataset_id, response_packs.c.times.is_not(None))
    return bool(connection.scalar(select(timed)))


def add(connection: Connection, rows: Sequence[tuple[Any, ...]]) -> None:
    insert_many(connection, response_packs, rows)


def erase(connection: Connection, dataset_id: int, learner_ids: Sequence[str]) -> ErasedRows:
    gone, pack = ErasedRows(), response_packs.c
    for some in batches(learner_ids):
        theirs = delete(response_packs).where(pack.dataset_id == dataset_id, pack.learner_id.in_(some))
        for row in connection.execute(theirs.returning(pack.learner_id, pack.upload_id, func.length(pack.correct))):
            gone.ids.add(row[0])
            gone.by_upload[row[1]] += row[2]
    return gone

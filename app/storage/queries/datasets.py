"""Datasets, and their Q-matrices."""

import json
from typing import Any

from sqlalchemy import bindparam, delete, func, insert, select, update

from app.storage import blobs
from app.storage.database import Connection, Row, first_row, insert_missing
from app.storage.limits import Limits
from app.storage.paging import Page, Paging, fetch_page
from app.storage.schema import datasets, q_matrices, q_matrix_chunks, uploads

Pairs = list[tuple[str, str]]

# Building a statement costs several times what running it does, and these run for every logged event.
_NAMED = select(datasets).filter_by(name=bindparam("dataset"))
_LOCKED = _NAMED.with_for_update(key_share=True)
_ERASED = select(uploads.c.erased).filter_by(id=bindparam("upload")).scalar_subquery()
_ADVANCE = (
    update(datasets)
    .where(datasets.c.id == bindparam("dataset"), datasets.c.name.is_not(None))
    .values(
        sequence=datasets.c.sequence + bindparam("changes"),
        rows=datasets.c.rows + bindparam("added") - func.coalesce(_ERASED, 0),
    )
    .returning(datasets.c.sequence)
)


def named(connection: Connection, name: str, *, lock: bool = False) -> Row | None:
    """Its `sequence` is 0 until something is published. With `lock`, uploads, removals and new jobs take turns."""
    return first_row(connection, _LOCKED if lock else _NAMED, {"dataset": name})


def with_id(connection: Connection, dataset_id: int | None, *, lock: bool = False) -> Row | None:
    query = select(datasets).filter_by(id=dataset_id)
    return first_row(connection, query.with_for_update(key_share=True) if lock else query)


def opened(connection: Connection, name: str, kind: str) -> Row:
    """Locked, and made if it is not there."""
    while (row := named(connection, name, lock=True)) is None:
        insert_missing(connection, datasets, [{"name": name, "kind": kind, "options": {}}])
    return row


def page(connection: Connection, limits: Limits, paging: Paging) -> Page[Row]:
    visible = select(datasets).where(datasets.c.name.is_not(None), datasets.c.sequence > 0)
    return fetch_page(connection, visible.where(limits.filter(datasets.c.name)).order_by(datasets.c.id), paging)


def change(connection: Connection, dataset_id: int, **values: Any) -> None:
    connection.execute(update(datasets).filter_by(id=dataset_id).values(values))


def advance(connection: Connection, dataset_id: int, changes: int, rows: int, pending: int | None) -> int | None:
    """Takes its next sequence numbers and gives the last, if it is still there. Rows erased from `pending` are out."""
    values = {"dataset": dataset_id, "changes": changes, "added": rows, "upload": pending}
    return connection.execute(_ADVANCE, values).scalar()


def count_out(connection: Connection, dataset_id: int, rows: int) -> None:
    change(connection, dataset_id, rows=datasets.c.rows - rows, removals=datasets.c.removals + 1)


def size_of(pairs: Pairs) -> dict[str, int]:
    return {"exercises": len({name for name, _ in pairs}), "concepts": len({name for _, name in pairs})}


def add_q_matrix(connection: Connection, dataset_id: int, sequence: int, pairs: Pairs) -> None:
    row = insert(q_matrices).values(dataset_id=dataset_id, sequence=sequence, **size_of(pairs))
    matrix_id = connection.execute(row.returning(q_matrices.c.id)).scalar_one()
    blobs.put(connection, q_matrix_chunks, matrix_id, json.dumps(pairs).encode())


def remove_q_matrix(connection: Connection, dataset_id: int, sequence: int) -> bool:
    return bool(connection.execute(delete(q_matrices).filter_by(dataset_id=dataset_id, sequence=sequence)).rowcount)


def q_pairs(connection: Connection, dataset_id: int, sequence: int) -> Pairs:
    """The (exercise id, concept id) pairs as they stood at a sequence number.

    They are those of the last Q-matrix and, for each exercise that it lacks, of the first later upload that gave any.
    """
    matrices = select(q_matrices).where(q_matrices.c.dataset_id == dataset_id, q_matrices.c.sequence <= sequence)
    last = connection.execute(matrices.order_by(q_matrices.c.sequence.desc()).limit(1)).first()
    later = select(uploads.c.concepts).where(
        uploads.c.dataset_id == dataset_id,
        uploads.c.sequence.between(last.sequence if last else 0, sequence),
        uploads.c.concepts.is_not(None),
    )
    first = json.loads(blobs.get(connection, q_matrix_chunks, last.id)) if last else []
    pairs, tagged = Pairs(), set[str]()
    for given in (first, *connection.scalars(later.order_by(uploads.c.sequence))):
        pairs += [(exercise, concept) for exercise, concept in given if exercise not in tagged]
        tagged.update(exercise for exercise, _ in given)
    return pairs

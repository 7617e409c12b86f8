"""Stored records."""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import ColumnElement, select, update

from app.storage.codecs.record_runs import from_bytes, to_bytes
from app.storage.database import Connection, insert_many
from app.storage.paging import MAX_ID
from app.storage.queries.uploads import ErasedRows
from app.storage.schema import record_chunks, uploads

_RUNS = select(record_chunks.c.data).join_from(record_chunks, uploads)


def add(connection: Connection, rows: Sequence[tuple[Any, ...]]) -> None:
    insert_many(connection, record_chunks, rows)


def up_to(connection: Connection, dataset_id: int, sequence: int) -> pa.Table:
    """The whole dataset as it stood at a sequence number, in the order of uploading."""
    seen = _RUNS.where(uploads.c.dataset_id == dataset_id, uploads.c.sequence <= sequence)
    runs = connection.scalars(seen.order_by(uploads.c.sequence, record_chunks.c.position))
    return pa.concat_tables(map(from_bytes, runs))


def published(
    connection: Connection, dataset_id: int, first: int = 1, last: int = MAX_ID, most: int = MAX_ID
) -> Iterator[tuple[int, pa.Table]]:
    """The runs of some uploads with their sequence numbers, the newest first, until `most` records have been given."""
    for _, sequence, run in _runs(connection, dataset_id, uploads.c.sequence.between(first, last)):
        yield sequence, run
        if (most := most - len(run)) <= 0:
            return


def erase(connection: Connection, dataset_id: int, ids: Sequence[str]) -> ErasedRows:
    gone, wanted = ErasedRows(), pa.array(ids, pa.string())
    for key, _, run in _runs(connection, dataset_id):
        if "id" in run.column_names and len(found := run["id"].filter(theirs := pc.is_in(run["id"], wanted))):
            gone.ids.update(found.to_pylist())
            gone.by_upload[key["owner_id"]] += len(found)
            kept = to_bytes(run.filter(pc.invert(theirs)))
            connection.execute(update(record_chunks).filter_by(**key).values(data=kept))
    return gone


def _runs(
    connection: Connection, dataset_id: int, *conditions: ColumnElement[bool]
) -> Iterator[tuple[dict[str, int], int, pa.Table]]:
    """Each run's key, its upload's sequence number and its records, one at a time."""
    keys = _RUNS.with_only_columns(record_chunks.c.owner_id, record_chunks.c.position, uploads.c.sequence)
    own = keys.where(uploads.c.dataset_id == dataset_id, *conditions).order_by(uploads.c.id.desc())
    for owner_id, position, sequence in connection.execute(own).all():
        key = {"owner_id": owner_id, "position": position}
        if data := connection.scalar(select(record_chunks.c.data).filter_by(**key)):
            yield key, sequence, from_bytes(data)

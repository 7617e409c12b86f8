"""Records in their stored form: runs of rows as Arrow IPC."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
from sqlalchemy import ColumnElement, Connection, Select, select

from app.storage.queries.blobs import CHUNK_BYTES
from app.storage.schema import record_chunks, uploads


def pack(upload_id: int, table: pa.Table) -> Iterator[list[tuple[Any, ...]]]:
    """Rows for `record_chunks`, one for each transaction."""
    size = max(1, CHUNK_BYTES * len(table) // table.nbytes)
    for position in range(0, len(table), size):
        yield [(upload_id, position, to_bytes(table.slice(position, size)))]


def to_bytes(table: pa.Table) -> bytes:
    """Each run has its own dictionaries, so that it holds no text of another run's records."""
    columns = [c.cast(pa.string()).dictionary_encode() if pa.types.is_dictionary(c.type) else c for c in table.columns]
    run, sink = pa.table(columns, table.column_names), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, run.schema) as writer:
        writer.write_table(run.combine_chunks())
    return bytes(sink.getvalue())


def up_to(connection: Connection, dataset_id: int, sequence: int) -> pa.Table:
    """The whole dataset as it stood at a sequence number, in the order of uploading."""
    query = (
        _runs(dataset_id).where(uploads.c.sequence <= sequence).order_by(uploads.c.sequence, record_chunks.c.position)
    )
    return pa.concat_tables(_from_bytes(row.data) for row in connection.execute(query))


def newest(connection: Connection, dataset_id: int, after: int, most: int) -> pa.Table | None:
    """About `most` of the latest records that came after a sequence number, if any did."""
    found, count = [], 0
    for _, _, run in runs(connection, dataset_id, uploads.c.sequence > after):
        found.append(run)
        if (count := count + len(run)) >= most:
            break
    return pa.concat_tables(found) if count else None


def runs(
    connection: Connection, dataset_id: int, *conditions: ColumnElement[bool]
) -> Iterator[tuple[dict[str, int], int | None, pa.Table]]:
    """Each run's key, its upload's sequence number and its records, one at a time and the newest first."""
    keys = _runs(dataset_id).with_only_columns(record_chunks.c.owner_id, record_chunks.c.position, uploads.c.sequence)
    for owner_id, position, sequence in connection.execute(keys.where(*conditions).order_by(uploads.c.id.desc())).all():
        key = {"owner_id": owner_id, "position": position}
        if data := connection.scalar(select(record_chunks.c.data).filter_by(**key)):
            yield key, sequence, _from_bytes(data)


def _runs(dataset_id: int) -> Select[Any]:
    return select(record_chunks.c.data).join_from(record_chunks, uploads).where(uploads.c.dataset_id == dataset_id)


def _from_bytes(data: bytes) -> pa.Table:
    return pa.ipc.open_stream(data).read_all()

"""Records in their stored form: runs of rows as Arrow IPC."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
from sqlalchemy import Connection, select

from app.storage.blobs import CHUNK_BYTES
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
        writer.write_table(run)
    return bytes(sink.getvalue())


def up_to(connection: Connection, dataset_id: int, sequence: int) -> pa.Table:
    """The whole dataset as it stood at a sequence number, in the order of uploading."""
    runs = (
        select(record_chunks.c.data)
        .join(uploads)
        .where(uploads.c.dataset_id == dataset_id, uploads.c.sequence <= sequence)
        .order_by(uploads.c.sequence, record_chunks.c.position)
    )
    return pa.concat_tables(pa.ipc.open_stream(data).read_all() for data in connection.scalars(runs))

"""Records in their stored form: runs of rows as Arrow IPC."""

from collections.abc import Iterator

import pyarrow as pa

from app.storage.blobs import CHUNK_BYTES


def pack(table: pa.Table) -> Iterator[tuple[int, bytes]]:
    """Each run, with the number of records before it."""
    size = max(1, CHUNK_BYTES * len(table) // table.nbytes)
    return ((position, to_bytes(table.slice(position, size))) for position in range(0, len(table), size))


def to_bytes(table: pa.Table) -> bytes:
    """Each run has its own dictionaries, so that it holds no text of another run's records."""
    columns = [c.cast(pa.string()).dictionary_encode() if pa.types.is_dictionary(c.type) else c for c in table.columns]
    run, sink = pa.table(columns, table.column_names), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, run.schema) as writer:
        writer.write_table(run.combine_chunks())
    return bytes(sink.getvalue())


def from_bytes(data: bytes) -> pa.Table:
    return pa.ipc.open_stream(data).read_all()

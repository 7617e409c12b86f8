"""Large values, kept in chunks so that no row or statement is large."""

from sqlalchemy import Connection, Table, insert, select

CHUNK_BYTES = 1 << 22


def put(connection: Connection, table: Table, owner_id: int, data: bytes) -> None:
    for position in range(0, len(data), CHUNK_BYTES):
        chunk = data[position : position + CHUNK_BYTES]
        connection.execute(insert(table).values(owner_id=owner_id, position=position, data=chunk))


def get(connection: Connection, table: Table, owner_id: int) -> bytes:
    """Empty if the owner is gone."""
    chunks = select(table.c.data).where(table.c.owner_id == owner_id).order_by(table.c.position)
    return b"".join(connection.scalars(chunks))

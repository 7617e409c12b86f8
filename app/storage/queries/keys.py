"""API keys, and the idempotency keys of calls."""

from typing import Any

from sqlalchemy import delete, insert, select, update

from app.storage.database import Connection, Row, first_row, insert_into
from app.storage.paging import Page, Paging, fetch_page
from app.storage.schema import api_keys, idempotent_calls


def add(connection: Connection, values: dict[str, Any]) -> int:
    return int(connection.execute(insert(api_keys).values(values).returning(api_keys.c.id)).scalar_one())


def with_digest(connection: Connection, digest: str) -> Row | None:
    return first_row(connection, select(api_keys).filter_by(digest=digest))


def page(connection: Connection, paging: Paging) -> Page[Row]:
    return fetch_page(connection, select(api_keys).order_by(api_keys.c.id), paging)


def remove(connection: Connection, key_id: int) -> bool:
    return bool(connection.execute(delete(api_keys).filter_by(id=key_id)).rowcount)


def claim_call(connection: Connection, key: str, request: str) -> Row | None:
    """Gives the earlier call that has this key, if there is one. Of two that race, the second waits at the insert."""
    claim = insert_into(connection, idempotent_calls).values(key=key, request=request).on_conflict_do_nothing()
    claimed = connection.scalar(claim.returning(idempotent_calls.c.key))
    return None if claimed else first_row(connection, select(idempotent_calls).filter_by(key=key))


def finish_call(connection: Connection, key: str, result: object) -> None:
    connection.execute(update(idempotent_calls).filter_by(key=key).values(result=result))

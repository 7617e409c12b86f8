"""The audit trail. It is listed, and nothing else is read from it."""

from typing import Any

from sqlalchemy import insert, select

from app.storage.database import Connection, Row
from app.storage.paging import Page, Paging, fetch_page
from app.storage.schema import audit_events

_ADD = insert(audit_events)
_NEWEST_FIRST = select(audit_events).order_by(audit_events.c.id.desc())


def add(connection: Connection, events: list[dict[str, Any]]) -> None:
    connection.execute(_ADD, events)


def page(connection: Connection, paging: Paging, **filters: str) -> Page[Row]:
    return fetch_page(connection, _NEWEST_FIRST.filter_by(**filters), paging)


def page_of_moves(connection: Connection, model: Row, alias: str, paging: Paging) -> Page[Row]:
    """Not those of an earlier model of its name."""
    own = (audit_events.c.created_at >= model["created_at"]) & (audit_events.c.details["alias"].as_string() == alias)
    return fetch_page(connection, _NEWEST_FIRST.filter_by(action="move-alias", model=model["name"]).where(own), paging)

"""Models, and their aliases."""

from typing import Any

from sqlalchemy import ColumnElement, delete, exists, insert, select, update

from app.storage.database import Connection, Row, first_row, insert_missing
from app.storage.limits import Limits
from app.storage.paging import Page, Paging, fetch_page
from app.storage.schema import aliases, models, versions


def named(connection: Connection, name: str, *, lock: bool = False) -> Row | None:
    """With `lock`, changes to its versions and aliases take turns."""
    query = select(models).filter_by(name=name)
    return first_row(connection, query.with_for_update() if lock else query)


def is_closed(connection: Connection, model_id: int, limits: Limits) -> bool:
    closed = select(models.c.id).filter_by(id=model_id).where(~_open_to(limits))
    return limits.datasets is not None and connection.scalar(closed) is not None


def _open_to(limits: Limits) -> ColumnElement[bool]:
    """A model is as closed to a key as the most closed of its versions."""
    reached = limits.filter(versions.c.lineage["dataset"].as_string(), models.c.name)
    return ~exists().where(versions.c.model_id == models.c.id, ~reached)


def page(connection: Connection, limits: Limits, paging: Paging) -> Page[Row]:
    return fetch_page(connection, select(models).where(_open_to(limits)).order_by(models.c.id), paging)


def add_if_missing(connection: Connection, name: str, kind: str) -> None:
    insert_missing(connection, models, [{"name": name, "kind": kind}])


def next_number(connection: Connection, model_id: int) -> int:
    taken = update(models).filter_by(id=model_id).values(last_version=models.c.last_version + 1)
    return int(connection.execute(taken.returning(models.c.last_version)).scalar_one())


def remove(connection: Connection, model_id: int) -> None:
    connection.execute(delete(aliases).filter_by(model_id=model_id))
    connection.execute(delete(models).filter_by(id=model_id))


def aliases_of(connection: Connection, model_id: int) -> dict[str, Row]:
    """By name, each with the number of its `version`."""
    query = select(aliases, versions.c.version).join(versions).where(aliases.c.model_id == model_id)
    return {row["name"]: row for row in connection.execute(query.order_by(aliases.c.name)).mappings()}


def point(connection: Connection, model_id: int, alias: str, **state: Any) -> None:
    remove_alias(connection, model_id, alias)
    connection.execute(insert(aliases).values(model_id=model_id, name=alias, **state))


def remove_alias(connection: Connection, model_id: int, alias: str) -> bool:
    return bool(connection.execute(delete(aliases).filter_by(model_id=model_id, name=alias)).rowcount)

"""Aliases: moving them, the record of their moves, and moving them back."""

from typing import Any

from sqlalchemy import Connection, Select, delete, select

from app.problems import ConflictError
from app.services import audit_trail, registry
from app.services.audit_trail import Event
from app.services.paging import Page, Paging, fetch_page
from app.services.registry import LIVE, Model
from app.storage.schema import aliases, audit_events


def set_alias(connection: Connection, name: str, alias: str, number: int) -> Model:
    model = registry.find_model(connection, name, lock=True)
    version, previous = registry.find_version(connection, name, number), registry.describe_model(connection, model)
    registry.point(connection, model["id"], alias, version["id"], provisional=False)
    if (before := previous.aliases.get(alias)) != number:
        audit_trail.record(connection, "move-alias", model=name, alias=alias, version=number, previous_version=before)
    return registry.describe_model(connection, model)


def roll_back(connection: Connection, name: str, alias: str) -> Model:
    """Undoes the last move."""
    registry.find_model(connection, name, lock=True)
    last = connection.execute(_moves(connection, name, alias).limit(1)).first()
    if last is None or last.details["previous_version"] is None:
        raise ConflictError(f"Alias `{alias}` has named no other version. PUT the version that you want.")
    return set_alias(connection, name, alias, last.details["previous_version"])


def list_moves(connection: Connection, name: str, alias: str, paging: Paging) -> Page[Event]:
    return fetch_page(connection, _moves(connection, name, alias), paging, Event.model_validate)


def delete_alias(connection: Connection, name: str, alias: str) -> None:
    model_id = registry.find_model(connection, name, lock=True)["id"]
    if alias == LIVE:
        raise ConflictError("Every model has a `live` version. Move the alias, or delete the model.")
    if not connection.execute(delete(aliases).filter_by(model_id=model_id, name=alias)).rowcount:
        raise registry.no_alias(name, alias)
    audit_trail.record(connection, "delete", model=name, alias=alias)


def _moves(connection: Connection, name: str, alias: str) -> Select[*tuple[Any, ...]]:
    """Newest first, and not those of an earlier model of this name."""
    event, since = audit_events.c, registry.find_model(connection, name)["created_at"]
    own = select(audit_events).filter_by(action="move-alias", model=name).where(event.created_at >= since)
    return own.where(event.details["alias"].as_string() == alias).order_by(event.id.desc())

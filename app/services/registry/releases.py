"""Aliases: moving them, the record of their moves, and moving them back."""

from typing import Any

from sqlalchemy import Connection, Select, delete, select, update

from app.problems import ConflictError
from app.services.auth import audit_trail, idempotency
from app.services.auth.audit_trail import Event
from app.services.registry import models
from app.services.registry.models import LIVE, Model
from app.storage.paging import Page, Paging, fetch_page
from app.storage.schema import aliases, audit_events


def set_alias(connection: Connection, name: str, alias: str, number: int) -> Model:
    model = models.find_model(connection, name, lock=True)
    version, previous = models.find_version(connection, name, number), models.describe_model(connection, model)
    if (before := previous.aliases.get(alias)) == number:
        connection.execute(update(aliases).filter_by(model_id=model["id"], name=alias).values(provisional=False))
    else:
        models.point(connection, model["id"], alias, version["id"], previous_version=before)
        audit_trail.record(connection, "move-alias", model=name, alias=alias, version=number, previous_version=before)
    return models.describe_model(connection, model)


def roll_back(connection: Connection, name: str, alias: str, idempotency_key: str | None) -> Model:
    """Undoes the last move that someone made. That `live` went to the first fair version by itself was no release."""
    model = models.find_model(connection, name, lock=True)

    def move() -> None:
        before = connection.scalar(select(aliases.c.previous_version).filter_by(model_id=model["id"], name=alias))
        if before is None:
            raise ConflictError(
                f"Nobody has moved alias `{alias}`, so there is no other version to go back to. PUT one."
            )
        set_alias(connection, name, alias, before)

    idempotency.once(connection, idempotency_key, "rollback", [name, alias], move)
    return models.describe_model(connection, model)


def list_moves(connection: Connection, name: str, alias: str, paging: Paging) -> Page[Event]:
    return fetch_page(connection, _moves(connection, name, alias), paging, Event.model_validate)


def delete_alias(connection: Connection, name: str, alias: str) -> None:
    model_id = models.find_model(connection, name, lock=True)["id"]
    if alias == LIVE:
        raise ConflictError("Every model has a `live` version. Move the alias, or delete the model.")
    if not connection.execute(delete(aliases).filter_by(model_id=model_id, name=alias)).rowcount:
        raise models.no_alias(name, alias)
    audit_trail.record(connection, "delete", model=name, alias=alias)


def _moves(connection: Connection, name: str, alias: str) -> Select[*tuple[Any, ...]]:
    """Newest first, and not those of an earlier model of this name."""
    event, since = audit_events.c, models.find_model(connection, name)["created_at"]
    own = select(audit_events).filter_by(action="move-alias", model=name).where(event.created_at >= since)
    return own.where(event.details["alias"].as_string() == alias).order_by(event.id.desc())

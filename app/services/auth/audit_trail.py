"""Who changed or exported what. An event never holds a learner's id or a request's body."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field
from sqlalchemy import Connection, insert, select

from app.logs import request_id
from app.services.auth import principal
from app.services.fields import Name
from app.storage.paging import Page, Paging, fetch_page
from app.storage.schema import audit_events

Action = Literal[
    "upload",
    "take-back",
    "erase",
    "export",
    "train",
    "cancel",
    "import",
    "move-alias",
    "delete",
    "create-key",
    "revoke-key",
]

_RECORD = insert(audit_events)


class Event(BaseModel):
    id: int
    action: Action
    key_id: int | None = Field(description="Null for the admin key of the settings, jobs and the command line.")
    key_name: str
    dataset: str | None
    model: str | None
    details: dict[str, Any]
    request_id: str | None
    created_at: datetime


class TrailQuery(Paging):
    action: Action | None = None
    dataset: Name | None = None
    model: Name | None = None


def event(action: Action, *, dataset: str | None = None, model: str | None = None, **details: Any) -> dict[str, object]:
    """By the caller, in this request."""
    asking = principal.caller.get()
    who = {"key_id": asking.key_id, "key_name": asking.name, "request_id": request_id.get()}
    return {"action": action, "dataset": dataset, "model": model, "details": details, **who}


def record(connection: Connection, action: Action, **fields: Any) -> None:
    record_all(connection, [event(action, **fields)])


def record_all(connection: Connection, events: list[dict[str, object]]) -> None:
    """In the transaction of the change itself."""
    connection.execute(_RECORD, events)


def list_events(connection: Connection, query: TrailQuery) -> Page[Event]:
    principal.check_unlimited()
    filters = query.model_dump(include={"action", "dataset", "model"}, exclude_none=True)
    events = select(audit_events).filter_by(**filters).order_by(audit_events.c.id.desc())
    return fetch_page(connection, events, query, Event.model_validate)

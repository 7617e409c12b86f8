"""Who changed or exported what. An event never holds a learner's id or a request's body."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from app.services.auth.principal import Principal
from app.services.fields import Name
from app.storage import queries
from app.storage.database import Connection
from app.storage.paging import Page, Paging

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


def event(
    principal: Principal, action: Action, *, dataset: str | None = None, model: str | None = None, **details: Any
) -> dict[str, Any]:
    who = {"key_id": principal.key_id, "key_name": principal.name, "request_id": principal.request_id}
    return {"action": action, "dataset": dataset, "model": model, "details": details, **who}


def record(connection: Connection, principal: Principal, action: Action, **fields: Any) -> None:
    """In the transaction of the change itself."""
    queries.audit.add(connection, [event(principal, action, **fields)])


def list_events(connection: Connection, principal: Principal, query: TrailQuery) -> Page[Event]:
    principal.check_unlimited()
    return queries.audit.page(connection, query, **query.filters()).map(Event.model_validate)

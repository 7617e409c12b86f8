"""API keys. Only their hashes are stored."""

import os
import secrets
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, field_validator

from app.clock import now
from app.problems import ConflictError, NotFoundError
from app.services.auth import audit_trail, idempotency
from app.services.auth.idempotency import digest
from app.services.auth.principal import ALL_SCOPES, Principal, Scope
from app.services.fields import BoundedList, Name
from app.settings import Settings, SetupError
from app.storage import queries
from app.storage.database import Connection, Row
from app.storage.limits import Limits
from app.storage.paging import Page, Paging

ADMIN_KEY_FILE = "admin.key"


class KeyRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: Name = Field(description="Who or what holds the key.")
    scopes: BoundedList[Scope] = Field(min_length=1, max_length=len(ALL_SCOPES))
    datasets: BoundedList[Name] | None = Field(
        None, max_length=1000, description="Only these, and versions trained on them."
    )
    models: BoundedList[Name] | None = Field(
        None, max_length=1000, description="Only these. Beside `datasets`, it also opens their imported versions."
    )
    expires_at: AwareDatetime | None = Field(None, lt=datetime(3000, 1, 1, tzinfo=UTC))
    requests_per_minute: int | None = Field(None, ge=1, le=10**8, description="At each replica.")

    @field_validator("expires_at")
    @classmethod
    def _in_the_future(cls, moment: datetime | None) -> datetime | None:
        if moment is not None and moment <= now():
            raise ValueError("that time has passed, so the key would never work. Give a later one")
        return moment


class Key(BaseModel):
    id: int
    name: str
    scopes: list[Scope]
    datasets: list[str] | None
    models: list[str] | None
    expires_at: datetime | None
    requests_per_minute: int | None
    created_at: datetime


class NewKey(Key):
    key: str = Field(description="The secret. It is shown this once.")


def create_key(
    connection: Connection, principal: Principal, request: KeyRequest, idempotency_key: str | None = None
) -> NewKey:
    principal.check_unlimited()
    secret, scopes = _new_secret(), sorted(set(request.scopes))

    def add() -> int:
        key_id = queries.keys.add(connection, {**dict(request), "scopes": scopes, "digest": digest(secret)})
        audit_trail.record(connection, principal, "create-key", key=key_id, name=request.name, scopes=scopes)
        return key_id

    key_id = idempotency.once(connection, principal, idempotency_key, "key", request.model_dump(mode="json"), add)
    if (row := queries.keys.with_digest(connection, digest(secret))) is None:
        raise ConflictError(f"That Idempotency-Key made key {key_id}, which is shown once. Revoke it if it is lost.")
    return NewKey.model_validate({**row, "key": secret})


def list_keys(connection: Connection, principal: Principal, paging: Paging) -> Page[Key]:
    principal.check_unlimited()
    return queries.keys.page(connection, paging).map(Key.model_validate)


def revoke_key(connection: Connection, principal: Principal, key_id: int) -> None:
    principal.check_unlimited()
    if not queries.keys.remove(connection, key_id):
        raise NotFoundError(f"There is no key {key_id}. List the keys to see their ids.")
    audit_trail.record(connection, principal, "revoke-key", key=key_id)


def holder_of(key: Row) -> Principal:
    scopes = ALL_SCOPES if "admin" in key["scopes"] else frozenset(key["scopes"])
    return Principal(key["name"], scopes, Limits.of(key), key["id"])


def admin_key(settings: Settings, *, embedded: bool) -> str:
    """The key that was set or, for the embedded store, the one in its home, which the first start makes."""
    if settings.admin_key is not None:
        return settings.admin_key.get_secret_value().strip()
    if not embedded:
        raise SetupError("With PostgreSQL, set FAIRDIAG_ADMIN_KEY to a random text of 16 characters or more.")
    path = settings.file(ADMIN_KEY_FILE)
    if not path.exists():
        # Written whole under another name, with mode 0600, so that a crash leaves no empty key.
        descriptor, draft = tempfile.mkstemp(dir=path.parent)
        with os.fdopen(descriptor, "w") as file:
            file.write(_new_secret() + "\n")
        Path(draft).replace(path)
    if len(key := path.read_text().strip()) < 16:
        raise SetupError(f"{path} holds no key of 16 characters or more. Delete it, and the next start makes one.")
    return key


def _new_secret() -> str:
    return f"fd_{secrets.token_urlsafe(32)}"

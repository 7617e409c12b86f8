"""API keys. Only their hashes are stored."""

import hashlib
import os
import secrets
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, field_validator
from sqlalchemy import Connection, delete, insert, select

from app.clock import now
from app.problems import ConflictError, NotFoundError
from app.services.auth import audit_trail, idempotency, principal
from app.services.auth.principal import ALL_SCOPES, Caller, Scope
from app.services.fields import Name
from app.services.lists import BoundedList
from app.settings import Settings, SetupError
from app.storage.paging import Page, Paging, fetch_page
from app.storage.schema import api_keys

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


def digest(secret: str) -> str:
    """Keys are long and random, so a fast hash with no salt is enough."""
    return hashlib.sha256(secret.encode()).hexdigest()


def create_key(connection: Connection, request: KeyRequest, idempotency_key: str | None = None) -> NewKey:
    principal.check_unlimited()
    secret = _new_secret()

    def add() -> int:
        values = {**dict(request), "scopes": sorted(set(request.scopes)), "digest": digest(secret)}
        key_id: int = connection.execute(insert(api_keys).values(values).returning(api_keys.c.id)).scalar_one()
        audit_trail.record(connection, "create-key", key=key_id, name=request.name, scopes=values["scopes"])
        return key_id

    key_id = idempotency.once(connection, idempotency_key, "key", request.model_dump(mode="json"), add)
    if (row := connection.execute(select(api_keys).filter_by(digest=digest(secret))).mappings().first()) is None:
        raise ConflictError(
            f"That Idempotency-Key made key {key_id}, which cannot be shown again. Revoke it if it is lost."
        )
    return NewKey.model_validate({**row, "key": secret})


def list_keys(connection: Connection, paging: Paging) -> Page[Key]:
    principal.check_unlimited()
    return fetch_page(connection, select(api_keys).order_by(api_keys.c.id), paging, Key.model_validate)


def revoke_key(connection: Connection, key_id: int) -> None:
    principal.check_unlimited()
    if not connection.execute(delete(api_keys).where(api_keys.c.id == key_id)).rowcount:
        raise NotFoundError(f"There is no key {key_id}. List the keys to see their ids.")
    audit_trail.record(connection, "revoke-key", key=key_id)


def holder(connection: Connection, key_digest: str) -> Caller | None:
    """None if there is no such key."""
    if (key := connection.execute(select(api_keys).filter_by(digest=key_digest)).first()) is None:
        return None
    datasets, models = (None if names is None else frozenset(names) for names in (key.datasets, key.models))
    scopes = ALL_SCOPES if "admin" in key.scopes else frozenset(key.scopes)
    return Caller(key.name, key.id, scopes, datasets, models, key.expires_at, key.requests_per_minute)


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

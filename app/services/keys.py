"""API keys. Only their hashes are stored."""

import hashlib
import os
import secrets
import tempfile
from datetime import datetime
from pathlib import Path
from typing import Literal, get_args

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import Connection, delete, insert, select

from app.problems import NotFoundError
from app.services.names import Name
from app.services.paging import Page, Paging, fetch_page
from app.settings import Settings, SetupError
from app.storage.schema import api_keys

Scope = Literal["diagnose", "log", "sessions", "train", "monitor", "admin"]
ALL_SCOPES: frozenset[Scope] = frozenset(get_args(Scope))
ADMIN_KEY_FILE = "admin.key"


class KeyRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: Name = Field(description="Who or what holds the key.")
    scopes: list[Scope] = Field(min_length=1, max_length=len(ALL_SCOPES))


class Key(BaseModel):
    id: int
    name: str
    scopes: list[Scope]
    created_at: datetime


class NewKey(Key):
    key: str = Field(description="The secret. It is shown this once.")


def digest(secret: str) -> str:
    """Keys are long and random, so a fast hash with no salt is enough."""
    return hashlib.sha256(secret.encode()).hexdigest()


def create_key(connection: Connection, request: KeyRequest) -> NewKey:
    secret = _new_secret()
    values = {"name": request.name, "scopes": sorted(set(request.scopes)), "digest": digest(secret)}
    row = connection.execute(insert(api_keys).values(values).returning(api_keys)).mappings().one()
    return NewKey.model_validate({**row, "key": secret})


def list_keys(connection: Connection, paging: Paging) -> Page[Key]:
    return fetch_page(connection, select(api_keys).order_by(api_keys.c.id), paging, Key.model_validate)


def revoke_key(connection: Connection, key_id: int) -> None:
    if not connection.execute(delete(api_keys).where(api_keys.c.id == key_id)).rowcount:
        raise NotFoundError(f"There is no key {key_id}. List the keys to see their ids.")


def scopes_of(connection: Connection, key_digest: str) -> frozenset[Scope]:
    """What a key may do. Nothing, if there is no such key."""
    scopes = connection.scalar(select(api_keys.c.scopes).where(api_keys.c.digest == key_digest)) or ()
    return ALL_SCOPES if "admin" in scopes else frozenset(scopes)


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

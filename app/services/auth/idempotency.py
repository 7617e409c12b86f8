"""Calls that make something, done once however often they are sent with one `Idempotency-Key`.

An upload keeps its key in its own row, so that taking it back frees the key.
"""

import hashlib
import json
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from sqlalchemy import Connection, select, update

from app.problems import ConflictError
from app.services.auth import principal
from app.storage.database import insert_into
from app.storage.schema import idempotent_calls

KEPT_FOR = timedelta(days=30)
OTHER_REQUEST = "That Idempotency-Key was used for another request. Give each its own."


def digest(text: str) -> str:
    """A key is stored hashed, since a caller may have made it from a learner's id."""
    return hashlib.sha256(text.encode()).hexdigest()


def once(connection: Connection, key: str | None, call: str, request: object, make: Callable[[], Any]) -> Any:
    """What `make` gives, now or the first time. That and `request` are JSON, and hold nothing about a person.

    Each API key and each `call` has keys of its own. Of two calls that race, the second waits at the insert.
    """
    if not key:
        return make()
    own = {"key": digest(json.dumps([principal.caller.get().key_id, call, key]))}
    asked = digest(json.dumps(request, sort_keys=True))
    claim = insert_into(connection, idempotent_calls).values(**own, request=asked).on_conflict_do_nothing()
    if connection.scalar(claim.returning(idempotent_calls.c.key)):
        connection.execute(update(idempotent_calls).filter_by(**own).values(result=(result := make())))
        return result
    earlier = connection.execute(select(idempotent_calls).filter_by(**own)).one()
    if earlier.request != asked:
        raise ConflictError(OTHER_REQUEST)
    return earlier.result

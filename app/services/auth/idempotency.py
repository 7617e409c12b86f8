"""Calls that make something, done once however often they are sent with one `Idempotency-Key`.

An upload keeps its key in its own row, so that taking it back frees the key.
"""

import hashlib
import json
from collections.abc import Callable
from typing import Any

from app.problems import ConflictError
from app.services.auth.principal import Principal
from app.storage import queries
from app.storage.database import Connection

OTHER_REQUEST = "That Idempotency-Key was used for another request. Give each its own."


def digest(text: str) -> str:
    """An API key is long and random, so needs no salt. An idempotency key may have been made from a learner's id."""
    return hashlib.sha256(text.encode()).hexdigest()


def once(
    connection: Connection, principal: Principal, key: str | None, call: str, request: object, make: Callable[[], Any]
) -> Any:
    """What `make` gives, now or the first time. That and `request` are JSON, and hold nothing about a person.

    Each API key and each `call` has keys of its own.
    """
    if not key:
        return make()
    own, asked = digest(json.dumps([principal.key_id, call, key])), digest(json.dumps(request, sort_keys=True))
    if (earlier := queries.keys.claim_call(connection, own, asked)) is None:
        queries.keys.finish_call(connection, own, result := make())
        return result
    if earlier["request"] != asked:
        raise ConflictError(OTHER_REQUEST)
    return earlier["result"]

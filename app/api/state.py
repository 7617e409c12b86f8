"""What one API process holds."""

import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

from anyio import CapacityLimiter
from cachetools import TTLCache
from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from sqlalchemy import Connection

from app.services import keys
from app.services.keys import Scope
from app.services.loaded import LoadedVersions
from app.services.queue import Queue
from app.settings import Settings
from app.storage.database import Database

KEY_SECONDS = 1.0  # how long another replica's revocation can go unseen


class State:
    def __init__(self, settings: Settings, database: Database, admin_key: str, stopping: threading.Event) -> None:
        self.settings = settings
        self.database = database
        self.queue = Queue(settings)
        self.versions = LoadedVersions(self.database)
        self.large_uploads = CapacityLimiter(1)  # each takes a few times its size in memory
        self.stopping = stopping  # once set, requests that wait for a job answer at once
        self._admin_digest = keys.digest(admin_key)
        self._scopes: TTLCache[str, frozenset[Scope]] = TTLCache(4096, KEY_SECONDS)

    async def scopes_of(self, secret: str) -> frozenset[Scope]:
        """What a key may do. Nothing, if there is no such key."""
        digest, cache = keys.digest(secret), self._scopes
        if secrets.compare_digest(digest, self._admin_digest):
            return keys.ALL_SCOPES
        if cached := cache.get(digest):
            return cached
        if scopes := await run_in_threadpool(self._stored_scopes, digest):
            cache[digest] = scopes
        return scopes

    def forget_keys(self) -> None:
        """A new cache, so that a look-up which began earlier cannot put a revoked key back."""
        self._scopes = TTLCache(4096, KEY_SECONDS)

    @contextmanager
    def changing_names(self) -> Iterator[Connection]:
        """A transaction that changes what a model's name stands for. This process sees that at once."""
        with self.database.write() as connection:
            yield connection
        self.versions.forget_names()

    def _stored_scopes(self, digest: str) -> frozenset[Scope]:
        with self.database.read() as connection:
            return keys.scopes_of(connection, digest)


def state_of(request: Request) -> State:
    return cast(State, request.app.state.fairdiag)

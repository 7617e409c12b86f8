"""What one API process holds."""

import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

from anyio import CapacityLimiter, Lock
from cachetools import TTLCache
from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import SlidingWindowCounterRateLimiter
from sqlalchemy import Connection

from app.api.batcher import Together
from app.clock import now
from app.problems import RateLimitedError, UnauthenticatedError
from app.services.auth import keys
from app.services.auth.principal import Caller
from app.services.datasets.upload_process import Apart
from app.services.registry.loaded import Loaded, LoadedVersions
from app.services.training.queue import Queue
from app.settings import Settings
from app.storage.database import Database

KEY_SECONDS = 1.0  # how long another replica's revocation can go unseen
ADMIN = Caller("admin key")


class State:
    def __init__(self, settings: Settings, database: Database, admin_key: str, stopping: threading.Event) -> None:
        self.settings = settings
        self.database = database
        self.queue = Queue(settings)
        self.versions = LoadedVersions(database, settings.loaded_versions)
        self.large_work = CapacityLimiter(1)  # each large upload or comparison takes gigabytes
        self.large_json = Lock()
        self.together, self.apart = Together(), Apart(settings)
        self.stopping = stopping  # once set, requests that wait for a job answer at once
        self._admin_digest = keys.digest(admin_key)
        self._holders: TTLCache[str, Caller] = TTLCache(4096, KEY_SECONDS)
        self._rates = SlidingWindowCounterRateLimiter(MemoryStorage())

    async def admit(self, secret: str) -> Caller:
        """The holder of a key that is valid, and within its rate."""
        digest, cache = keys.digest(secret), self._holders
        if secrets.compare_digest(digest, self._admin_digest):
            return ADMIN
        if (holder := cache.get(digest)) is None:
            if not secret or (holder := await run_in_threadpool(self._stored_holder, digest)) is None:
                raise UnauthenticatedError("Send a valid key in the header `Authorization: Bearer KEY`.")
            cache[digest] = holder
        if holder.expires_at and holder.expires_at <= now():
            raise UnauthenticatedError(
                "This key has expired. Send a new one in the header `Authorization: Bearer KEY`."
            )
        if (rate := holder.requests_per_minute) and not self._rates.hit(RateLimitItemPerMinute(rate), digest):
            raise RateLimitedError(f"This key is limited to {rate:,} requests a minute. Wait, and send fewer.")
        return holder

    async def version(self, reference: str) -> Loaded:
        return self.versions.at_hand(reference) or await self.together.run(self._look_up, reference, item=None)

    def forget_keys(self) -> None:
        """A new cache, so that a look-up which began earlier cannot put a revoked key back."""
        self._holders = TTLCache(4096, KEY_SECONDS)

    @contextmanager
    def changing_names(self) -> Iterator[Connection]:
        """A transaction that changes what a model's name stands for. This process sees that at once."""
        with self.database.write() as connection:
            yield connection
        self.versions.forget_names()

    def _look_up(self, reference: str, askers: list[None]) -> list[Loaded]:
        return [self.versions.get(reference)] * len(askers)

    def _stored_holder(self, digest: str) -> Caller | None:
        with self.database.read() as connection:
            return keys.holder(connection, digest)


def state_of(request: Request) -> State:
    return cast(State, request.app.state.fairdiag)

"""From a request's key to its principal."""

import secrets
from dataclasses import replace

from cachetools import TTLCache
from fastapi.concurrency import run_in_threadpool
from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import SlidingWindowCounterRateLimiter

from app.clock import now
from app.logs import request_id
from app.problems import RateLimitedError, UnauthenticatedError
from app.services.auth.idempotency import digest
from app.services.auth.keys import holder_of
from app.services.auth.principal import Principal
from app.storage import queries
from app.storage.database import Database, Row

KEY_SECONDS = 1.0  # how long another replica's revocation can go unseen
ADMIN = Principal.operator("admin key")
HOW = "in the header `Authorization: Bearer KEY`."


class Keyring:
    def __init__(self, database: Database, admin_key: str) -> None:
        self._database, self._admin_digest = database, digest(admin_key)
        self._rates = SlidingWindowCounterRateLimiter(MemoryStorage())
        self.forget()

    def forget(self) -> None:
        """A new cache, so that a look-up which began earlier cannot put a revoked key back."""
        self._known: TTLCache[str, tuple[Row, Principal]] = TTLCache(4096, KEY_SECONDS)

    async def admit(self, secret: str) -> Principal:
        """The holder of a key that is valid, and within its rate."""
        hashed, cache = digest(secret), self._known
        if secrets.compare_digest(hashed, self._admin_digest):
            return replace(ADMIN, request_id=request_id.get())
        if (known := cache.get(hashed)) is None:
            if not secret or (row := await run_in_threadpool(self._stored, hashed)) is None:
                raise UnauthenticatedError(f"Send a valid key {HOW}")
            known = cache[hashed] = row, holder_of(row)
        key, holder = known
        if key["expires_at"] and key["expires_at"] <= now():
            raise UnauthenticatedError(f"This key has expired. Send a new one {HOW}")
        if (rate := key["requests_per_minute"]) and not self._rates.hit(RateLimitItemPerMinute(rate), hashed):
            raise RateLimitedError(f"This key is limited to {rate:,} requests a minute. Wait, and send fewer.")
        return replace(holder, request_id=request_id.get())

    def _stored(self, hashed: str) -> Row | None:
        with self._database.read() as connection:
            return queries.keys.with_digest(connection, hashed)

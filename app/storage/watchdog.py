"""Tells a PostgreSQL server that is frozen, or out of reach, from one that is busy.

No statement has a time limit. One is given up only when nothing at all comes from the server, on any of this process's
connections, and a new connection gets no answer either.
"""

import threading
import time
from contextlib import suppress
from typing import Any, TypeVar

import psycopg
from psycopg.abc import PQGen
from psycopg.errors import ConnectionTimeout
from psycopg.waiting import Ready

T = TypeVar("T")

QUIET_SECONDS = 0.5  # of silence, after which the server is probed
FROZEN_SECONDS = 1.0  # for which a finding stands, so that the callers who queued do not each wait to repeat it
NO_ANSWER = "the server does not answer"


class Watchdog:
    """Makes connections, with psycopg's `parameters`. Their `connect_timeout` is how long a probe waits."""

    def __init__(self, parameters: dict[str, Any]) -> None:
        self._parameters = parameters
        self._probing = threading.Lock()
        self.heard_at = self._frozen_at = float("-inf")

    def connect(self) -> "WatchedConnection":
        if self.frozen:
            raise psycopg.OperationalError(NO_ANSWER)
        began = time.monotonic()
        try:
            connection = WatchedConnection.connect(**self._parameters)
        except ConnectionTimeout:
            if self.heard_at < began:
                self._frozen_at = time.monotonic()
            raise
        except psycopg.OperationalError:  # a refusal, such as of one client too many, is an answer
            self.heard_at = time.monotonic()
            raise
        connection.watchdog, self.heard_at = self, time.monotonic()
        return connection

    def probe(self) -> None:
        """One thread tries a new connection, and any others wait for what it finds."""
        with self._probing:
            if time.monotonic() - self.heard_at > QUIET_SECONDS:
                with suppress(psycopg.OperationalError):
                    self.connect().close()

    @property
    def frozen(self) -> bool:
        return self._frozen_at > max(self.heard_at, time.monotonic() - FROZEN_SECONDS)


class WatchedConnection(psycopg.Connection[Any]):
    watchdog: Watchdog

    def wait(self, gen: PQGen[T], *arguments: Any, **options: Any) -> T:
        """Every exchange with the server passes through here."""
        return super().wait(self._watched(gen), *arguments, **options)

    def _watched(self, exchange: PQGen[T]) -> PQGen[T]:
        """psycopg resumes an exchange when its socket is ready, and every tenth of a second while it is not."""
        try:
            wanted = next(exchange)
            while True:
                if (ready := (yield wanted)) & Ready.R:
                    self.watchdog.heard_at = time.monotonic()
                elif not ready:
                    self._bear_silence()
                wanted = exchange.send(ready)
        except StopIteration as end:
            result: T = end.value
            return result

    def _bear_silence(self) -> None:
        """A finding is acted on at the next turn, so that an answer which came during the probe still counts."""
        if self.watchdog.frozen:
            self.close()
            raise psycopg.OperationalError(NO_ANSWER)
        self.watchdog.probe()

"""A worker's hold on a job. Every write is guarded by the attempt number, so a lost hold can store nothing."""

import logging
import threading
from contextlib import AbstractContextManager
from datetime import timedelta
from typing import Self

from app.background import in_background
from app.clock import now
from app.storage import queries
from app.storage.database import Connection, Database, Row
from app.storage.faults import DatabaseError

HEARTBEAT_SECONDS = 0.5

logger = logging.getLogger(__name__)


class LeaseLostError(Exception):
    """The job was cancelled, or given to another worker."""


class Lease:
    def __init__(self, database: Database, job: Row, length: timedelta) -> None:
        self.database, self.job, self._length = database, job, length
        self._state: dict[str, object] = {}
        self._lost = False

    @classmethod
    def claim(cls, database: Database, job_id: int, length: timedelta) -> Self | None:
        """None unless the job is queued, as when its message arrives twice."""
        with database.write() as connection:
            job = queries.jobs.claim(connection, job_id, now() + length)
        return None if job is None else cls(database, job, length)

    def report(self, step: str, progress: float) -> None:
        """Notes progress for the next heartbeat, and raises if the hold is lost."""
        if self._lost:
            raise LeaseLostError
        self._state = {"step": step, "progress": round(max(progress, self.job["progress"]), 3)}

    def update(self, connection: Connection, **values: object) -> None:
        """Changes the job and renews the lease. If the hold is lost it raises, which undoes the transaction."""
        if not queries.jobs.change_held(
            connection, self.job, {"due_at": now() + self._length, **self._state, **values}
        ):
            self._lost = True
            raise LeaseLostError

    def write(self, **values: object) -> None:
        """`update`, in a transaction of its own."""
        with self.database.write() as connection:
            self.update(connection, **values)

    def beating(self) -> AbstractContextManager[None]:
        """Renews the lease from a thread until the block ends."""
        stop = threading.Event()

        def beat() -> None:
            while not self._lost and not stop.wait(HEARTBEAT_SECONDS):
                try:
                    self.write()
                except LeaseLostError:
                    return
                except DatabaseError as error:
                    logger.warning("Job %d missed a heartbeat: %s", self.job["id"], error)

        return in_background(beat, stop, "heartbeat")

"""Puts right what dead workers, lost messages and broken uploads leave behind. Any number may run at once."""

import logging
import threading
from contextlib import AbstractContextManager
from datetime import timedelta

from sqlalchemy import select, update

from app.background import in_background
from app.clock import now
from app.services.datasets import removal
from app.services.training.queue import Queue
from app.storage.database import Database
from app.storage.schema import ACTIVE, jobs

ANNOUNCE_AGAIN = timedelta(seconds=5)
MOST_DEATHS = 3
INTERVAL_SECONDS = 1

logger = logging.getLogger(__name__)


def reconcile(database: Database, queue: Queue) -> None:
    """Queues again each job whose lease has ended, and sees that the broker has a message for each that waits."""
    due = ACTIVE & (jobs.c.due_at < now())
    with database.read() as connection:
        if connection.scalar(select(jobs.c.id).where(due).limit(1)) is None:
            return
    with database.write() as connection:
        died = update(jobs).where(due, jobs.c.status == "running").values(deaths=jobs.c.deaths + 1)
        error = (
            f"The job's worker died {MOST_DEATHS} times. It may have run out of memory, or lost the database: check "
            "the worker's log and limits, and submit the job again."
        )
        last = died.where(jobs.c.deaths + 1 >= MOST_DEATHS)
        connection.execute(last.values(status="failed", error=error, finished_at=now()))
        connection.execute(died.values(status="queued"))
        waiting = update(jobs).where(jobs.c.status == "queued").values(due_at=now() + ANNOUNCE_AGAIN)
        job_ids = sorted(connection.scalars(waiting.returning(jobs.c.id)))
    queue.restock(job_ids)


def reconciling(database: Database, queue: Queue) -> AbstractContextManager[None]:
    """Reconciles in the background until the block ends."""
    stop = threading.Event()

    def loop() -> None:
        while not stop.wait(INTERVAL_SECONDS):
            try:
                queue.probe()
                reconcile(database, queue)
                removal.sweep(database)
                removal.sweep_expired(database)
            except Exception as error:
                logger.warning("Reconciling failed, and will be tried again: %s", error)

    return in_background(loop, stop, "reconciler", timeout=5)

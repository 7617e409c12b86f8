"""Puts right what dead workers, lost messages and broken uploads leave behind. Any number may run at once."""

import logging
import threading
from contextlib import AbstractContextManager
from datetime import timedelta

from app.background import in_background
from app.clock import now
from app.services.training.queue import Queue
from app.storage import queries
from app.storage.database import Database

ANNOUNCE_AGAIN = timedelta(seconds=5)
MOST_DEATHS = 3
DIED = (
    f"The job's worker died {MOST_DEATHS} times. It may have run out of memory, or lost the database: check the "
    "worker's log and limits, and submit the job again."
)
INTERVAL_SECONDS = 1

logger = logging.getLogger(__name__)


def reconcile(database: Database, queue: Queue) -> None:
    """Queues again each job whose lease has ended, and sees that the broker has a message for each that waits."""
    with database.read() as connection:
        if not queries.jobs.any_due(connection):
            return
    with database.write() as connection:
        queries.jobs.requeue_orphans(connection, MOST_DEATHS, DIED)
        job_ids = queries.jobs.postpone_queued(connection, now() + ANNOUNCE_AGAIN)
    queue.restock(job_ids)


def reconciling(database: Database, queue: Queue) -> AbstractContextManager[None]:
    """Reconciles in the background until the block ends."""
    stop = threading.Event()

    def loop() -> None:
        while not stop.wait(INTERVAL_SECONDS):
            try:
                queue.probe()
                reconcile(database, queue)
                queries.sweeping.sweep_uploads(database)
                queries.sweeping.sweep_expired(database)
            except Exception as error:
                logger.warning("Reconciling failed, and will be tried again: %s", error)

    return in_background(loop, stop, "reconciler", timeout=5)

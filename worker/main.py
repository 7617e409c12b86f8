"""The Celery worker's process."""

import logging
import os
import signal
import socket
import sys
import threading
from contextlib import suppress

import torch
from celery import signals

from app.core.devices import choose_device
from app.services.training.queue import RUN_JOB, Queue, make_celery
from app.services.training.reconciler import ANNOUNCE_AGAIN
from app.settings import Settings
from app.storage import queries
from app.storage.database import Database
from app.storage.faults import DatabaseError
from app.storage.migrate import migrate
from worker.runner import run_job

REPORT_SECONDS = 5

logger = logging.getLogger(__name__)


def work(settings: Settings, *, supervised: bool) -> None:
    """Runs jobs one at a time until it is told to stop."""
    device = choose_device(settings.device)
    torch.set_flush_denormal(True)  # posteriors underflow in their tails, and denormal arithmetic is slow
    database, celery, stopping = Database(settings), make_celery(settings, timeout=None), threading.Event()
    migrate(database)

    @celery.task(name=RUN_JOB)
    def run(job_id: int) -> None:
        run_job(database, job_id, device=device, lease_seconds=settings.lease_seconds, stopping=stopping)

    signals.worker_shutting_down.connect(lambda **_: stopping.set(), weak=False)
    signals.worker_ready.connect(lambda **_: logger.info("The worker is ready, on %s", device), weak=False)
    signals.setup_logging.connect(lambda **_: None, weak=False)  # keeps Celery from replacing the set-up
    threading.Thread(target=_report, args=(database, stopping), daemon=True).start()
    if settings.broker_url is None and settings.database_url is not None:
        (queue := Queue(settings)).prepare()
        threading.Thread(target=_restock, args=(database, queue, stopping), daemon=True).start()
    if supervised:
        threading.Thread(target=_stop_with_parent, daemon=True).start()
    # The solo pool forks nothing, which CUDA needs, and torch already spreads one job over the cores.
    options = ["--pool=solo", "--without-gossip", "--without-mingle", "--without-heartbeat"]
    celery.worker_main(["--quiet", "worker", *options])


def _report(database: Database, stopping: threading.Event) -> None:
    while True:
        alive = not stopping.is_set()
        with suppress(DatabaseError), database.write() as connection:
            queries.jobs.report_worker(connection, socket.gethostname(), os.getpid(), alive=alive)
        if not alive:
            return
        stopping.wait(REPORT_SECONDS)


def _restock(database: Database, queue: Queue, stopping: threading.Event) -> None:
    """An embedded broker is a file, which no server fills if this worker has another home or machine."""
    while True:
        queue.probe()
        with suppress(DatabaseError), database.read() as connection:
            queue.restock(queries.jobs.active(connection, status="queued"))
        if stopping.wait(ANNOUNCE_AGAIN.total_seconds()):
            return


def _stop_with_parent() -> None:
    """The server holds the other end of standard input, so it closes however the server ends."""
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)

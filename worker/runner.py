"""Runs one job, and records how it ended."""

import logging
import threading
from contextlib import suppress
from datetime import timedelta

import torch

from app.clock import now
from app.core.errors import UnsuitableDataError
from app.problems import ProblemError, StorageFullError
from app.storage.database import Database
from app.storage.faults import INTERRUPTED, write_fault
from worker.lease import Lease, LeaseLostError
from worker.steps import JobRun

logger = logging.getLogger(__name__)


class StoppingError(Exception):
    """The worker has been asked to stop."""


def run_job(
    database: Database, job_id: int, *, device: torch.device, lease_seconds: float, stopping: threading.Event
) -> None:
    """Does nothing if the job is not queued. Once `stopping` is set, it hands its job back and takes no other."""

    def check() -> None:
        if stopping.is_set():
            raise StoppingError

    if stopping.is_set() or (lease := Lease.claim(database, job_id, timedelta(seconds=lease_seconds))) is None:
        return
    logger.info("Job %d started", job_id)
    with lease.beating(), suppress(LeaseLostError):
        try:
            JobRun(lease, check).run(device)
            logger.info("Job %d succeeded", job_id)
        except StoppingError:
            lease.write(status="queued", due_at=now())
            logger.info("Job %d was handed back", job_id)
        except LeaseLostError:
            logger.info("Job %d was cancelled, or queued again", job_id)
        except Exception as error:
            if isinstance(fault := write_fault(error), StorageFullError):
                _fail(lease, fault)
            elif isinstance(error, INTERRUPTED):
                logger.exception("Job %d lost the database, and will be queued again when its lease ends", job_id)
            else:
                _fail(lease, error)


def _fail(lease: Lease, error: Exception) -> None:
    expected = isinstance(error, UnsuitableDataError | ProblemError)
    logger.error("Job %d failed: %s", lease.job["id"], _explain(error), exc_info=not expected)
    try:
        lease.write(status="failed", error=_explain(error), finished_at=now())
    except INTERRUPTED:
        logger.warning(
            "That could not be recorded, so job %d will be queued again when its lease ends", lease.job["id"]
        )


def _explain(error: Exception) -> str:
    if isinstance(error, UnsuitableDataError | ProblemError):
        return str(error)
    if isinstance(error, MemoryError | torch.OutOfMemoryError) or "can't allocate memory" in str(error):
        return "The worker ran out of memory. Give it more, or train on less data."
    return f"The job failed on a fault in fairdiag ({type(error).__name__}). The worker's log has the details."

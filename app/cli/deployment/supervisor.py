"""Keeps one worker alive beside the server."""

import logging
import subprocess
import threading
import time
from contextlib import AbstractContextManager

from app.background import in_background
from app.startup import WORKER_COMMAND

GRACE_SECONDS = 10
LONGEST_PAUSE = 30

logger = logging.getLogger(__name__)


def supervised_worker(stop: threading.Event) -> AbstractContextManager[None]:
    """Runs a worker in this process group, and starts it again when it dies, until `stop` is set or the block ends."""
    return in_background(lambda: _supervise(stop), stop, "supervisor", daemon=False)


def _supervise(stop: threading.Event) -> None:
    pause = 0.5
    while True:
        began = time.monotonic()
        with subprocess.Popen([*WORKER_COMMAND, "--supervised"], stdin=subprocess.PIPE) as worker:
            while worker.poll() is None and not stop.wait(0.1):
                pass
            worker.terminate()
            try:
                worker.wait(GRACE_SECONDS)
            except subprocess.TimeoutExpired:
                worker.kill()
        pause = min(2 * pause, LONGEST_PAUSE) if time.monotonic() - began < LONGEST_PAUSE else 1
        # Ctrl-C reaches the worker too, and may end it before `stop` is set.
        if stop.wait(0.5):
            return
        logger.warning("The worker ended with status %d, and starts again in %.0f s", worker.returncode, pause)
        if stop.wait(pause):
            return

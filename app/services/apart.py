"""A process of its own for large uploads. In the server's, they would hold the interpreter while diagnoses wait."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from io import BytesIO
from multiprocessing.reduction import DupFd
from typing import Any, TypeVar

import pyarrow as pa

from app.background import give_way
from app.problems import InternalError
from app.services.access import Caller, caller
from app.services.uploads import Upload
from app.settings import Settings
from app.storage.database import Database

T = TypeVar("T")
Store = Callable[[Database, list[Upload[Any]]], list[T]]


class Apart:
    """The process starts with the first upload, and again if it has died. It takes one at a time."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._pool: ProcessPoolExecutor | None = None

    def run(self, store: Store[T], upload: Upload[Any]) -> T:
        """The file has no name, so its descriptor is what travels."""
        upload.file.flush()
        bare, descriptor = replace(upload, file=BytesIO()), DupFd(upload.file.fileno())
        try:
            return self._submit(partial(_run, store, bare, descriptor, self._settings, caller.get())).result()
        except BrokenExecutor:
            raise InternalError(
                "The process that stores large uploads died, perhaps for want of memory. Send the file again with an "
                "Idempotency-Key, or in parts."
            ) from None

    def _submit(self, work: Callable[[], T]) -> Future[T]:
        if self._pool is not None:
            with suppress(BrokenExecutor):
                return self._pool.submit(work)
        self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _prepare)
        return self._pool.submit(work)


def _prepare() -> None:
    give_way()
    for number in (signal.SIGINT, signal.SIGTERM):  # the server drains its requests, and then ends this
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_end_with_server, daemon=True).start()


def _end_with_server() -> None:
    if server := multiprocessing.parent_process():
        server.join()
        os._exit(1)


def _run(store: Store[T], upload: Upload[Any], descriptor: Any, settings: Settings, asking: Caller) -> T:
    caller.set(asking)
    with os.fdopen(descriptor.detach(), "rb") as file:
        database = Database(settings)
        try:
            file.seek(0)
            return store(database, [replace(upload, file=file)])[0]
        finally:
            database.engine.dispose()
            pa.default_memory_pool().release_unused()

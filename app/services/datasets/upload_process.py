"""A process of its own for large uploads. In the server's, they would hold the interpreter while diagnoses wait."""

import multiprocessing
import os
import signal
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from io import BytesIO
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from multiprocessing.reduction import recv_handle, send_handle
from typing import Any, TypeVar

import pyarrow as pa
from sqlalchemy.exc import StatementError

from app.background import give_way, settle
from app.problems import InternalError
from app.services.auth.principal import caller
from app.services.datasets.uploads import Upload
from app.settings import Settings
from app.storage.database import Database

T = TypeVar("T")
Store = Callable[[Database, list[Upload[Any]]], list[T]]


class Apart:
    """The process starts with the first upload, and again if it has died. It takes one at a time."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._running: tuple[BaseProcess, Connection] | None = None
        self._turn, self._closed = threading.Lock(), False

    def run(self, store: Store[T], upload: Upload[Any]) -> T:
        """The file has no name, so its descriptor is what travels. It is let go even if the process never takes it."""
        upload.file.flush()
        with self._turn:
            process, pipe = self._started()
            try:
                pipe.send((store, replace(upload, file=BytesIO()), caller.get()))
                send_handle(pipe, upload.file.fileno(), process.pid)
                outcome: T | Exception = pipe.recv()
            except BaseException as error:
                process.kill()  # or the next upload could be given this one's answer
                process.join()
                if not isinstance(error, EOFError | OSError):
                    raise
                raise InternalError(
                    "The process that stores large uploads died, perhaps for want of memory. Send the file again with "
                    "an Idempotency-Key, or in parts."
                ) from None
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def close(self) -> None:
        """Ends the process. An upload that it has not yet published is left for `removal.sweep`."""
        self._closed = True
        if self._running:
            self._running[0].kill()

    def _started(self) -> tuple[BaseProcess, Connection]:
        if self._running is None or not self._running[0].is_alive():
            self._running = _start(self._settings)
        if self._closed:
            self.close()
        return self._running


def _start(settings: Settings) -> tuple[BaseProcess, Connection]:
    """The process inherits SIGINT and SIGTERM blocked, so one sent to the whole group lets the server drain it."""
    pipe, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("spawn").Process(target=_serve, args=(theirs, settings))
    resource_tracker.ensure_running()  # or `start` would launch it, which unblocks the two
    before = signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGINT, signal.SIGTERM))
    try:
        process.start()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
        theirs.close()
    return process, pipe


def _serve(pipe: Connection, settings: Settings) -> None:
    give_way()
    settle()
    threading.Thread(target=_end_with_server, daemon=True).start()
    with suppress(EOFError, ConnectionError):
        while True:
            _store_next(pipe, settings)
            pa.default_memory_pool().release_unused()


def _end_with_server() -> None:
    if server := multiprocessing.parent_process():
        server.join()
        os._exit(1)


def _store_next(pipe: Connection, settings: Settings) -> None:
    store, upload, asking = pipe.recv()
    caller.set(asking)
    descriptor = recv_handle(pipe)
    try:
        with os.fdopen(descriptor, "rb") as file:
            file.seek(0)
            database = Database(settings)
            try:
                (receipt,) = store(database, [replace(upload, file=file)])
            finally:
                database.engine.dispose()
    except Exception as error:
        if isinstance(error, StatementError):
            error.params = None  # those of a blob cannot be pickled
        error.add_note(traceback.format_exc())  # a traceback is not pickled
        pipe.send(error)
    else:
        pipe.send(receipt)

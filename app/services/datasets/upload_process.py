"""A process of its own for large uploads. In the server's, they would hold the interpreter while diagnoses wait."""

import multiprocessing
import os
import signal
import threading
import traceback
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from io import BytesIO
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from tempfile import TemporaryFile
from typing import Any, TypeVar

import pyarrow as pa

from app.background import give_way
from app.problems import InternalError
from app.services.datasets.uploads import Upload
from app.settings import Settings
from app.startup import running
from app.storage.database import Database
from app.storage.faults import without_parameters

PIECE_BYTES = 1 << 20

T = TypeVar("T")
Store = Callable[[Database, list[Upload[Any]]], list[T]]


class UploadProcess:
    """The process starts with the first upload, and again if it has died. It takes one at a time."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._running: tuple[BaseProcess, Connection] | None = None
        self._turn, self._closed = threading.Lock(), False

    def run(self, store: Store[T], upload: Upload[Any]) -> T:
        """The file has no name, so its bytes travel through the pipe."""
        with self._turn:
            process, pipe = self._started()
            try:
                pipe.send((store, replace(upload, file=BytesIO())))
                for piece in iter(partial(upload.file.read, PIECE_BYTES), b""):
                    pipe.send_bytes(piece)
                pipe.send_bytes(b"")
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
        """Ends the process. An upload that it has not yet published is left for the sweep."""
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
    threading.Thread(target=_end_with_server, daemon=True).start()
    with running(), suppress(EOFError, ConnectionError):
        while True:
            _store_next(pipe, settings)
            pa.default_memory_pool().release_unused()


def _end_with_server() -> None:
    if server := multiprocessing.parent_process():
        server.join()
        os._exit(1)


def _store_next(pipe: Connection, settings: Settings) -> None:
    store, upload = pipe.recv()
    pieces = iter(pipe.recv_bytes, b"")
    try:
        with TemporaryFile() as file, closing(Database(settings)) as database:
            file.writelines(pieces)
            (outcome,) = store(database, [replace(upload, file=file)])
    except Exception as error:
        for _ in pieces:  # the server reads no answer until it has sent them all
            pass
        outcome = without_parameters(error)
        outcome.add_note(traceback.format_exc())  # a traceback is not pickled
    pipe.send(outcome)

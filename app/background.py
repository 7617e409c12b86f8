"""Work that runs beside the serving of requests."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def in_background(
    work: Callable[[], None], stop: threading.Event, name: str, *, daemon: bool = True, timeout: float | None = None
) -> Iterator[None]:
    """Runs `work` in a thread. When the block ends it sets `stop`, and waits up to `timeout` for `work` to return."""
    thread = threading.Thread(target=work, name=name, daemon=daemon)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(timeout)


def give_way() -> None:
    """Lowers this thread's priority, and that of those that it starts, so that the server's requests come first."""
    os.nice(10)

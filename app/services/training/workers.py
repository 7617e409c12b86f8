"""Which workers are alive. Nothing depends on this but probes and metrics."""

import os
import socket
from datetime import timedelta

from sqlalchemy import Connection, delete, func, insert, select

from app.clock import now
from app.storage.schema import workers

REPORT_SECONDS = 5
SILENCE = timedelta(seconds=30)


def report(connection: Connection, *, alive: bool = True) -> None:
    """For this process."""
    host, pid = socket.gethostname(), os.getpid()
    own = (workers.c.host == host) & (workers.c.pid == pid)
    connection.execute(delete(workers).where(own | (workers.c.seen_at < now() - SILENCE)))
    if alive:
        connection.execute(insert(workers).values(host=host, pid=pid, seen_at=now()))


def count(connection: Connection, *, on_this_host: bool = False) -> int:
    alive = select(func.count()).where(workers.c.seen_at >= now() - SILENCE)
    return connection.scalar(alive.where(workers.c.host == socket.gethostname()) if on_this_host else alive) or 0

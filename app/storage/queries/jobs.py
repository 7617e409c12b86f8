"""Jobs, and the workers that are alive. Nothing depends on the latter but probes and metrics."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import delete, exists, func, insert, select, update

from app.clock import now
from app.storage.database import Connection, Row, first_row
from app.storage.limits import Limits
from app.storage.paging import Page, Paging, fetch_page
from app.storage.schema import jobs, workers

SILENCE = timedelta(seconds=30)  # after which a worker no longer counts

_ACTIVE = jobs.c.status.in_(("queued", "running"))


def add(connection: Connection, **values: Any) -> int:
    return int(connection.execute(insert(jobs).values(**values, status="queued").returning(jobs.c.id)).scalar_one())


def with_id(connection: Connection, job_id: int) -> Row | None:
    return first_row(connection, select(jobs).filter_by(id=job_id))


def page(connection: Connection, limits: Limits, paging: Paging, **filters: str) -> Page[Row]:
    query = select(jobs).filter_by(**filters).where(limits.filter(jobs.c.dataset, jobs.c.model))
    return fetch_page(connection, query.order_by(jobs.c.id.desc()), paging)


def active(connection: Connection, **filters: object) -> Sequence[int]:
    """The ids of those that are queued or running, the oldest first."""
    return connection.scalars(select(jobs.c.id).filter_by(**filters).where(_ACTIVE).order_by(jobs.c.id)).all()


def cancel(connection: Connection, job_id: int) -> bool:
    """False if it had ended."""
    cancelled = update(jobs).filter_by(id=job_id).where(_ACTIVE).values(status="cancelled", finished_at=now())
    return bool(connection.execute(cancelled).rowcount)


def remove(connection: Connection, job_id: int) -> None:
    connection.execute(delete(jobs).filter_by(id=job_id))


def claim(connection: Connection, job_id: int, until: datetime) -> Row | None:
    """None unless the job is queued."""
    running = update(jobs).filter_by(id=job_id, status="queued").values(status="running", due_at=until)
    counted = running.values(attempt=jobs.c.attempt + 1, started_at=func.coalesce(jobs.c.started_at, now()))
    return first_row(connection, counted.returning(jobs))


def change_held(connection: Connection, job: Row, values: dict[str, object]) -> bool:
    """False, with nothing changed, unless this attempt is still running."""
    held = update(jobs).filter_by(id=job["id"], attempt=job["attempt"], status="running")
    return bool(connection.execute(held.values(values)).rowcount)


def restart(connection: Connection, dataset_id: int, sequence: int) -> None:
    """Queues again those that see an upload."""
    seeing = update(jobs).filter_by(dataset_id=dataset_id).where(_ACTIVE, jobs.c.dataset_sequence >= sequence)
    connection.execute(seeing.values(status="queued", due_at=now()))


def any_due(connection: Connection) -> bool:
    return bool(connection.scalar(select(exists().where(_ACTIVE, jobs.c.due_at < now()))))


def requeue_orphans(connection: Connection, most_deaths: int, error: str) -> None:
    """Those whose lease has ended. At the last death, a job fails with `error`."""
    died = update(jobs).filter_by(status="running").where(jobs.c.due_at < now()).values(deaths=jobs.c.deaths + 1)
    last = died.where(jobs.c.deaths + 1 >= most_deaths)
    connection.execute(last.values(status="failed", error=error, finished_at=now()))
    connection.execute(died.values(status="queued"))


def postpone_queued(connection: Connection, until: datetime) -> list[int]:
    """Gives their ids, the oldest first."""
    waiting = update(jobs).filter_by(status="queued").values(due_at=until)
    return sorted(connection.scalars(waiting.returning(jobs.c.id)))


def count_by_status(connection: Connection) -> dict[str, int]:
    return dict(connection.execute(select(jobs.c.status, func.count()).group_by(jobs.c.status)).all())


def queue_age(connection: Connection) -> float:
    """Seconds since the oldest job that is queued was submitted, or 0."""
    oldest = connection.scalar(select(func.min(jobs.c.created_at)).filter_by(status="queued"))
    return 0.0 if oldest is None else float((now() - oldest).total_seconds())


def report_worker(connection: Connection, host: str, pid: int, *, alive: bool) -> None:
    own = (workers.c.host == host) & (workers.c.pid == pid)
    connection.execute(delete(workers).where(own | (workers.c.seen_at < now() - SILENCE)))
    if alive:
        connection.execute(insert(workers).values(host=host, pid=pid, seen_at=now()))


def count_workers(connection: Connection, **filters: str) -> int:
    alive = select(func.count()).select_from(workers).filter_by(**filters).where(workers.c.seen_at >= now() - SILENCE)
    return connection.scalar(alive) or 0

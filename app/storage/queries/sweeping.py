"""Removing what is already hidden or has expired, in transactions too short to hold up other writers."""

from datetime import timedelta

from sqlalchemy import delete, exists, select, tuple_, update

from app.clock import now
from app.storage.database import Database
from app.storage.schema import datasets, idempotent_calls, response_packs, sessions, uploads

ABANDONED_AFTER = timedelta(minutes=5)
SWEEP_ROWS = 5_000
# An abandoned session says that it has expired for a day.
KEPT_FOR = {sessions.c.expires_at: timedelta(days=1), idempotent_calls.c.created_at: timedelta(days=30)}


def sweep_uploads(database: Database) -> None:
    """What deleted datasets, and uploads that were taken back or never finished, left."""
    pending = uploads.c.sequence.is_(None)
    stale = pending & (uploads.c.touched_at < now() - ABANDONED_AFTER)
    given_up = pending & uploads.c.touched_at.is_(None)
    unused = ~exists().where(uploads.c.dataset_id == datasets.c.id)
    unwanted = datasets.c.name.is_(None) | (datasets.c.sequence == 0)
    with database.read() as connection:
        if not connection.scalar(select(exists().where(stale | given_up) | exists().where(unwanted & unused))):
            return
    with database.write() as connection:
        connection.execute(update(uploads).where(stale).values(touched_at=None))
    key = response_packs.c["dataset_id", "learner_id", "upload_id"]
    some = select(*key).where(response_packs.c.upload_id.in_(select(uploads.c.id).where(given_up))).limit(SWEEP_ROWS)
    removed = SWEEP_ROWS
    while removed:
        with database.write() as connection:
            removed = connection.execute(delete(response_packs).where(tuple_(*key).in_(some.correlate(None)))).rowcount
    with database.write() as connection:
        connection.execute(delete(uploads).where(given_up, ~exists().where(response_packs.c.upload_id == uploads.c.id)))
        connection.execute(delete(datasets).where(unwanted & unused))


def sweep_expired(database: Database) -> None:
    """Sessions and idempotency keys."""
    for column, kept_for in KEPT_FOR.items():
        old = column < now() - kept_for
        with database.read() as connection:
            if not connection.scalar(select(exists().where(old))):
                continue
        with database.write() as connection:
            connection.execute(delete(column.table).where(old))

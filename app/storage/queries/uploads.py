"""Uploads. One is pending until it has a sequence number, and given up once it has no `touched_at` either."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime
from operator import itemgetter
from typing import Any

from sqlalchemy import bindparam, insert, select, update

from app.clock import now
from app.storage.database import Connection, Row, first_row
from app.storage.paging import Page, Paging, fetch_page
from app.storage.schema import uploads

_ADD = insert(uploads).returning(uploads.c.id, uploads.c.sequence)
_TOUCH = update(uploads).where(uploads.c.id == bindparam("upload"), uploads.c.touched_at.is_not(None))
_WITH_KEY = select(uploads.c.digest, uploads.c.receipt).where(
    uploads.c.dataset_id == bindparam("dataset"), uploads.c.idempotency_key.in_(bindparam("keys", expanding=True))
)
_NEVER_STALE = datetime(9000, 1, 1, tzinfo=UTC)
_GIVEN_UP = {"sequence": None, "touched_at": None, "idempotency_key": None}
_NEWEST_FIRST = select(uploads).where(uploads.c.sequence.is_not(None)).order_by(uploads.c.sequence.desc())


@dataclass(frozen=True)
class ErasedRows:
    """The ids that had rows, and how many went from each upload, by its id. `repeats` of those were not counted."""

    ids: set[str] = field(default_factory=set)
    by_upload: Counter[int] = field(default_factory=Counter)
    repeats: int = 0


def add(connection: Connection, rows: list[dict[str, Any]]) -> list[int]:
    """Gives their ids, in the order of their sequence numbers."""
    added = connection.execute(_ADD, [row | {"touched_at": now()} for row in rows])
    return [upload_id for upload_id, _ in sorted(added, key=itemgetter(1))]


def touch(connection: Connection, upload_id: int, **changes: object) -> bool:
    """False if it was given up."""
    return bool(connection.execute(_TOUCH, {"upload": upload_id, "touched_at": now(), **changes}).rowcount)


def give_up(connection: Connection, upload_id: int) -> None:
    """If it is still pending."""
    connection.execute(update(uploads).filter_by(id=upload_id, sequence=None).values(touched_at=None))


def withdraw(connection: Connection, dataset_id: int, sequence: int) -> int | None:
    """Gives up one that was published. Gives the rows that it still had, or None if there is no such upload."""
    own = {"dataset_id": dataset_id, "sequence": sequence}
    columns = uploads.c["receipt", "erased", "idempotency_key"]
    if (upload := connection.execute(select(*columns).filter_by(**own)).first()) is None:
        return None
    connection.execute(update(uploads).filter_by(**own).values(_GIVEN_UP))
    if upload.erased and upload.idempotency_key:  # an empty upload keeps the key, so that a retry restores no one
        kept = {"dataset_id": dataset_id, "idempotency_key": upload.idempotency_key, "touched_at": _NEVER_STALE}
        connection.execute(insert(uploads).values(kept))
    return int(upload.receipt["rows"] - upload.erased)


def withdraw_all(connection: Connection, dataset_id: int) -> None:
    connection.execute(update(uploads).filter_by(dataset_id=dataset_id).values(_GIVEN_UP))


def note_erased(connection: Connection, by_upload: Counter[int]) -> Counter[int]:
    """Gives the counts of those that are published, by sequence number."""
    published = Counter[int]()
    for upload_id, rows in by_upload.items():
        # A small upload's digest would say who it was about. Its key stays, so that a retry restores no one.
        changed = update(uploads).filter_by(id=upload_id).values(digest=None, erased=uploads.c.erased + rows)
        if sequence := connection.scalar(changed.returning(uploads.c.sequence)):
            published[sequence] = rows
    return published


def with_key(connection: Connection, dataset_id: int, keys: list[str]) -> Row | None:
    return first_row(connection, _WITH_KEY, {"dataset": dataset_id, "keys": keys})


def last_options(connection: Connection, dataset_id: int) -> dict[str, Any]:
    """What the dataset remembered after the last of its uploads that changed that."""
    changing = _NEWEST_FIRST.filter_by(dataset_id=dataset_id).where(uploads.c.options.is_not(None))
    return connection.scalar(changing.with_only_columns(uploads.c.options).limit(1)) or {}


def page(connection: Connection, dataset_id: int, paging: Paging) -> Page[Row]:
    own = _NEWEST_FIRST.filter_by(dataset_id=dataset_id)
    return fetch_page(connection, own.with_only_columns(uploads.c.receipt, uploads.c.created_at), paging)

"""Adaptive tests' sessions, and how often each exercise was asked in them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import Any

from sqlalchemy import bindparam, delete, func, insert, select, update
from sqlalchemy.exc import IntegrityError

from app.clock import now
from app.storage.database import Connection, Row, batches, insert_into
from app.storage.paging import Page, Paging, fetch_page
from app.storage.schema import exposures, models, sessions, versions

BEGUN = ""  # counts a test's sessions, in place of an exercise's id, which is never empty

_SESSIONS = (
    select(sessions, models.c.name.label("model"), versions.c.version, versions.c.lineage)
    .select_from(sessions.join(versions).join(models))
    .order_by(sessions.c.created_at, sessions.c.id)
)
_WITH_IDS = _SESSIONS.where(sessions.c.id.in_(bindparam("ids", expanding=True))).order_by(None)
_ADD = insert(sessions)
_ADVANCE = update(sessions).filter_by(id=bindparam("session"), next_exercise_id=bindparam("asked"))
_EXPOSURES = select(exposures.c.exercise_id, exposures.c.times).filter_by(
    version_id=bindparam("version"), test=bindparam("test")
)


def with_ids(connection: Connection, ids: Sequence[str]) -> dict[str, Row]:
    return {row["id"]: row for row in connection.execute(_WITH_IDS, {"ids": ids}).mappings().all()}


def of_learner(connection: Connection, version_ids: Sequence[int], learner_id: str) -> Sequence[Row]:
    query = _SESSIONS.where(versions.c.id.in_(version_ids), sessions.c.learner_id == learner_id)
    return connection.execute(query).mappings().all()


def page(connection: Connection, model_id: int, version: int | None, paging: Paging) -> Page[Row]:
    query = _SESSIONS.where(models.c.id == model_id)
    return fetch_page(connection, query if version is None else query.where(versions.c.version == version), paging)


def add(connection: Connection, row: dict[str, Any]) -> bool:
    """False if its version is gone, which also fails the transaction."""
    try:
        connection.execute(_ADD, row)
    except IntegrityError:
        return False
    return True


def advance(connection: Connection, changes: list[dict[str, Any]]) -> bool:
    """Each has a `session`, the exercise that it had `asked`, and new values. False if any has moved on since.

    They are locked in order, so that replicas cannot deadlock.
    """
    return connection.execute(_ADVANCE, sorted(changes, key=itemgetter("session"))).rowcount == len(changes)


def remove(connection: Connection, session_id: str) -> None:
    connection.execute(delete(sessions).filter_by(id=session_id))


def remove_unclaimed(connection: Connection, version_ids: Sequence[int]) -> tuple[int, int]:
    """Removes those that were abandoned, or ended with no learner. Gives how many went, and how many are left."""
    theirs, ended = sessions.c.version_id.in_(version_ids), sessions.c.stop_reason.is_not(None)
    unclaimed = (ended & sessions.c.learner_id.is_(None)) | (sessions.c.expires_at <= now())
    removed = connection.execute(delete(sessions).where(theirs, unclaimed)).rowcount
    return removed, connection.scalar(select(func.count()).where(theirs)) or 0


def erase(connection: Connection, version_ids: Sequence[int], learner_ids: Sequence[str]) -> int:
    theirs = delete(sessions).where(sessions.c.version_id.in_(version_ids))
    return sum(
        connection.execute(theirs.where(sessions.c.learner_id.in_(ids))).rowcount for ids in batches(learner_ids)
    )


def exposures_of(connection: Connection, version_id: int, test: str) -> tuple[int, dict[str, int]]:
    """How many sessions of a test have begun, and how often each exercise was asked."""
    counts = dict(connection.execute(_EXPOSURES, {"version": version_id, "test": test}).all())
    return counts.pop(BEGUN, 0), counts


def add_exposures(connection: Connection, keys: Iterable[tuple[int, str, str]]) -> None:
    """One for each version's id, test and exercise's id. These too are locked in order."""
    if counts := sorted(Counter(keys).items()):
        added = insert_into(connection, exposures)
        summed = {"times": exposures.c.times + added.excluded.times}
        rows = [dict(zip(exposures.c.keys(), (*key, times), strict=True)) for key, times in counts]
        connection.execute(added.on_conflict_do_update(index_elements=exposures.primary_key, set_=summed), rows)

"""How many sessions of a test have begun, and how often each exercise was asked in them."""

from collections import Counter
from collections.abc import Iterable

from sqlalchemy import Connection, bindparam, select

from app.storage.database import insert_into
from app.storage.schema import exposures

SESSIONS = ""  # in place of an exercise's id, which is never empty

_COUNTS = select(exposures.c.exercise_id, exposures.c.times).filter_by(
    version_id=bindparam("version"), test=bindparam("test")
)


def read(connection: Connection, version_id: int, test: str) -> tuple[int, dict[str, int]]:
    counts = dict(connection.execute(_COUNTS, {"version": version_id, "test": test}).all())
    return counts.pop(SESSIONS, 0), counts


def add(connection: Connection, keys: Iterable[tuple[int, str, str]]) -> None:
    """One for each version's id, test and exercise's id. They are locked in order, so that replicas cannot deadlock."""
    if counts := sorted(Counter(keys).items()):
        insert = insert_into(connection, exposures)
        summed = {"times": exposures.c.times + insert.excluded.times}
        rows = [dict(zip(exposures.c.keys(), (*key, times), strict=True)) for key, times in counts]
        connection.execute(insert.on_conflict_do_update(index_elements=exposures.primary_key, set_=summed), rows)

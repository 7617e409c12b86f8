"""How many sessions of a test have begun, and how often each exercise was asked in them."""

from sqlalchemy import Connection, select, update

from app.storage.database import insert_missing
from app.storage.schema import exposures

_SESSIONS = ""  # in place of an exercise's id, which is never empty


def read(connection: Connection, version_id: int, test: str) -> tuple[int, dict[str, int]]:
    query = select(exposures.c.exercise_id, exposures.c.times).filter_by(version_id=version_id, test=test)
    counts = dict(connection.execute(query).all())
    return counts.pop(_SESSIONS, 0), counts


def add(connection: Connection, version_id: int, test: str, exercise_id: str | None, *, begins: bool) -> None:
    for name in [_SESSIONS] * begins + ([exercise_id] if exercise_id else []):
        key = {"version_id": version_id, "test": test, "exercise_id": name}
        insert_missing(connection, exposures, [key | {"times": 0}])
        connection.execute(update(exposures).filter_by(**key).values(times=exposures.c.times + 1))

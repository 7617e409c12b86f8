"""Sessions as they are kept: reading, listing and deleting them."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from pydantic import BaseModel

from app.clock import now
from app.core.cognitive.data.attempts import Attempts
from app.problems import NotFoundError
from app.services.auth import audit_trail
from app.services.auth.principal import Principal
from app.services.fields import Number
from app.services.registry.cache import VersionCache
from app.services.registry.loaded import Loaded
from app.services.registry.models import find_model
from app.services.serving.exercise_index import ExerciseIndex
from app.services.sessions.shapes import Transcript
from app.storage import queries
from app.storage.codecs.packs import SEQUENCE, Unpacked
from app.storage.database import Connection, Database, Row
from app.storage.paging import Page, Paging

Fields = Mapping[Any, Any]


class SessionQuery(Paging):
    version: Number | None = None


class ListedSession(BaseModel):
    id: str
    version: int
    learner_id: str | None
    stop_reason: str | None
    created_at: datetime


def history_of(database: Database, loaded: Loaded, row: Fields) -> Attempts | None:
    """The logged attempts that a session started from, at the version's exercises.

    They are read from the log each time, so that what is erased or taken back there is gone here too.
    """
    if (sequence := row["history_sequence"]) is None or loaded.dataset_id is None:
        return None
    exercises = ExerciseIndex(loaded.responses.exercise_index)
    with database.read() as connection:
        stored = queries.responses.of_learners(connection, loaded.dataset_id, [row["learner_id"]])
        then = Unpacked(pack for pack in stored if pack[SEQUENCE] <= sequence)
        attempts = loaded.codes.indexed(connection, then.answers(), exercises)
    return attempts.take(attempts.exercise < len(exercises.known)) or None


def transcript(cache: VersionCache, principal: Principal, session_id: str) -> Transcript:
    with cache.database.read() as connection:
        [row] = find_sessions(connection, [(principal, session_id)])
    return _transcript(cache, principal, row)


def of_learner(cache: VersionCache, principal: Principal, version_ids: list[int], learner_id: str) -> list[Transcript]:
    with cache.database.read() as connection:
        rows = queries.sessions.of_learner(connection, version_ids, learner_id)
    return [_transcript(cache, principal, row) for row in rows]


def list_sessions(connection: Connection, principal: Principal, name: str, query: SessionQuery) -> Page[ListedSession]:
    """A model's, oldest first."""
    page = queries.sessions.page(connection, find_model(connection, principal, name)["id"], query.version, query)
    return page.map(lambda row: ListedSession.model_validate({**row, "stop_reason": stop_reason(row)}))


def delete_session(connection: Connection, principal: Principal, session_id: str) -> None:
    [row] = find_sessions(connection, [(principal, session_id)])
    audit_trail.record(connection, principal, "delete", model=row["model"], sessions=1)
    queries.sessions.remove(connection, session_id)


def stop_reason(row: Fields) -> Any:
    return row["stop_reason"] or ("expired" if row["expires_at"] <= now() else None)


def find_sessions(connection: Connection, asked: Sequence[tuple[Principal, str]]) -> list[Row]:
    rows = queries.sessions.with_ids(connection, [session_id for _, session_id in asked])
    for principal, session_id in asked:
        if (row := rows.get(session_id)) is None:
            raise NotFoundError("There is no such session. It may have expired or been erased. Start a new one.")
        principal.check(row["lineage"]["dataset"], row["model"])
    return [rows[session_id] for _, session_id in asked]


def _transcript(cache: VersionCache, principal: Principal, row: Row) -> Transcript:
    history = []
    if row["history_sequence"] is not None and "admin" in principal.scopes:
        loaded = cache.get(principal, f"{row['model']}@{row['version']}")
        if (logged := history_of(cache.database, loaded, row)) is not None and logged.time is not None:
            found = zip(logged.exercise.tolist(), logged.correct.tolist(), logged.time.tolist(), strict=True)
            ids = loaded.responses.model.exercise_ids
            history = [{"exercise_id": ids[at], "correct": right, "time": time} for at, right, time in found]
    return Transcript.model_validate({**row, "history": history, "stop_reason": stop_reason(row)})

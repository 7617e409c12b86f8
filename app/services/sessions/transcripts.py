"""Sessions as they are kept: reading, listing and deleting them."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from pydantic import BaseModel
from sqlalchemy import Connection, delete, select

from app.clock import now
from app.core.cognitive.data.attempts import Attempts
from app.problems import NotFoundError
from app.services.auth import audit_trail, principal
from app.services.registry import models as registry
from app.services.registry.loaded import Loaded, LoadedVersions
from app.services.serving.exercise_index import ExerciseIndex
from app.services.sessions.shapes import Transcript
from app.storage.codecs import packs
from app.storage.database import Database
from app.storage.paging import Page, Paging, fetch_page
from app.storage.schema import models, sessions, versions

Row = Mapping[Any, Any]

SESSIONS = select(sessions, models.c.name.label("model"), versions.c.version).select_from(
    sessions.join(versions).join(models)
)
NO_SESSION = "There is no such session. It may have expired or been erased. Start a new one."


class ListedSession(BaseModel):
    id: str
    version: int
    learner_id: str | None
    stop_reason: str | None
    created_at: datetime


def history_of(database: Database, loaded: Loaded, row: Row) -> Attempts | None:
    """The logged attempts that a session started from, at the version's exercises.

    They are read from the log each time, so that what is erased or taken back there is gone here too.
    """
    if (sequence := row["history_sequence"]) is None or loaded.dataset_id is None:
        return None
    exercises = ExerciseIndex(loaded.responses.exercise_index)
    with database.read() as connection:
        stored = packs.of_learners(connection, loaded.dataset_id, [row["learner_id"]])
        then = packs.Unpacked(pack for pack in stored if pack[packs.SEQUENCE] <= sequence)
        attempts = loaded.codes.indexed(connection, then.answers(), exercises)
    return attempts.take(attempts.exercise < len(exercises.known)) or None


def transcript(database: Database, loaded_versions: LoadedVersions, session_id: str) -> Transcript:
    with database.read() as connection:
        row = _find(connection, session_id)
    return _transcript(database, loaded_versions, row)


def transcripts(database: Database, loaded_versions: LoadedVersions, *conditions: Any) -> list[Transcript]:
    with database.read() as connection:
        rows = connection.execute(SESSIONS.where(*conditions).order_by(sessions.c.created_at)).mappings().all()
    return [_transcript(database, loaded_versions, row) for row in rows]


def list_sessions(connection: Connection, name: str, version: int | None, paging: Paging) -> Page[ListedSession]:
    """A model's, oldest first."""
    query = SESSIONS.where(models.c.id == registry.find_model(connection, name)["id"])
    return fetch_page(
        connection,
        (query if version is None else query.where(versions.c.version == version)).order_by(
            sessions.c.created_at, sessions.c.id
        ),
        paging,
        lambda row: ListedSession.model_validate({**row, "stop_reason": stop_reason(row)}),
    )


def delete_session(connection: Connection, session_id: str) -> None:
    audit_trail.record(connection, "delete", model=_find(connection, session_id)["model"], sessions=1)
    connection.execute(delete(sessions).filter_by(id=session_id))


def stop_reason(row: Row) -> Any:
    return row["stop_reason"] or ("expired" if row["expires_at"] <= now() else None)


def _find(connection: Connection, session_id: str) -> Row:
    query = SESSIONS.add_columns(versions.c.lineage).where(sessions.c.id == session_id)
    if (row := connection.execute(query).mappings().first()) is None:
        raise NotFoundError(NO_SESSION)
    principal.check_version(dataset=row["lineage"]["dataset"], model=row["model"])
    return row


def _transcript(database: Database, loaded_versions: LoadedVersions, row: Row) -> Transcript:
    history = []
    if row["history_sequence"] is not None and "admin" in principal.caller.get().scopes:
        loaded = loaded_versions.get(f"{row['model']}@{row['version']}")
        if (logged := history_of(database, loaded, row)) is not None and logged.time is not None:
            found = zip(logged.exercise.tolist(), logged.correct.tolist(), logged.time.tolist(), strict=True)
            ids = loaded.responses.model.exercise_ids
            history = [
                {"exercise_id": ids[exercise], "correct": right, "time": time} for exercise, right, time in found
            ]
    return Transcript.model_validate({**row, "history": history, "stop_reason": stop_reason(row)})

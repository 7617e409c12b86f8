"""Sessions as they are kept: reading and deleting them."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import Connection, delete, select

from app.problems import NotFoundError
from app.services import access, audit_trail
from app.services.cognitive.session_shapes import Transcript
from app.storage.schema import models, now, sessions, versions

Row = Mapping[Any, Any]

SESSIONS = select(sessions, models.c.name.label("model"), versions.c.version).select_from(
    sessions.join(versions).join(models)
)
NO_SESSION = "There is no such session. It may have expired or been erased. Start a new one."


def transcript(connection: Connection, session_id: str) -> Transcript:
    return _transcript(_find(connection, session_id))


def transcripts(connection: Connection, *conditions: Any) -> list[Transcript]:
    rows = connection.execute(SESSIONS.where(*conditions).order_by(sessions.c.created_at)).mappings()
    return [_transcript(row) for row in rows]


def delete_session(connection: Connection, session_id: str) -> None:
    audit_trail.record(connection, "delete", model=_find(connection, session_id)["model"], sessions=1)
    connection.execute(delete(sessions).filter_by(id=session_id))


def stop_reason(row: Row) -> Any:
    return row["stop_reason"] or ("expired" if row["expires_at"] <= now() else None)


def _find(connection: Connection, session_id: str) -> Row:
    query = SESSIONS.add_columns(versions.c.lineage).where(sessions.c.id == session_id)
    if (row := connection.execute(query).mappings().first()) is None:
        raise NotFoundError(NO_SESSION)
    access.check(dataset=row["lineage"]["dataset"], model=row["model"])
    return row


def _transcript(row: Row) -> Transcript:
    history = row["history"] if "admin" in access.caller.get().scopes else []
    return Transcript.model_validate({**row, "history": history, "stop_reason": stop_reason(row)})

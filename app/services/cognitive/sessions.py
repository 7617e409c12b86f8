"""Adaptive tests that the service keeps. All of a session is in one row, so any replica can continue it."""

import hashlib
import secrets
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

import numpy as np
from sqlalchemy import Connection, delete, insert, select, update
from sqlalchemy.exc import IntegrityError

from app.core.cognitive.adaptive.step import Step, evidence_of
from app.core.cognitive.attempts import Attempts
from app.problems import ConflictError, InvalidRequestError, NotFoundError
from app.services import access, audit_trail
from app.services.cognitive.adaptive_settings import AdaptiveSettings, answers_of, usage_of
from app.services.cognitive.diagnoses import concept_indexes, describe
from app.services.cognitive.evidence import Evidence, ExerciseIndex, logged_evidence
from app.services.cognitive.session_shapes import (
    Answered,
    NextRequest,
    Progress,
    SessionRequest,
    SessionState,
    Transcript,
)
from app.services.cognitive.uploads import log_response
from app.services.loaded import Loaded, LoadedVersions
from app.storage import exposures
from app.storage.database import Database
from app.storage.schema import models, now, sessions, versions

Row = Mapping[Any, Any]

_SESSIONS = select(sessions, models.c.name.label("model"), versions.c.version).select_from(
    sessions.join(versions).join(models)
)


def next_exercise(database: Database, loaded: Loaded, request: NextRequest) -> Progress:
    """The same step as a session's, for callers who keep the state themselves."""
    answers = answers_of(loaded.responses, ((one.exercise_id, one.correct) for one in request.responses))
    step = request.on(loaded.responses).step(answers, seed=request.seed)
    return _progress(loaded, _outcome(loaded, step), evidence_of(answers), request.concepts)


def start(database: Database, loaded: Loaded, request: SessionRequest) -> SessionState:
    if (request.use_history or request.log_responses) and loaded.dataset_id is None:
        raise InvalidRequestError("This version has no dataset to read or log to. Leave out both, or name another.")
    if request.use_history:
        access.check_scope("diagnose", "`use_history`")
    if request.log_responses:
        access.check_scope("log", "`log_responses`")
    history = []
    if request.use_history and request.learner_id:
        logged, ids = (
            logged_evidence(database, loaded, [request.learner_id]).attempts,
            loaded.responses.model.exercise_ids,
        )
        times = [None] * len(logged) if logged.time is None else logged.time.tolist()
        found = zip(logged.exercise.tolist(), logged.correct.tolist(), times, strict=True)
        history = [{"exercise_id": ids[e], "correct": right, "time": time} for e, right, time in found if e < len(ids)]
    row: dict[str, Any] = {
        "id": secrets.token_hex(16),
        "version_id": loaded.id,
        "learner_id": request.learner_id,
        "settings": request.model_dump(exclude={"model", "learner_id"}) | {"seed": secrets.randbits(32)},
        "history": history,
        "answers": [],
    }
    row |= _advance(database, loaded, row)[0]
    try:
        with database.write() as connection:
            connection.execute(insert(sessions), row)
            _count_exposure(connection, row)
    except IntegrityError:
        raise NotFoundError(f"Version {loaded.version} of model `{loaded.model}` was deleted. Name another.") from None
    return _state(loaded, row)


def answer(database: Database, loaded_versions: LoadedVersions, session_id: str, given: Answered) -> SessionState:
    """An answer that is already stored changes nothing. Of two that race, one is stored."""
    row, loaded = _open(database, loaded_versions, session_id)
    if any((one["exercise_id"], one["correct"]) == (given.exercise_id, given.correct) for one in row["answers"]):
        return _state(loaded, row)
    if reason := _stop_reason(row):
        raise ConflictError(f"The test is over ({reason}), so it takes no answer. Start a new session.")
    if given.exercise_id != row["next_exercise_id"]:
        raise ConflictError("That exercise is not the one being asked. GET the session for its `next_exercise_id`.")
    answers = [*row["answers"], entry := given.model_dump() | {"answered_at": now().isoformat()}]
    changes, step = _advance(database, loaded, {**row, "answers": answers})
    entry |= {"ability": round(step.ability, 6), "ability_standard_error": round(step.standard_error, 6)}
    changed = {**row, **changes, "answers": answers}
    unanswered = update(sessions).filter_by(id=session_id, next_exercise_id=given.exercise_id)
    with database.write() as connection:
        if row["settings"]["log_responses"]:  # first, because erasure too locks the dataset before its sessions
            log_response(connection, loaded, row["learner_id"], given.exercise_id, given.correct)
        if connection.execute(unanswered.values(answers=answers, **changes)).rowcount:
            _count_exposure(connection, changed)
        else:
            connection.rollback()
            changed = {}
    return _state(loaded, changed) if changed else answer(database, loaded_versions, session_id, given)


def read(database: Database, loaded_versions: LoadedVersions, session_id: str) -> SessionState:
    row, loaded = _open(database, loaded_versions, session_id)
    return _state(loaded, row)


def transcript(connection: Connection, session_id: str) -> Transcript:
    return _transcript(_find(connection, session_id))


def transcripts(connection: Connection, *conditions: Any) -> list[Transcript]:
    return list(
        map(_transcript, connection.execute(_SESSIONS.where(*conditions).order_by(sessions.c.created_at)).mappings())
    )


def delete_session(connection: Connection, session_id: str) -> None:
    audit_trail.record(connection, "delete", model=_find(connection, session_id)["model"], sessions=1)
    connection.execute(delete(sessions).filter_by(id=session_id))


def _find(connection: Connection, session_id: str) -> Row:
    query = _SESSIONS.add_columns(versions.c.lineage).where(sessions.c.id == session_id)
    if (row := connection.execute(query).mappings().first()) is None:
        raise NotFoundError("There is no such session. It may have expired or been erased. Start a new one.")
    access.check(dataset=row["lineage"]["dataset"], model=row["model"])
    return row


def _open(database: Database, loaded_versions: LoadedVersions, session_id: str) -> tuple[Row, Loaded]:
    with database.read() as connection:
        row = _find(connection, session_id)
    return row, loaded_versions.get(f"{row['model']}@{row['version']}")


def _advance(database: Database, loaded: Loaded, row: Row) -> tuple[dict[str, Any], Step]:
    """The columns that follow from a session's answers."""
    settings, scorer, usage = _test_settings(row), loaded.responses, None
    if settings.max_exposure is not None:
        with database.read() as connection:
            begun, counts = exposures.read(connection, row["version_id"], _test_key(row))
        usage = usage_of(scorer, begun + (not row["answers"]), counts)
    step = settings.on(scorer).step(
        _answers(loaded, row), history=_history(loaded, row), seed=row["settings"]["seed"], usage=usage
    )
    expiry = None if step.stop_reason else now() + timedelta(seconds=row["settings"]["expires_after_seconds"])
    return _outcome(loaded, step) | {"expires_at": expiry}, step


def _count_exposure(connection: Connection, row: Row) -> None:
    if row["settings"]["max_exposure"] is not None:
        exposures.add(connection, row["version_id"], _test_key(row), row["next_exercise_id"], begins=not row["answers"])


def _test_settings(row: Row) -> AdaptiveSettings:
    return AdaptiveSettings.model_validate({name: row["settings"][name] for name in AdaptiveSettings.model_fields})


def _test_key(row: Row) -> str:
    """Sessions whose settings differ at most in a candidate's exclusions sit one test, and share its counts."""
    return hashlib.sha256(_test_settings(row).model_dump_json(exclude={"excluded_exercises"}).encode()).hexdigest()[:32]


def _answers(loaded: Loaded, row: Row) -> list[tuple[int, bool]]:
    return answers_of(loaded.responses, ((one["exercise_id"], one["correct"]) for one in row["answers"]))


def _history(loaded: Loaded, row: Row) -> Attempts | None:
    if not (history := row["history"]):
        return None
    exercise = ExerciseIndex(loaded.responses.exercise_index).of([one["exercise_id"] for one in history])
    time = None if history[0]["time"] is None else np.array([one["time"] for one in history], np.int64)
    return Attempts(np.zeros_like(exercise), exercise, np.array([one["correct"] for one in history]), time)


def _outcome(loaded: Loaded, step: Step) -> dict[str, Any]:
    name = None if step.exercise is None else loaded.responses.model.exercise_ids[step.exercise]
    chance = None if step.pass_probability is None else round(step.pass_probability, 6)
    return {
        "next_exercise_id": name,
        "stop_reason": step.stop_reason,
        "passed": step.passed,
        "pass_probability": chance,
    }


def _stop_reason(row: Row) -> Any:
    return row["stop_reason"] or ("expired" if row["expires_at"] <= now() else None)


def _progress(loaded: Loaded, outcome: Row, attempts: Attempts, concepts: list[str] | None) -> Progress:
    evidence = Evidence(attempts, [True], ExerciseIndex(loaded.responses.exercise_index))
    return {
        "model": loaded.model,
        "version": loaded.version,
        "next_exercise_id": None if outcome["stop_reason"] else outcome["next_exercise_id"],
        "stop_reason": outcome["stop_reason"],
        "passed": outcome["passed"],
        "pass_probability": outcome["pass_probability"],
        "diagnosis": describe(loaded, evidence, concept_indexes(loaded, concepts))[0],
    }


def _state(loaded: Loaded, row: Row) -> SessionState:
    attempts, outcome = (
        evidence_of(_answers(loaded, row), _history(loaded, row)),
        {**row, "stop_reason": _stop_reason(row)},
    )
    return {"id": row["id"], **_progress(loaded, outcome, attempts, row["settings"]["concepts"])}


def _transcript(row: Row) -> Transcript:
    history = row["history"] if "admin" in access.caller.get().scopes else []
    return Transcript.model_validate({**row, "history": history, "stop_reason": _stop_reason(row)})

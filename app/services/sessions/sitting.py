"""Adaptive tests that the service keeps. All of a session is in one row, so any replica can continue it."""

import secrets
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from operator import itemgetter
from typing import Any, TypeVar

import orjson
from sqlalchemy import bindparam, insert, update
from sqlalchemy.exc import IntegrityError

from app.clock import now
from app.core.cognitive.adaptive.step import AdaptiveTest, Position, Step, evidence_of
from app.core.cognitive.data.attempts import Attempts
from app.logs import request_id
from app.problems import ConflictError, InvalidRequestError, NotFoundError
from app.services.auth import idempotency, principal
from app.services.datasets import catalogue
from app.services.registry.loaded import Loaded, LoadedVersions
from app.services.responses.uploads import log_response
from app.services.serving.diagnoses import Diagnosis, concept_indexes, describe
from app.services.serving.evidence import Evidence, stored_parameters
from app.services.serving.exercise_index import ExerciseIndex
from app.services.sessions.settings import AdaptiveSettings, answers_of, usage_of
from app.services.sessions.shapes import Answered, NextRequest, Progress, SessionRequest, SessionState
from app.services.sessions.transcripts import NO_SESSION, SESSIONS, Row, history_of, stop_reason
from app.storage import exposures
from app.storage.database import Database
from app.storage.schema import sessions

K = TypeVar("K")
T = TypeVar("T")
R = TypeVar("R")

_WITH_IDS = SESSIONS.where(sessions.c.id.in_(bindparam("ids", expanding=True)))
_START = insert(sessions)
_ANSWER = update(sessions).filter_by(id=bindparam("session"), next_exercise_id=bindparam("asked"))
_CHANGING = ("answers", "next_exercise_id", "stop_reason", "passed", "pass_probability", "expires_at")
NO_SCOPE = "Under this version's method, fair figures are stored ones, and reading them needs scope `diagnose`."
_TEST_SETTINGS = tuple(AdaptiveSettings.model_fields)


@dataclass
class Starting:
    model: str
    request: SessionRequest
    idempotency_key: str | None
    loaded_versions: LoadedVersions  # a session that the key has begun may be on another version


@dataclass(frozen=True)
class Answering:
    session_id: str
    given: Answered
    request_id: str | None = field(default_factory=request_id.get)


def next_exercise(database: Database, loaded: Loaded, request: NextRequest) -> Progress:
    """The same step as a session's, for callers who keep the state themselves."""
    answers = answers_of(loaded.responses, ((one.exercise_id, one.correct) for one in request.responses))
    test, _ = loaded.test(request.model_dump_json(include=set(_TEST_SETTINGS)).encode())
    outcome = _outcome(loaded, test.step(answers, seed=request.seed))
    return _progress(loaded, outcome, _diagnoses(database, loaded, request.concepts, [(None, evidence_of(answers))])[0])


def start(database: Database, loaded: Loaded, starting: Starting) -> SessionState:
    request = starting.request
    if (request.use_history or request.log_responses) and loaded.dataset_id is None:
        raise InvalidRequestError("This version has no dataset to read or log to. Leave out both, or name another.")
    if request.use_history:
        principal.check_scope("diagnose", "`use_history`")
    if request.log_responses:
        principal.check_scope("log", "`log_responses`")
    sequence = None
    if request.use_history:
        with database.read() as connection:
            sequence = catalogue.sequence_of(connection, loaded.dataset_id)
    begun: dict[str, Any] = {
        "id": secrets.token_hex(16),
        "version_id": loaded.id,
        "learner_id": request.learner_id,
        "settings": request.model_dump(exclude={"model", "learner_id"}) | {"seed": secrets.randbits(32)},
        "history_sequence": sequence,
        "answers": [],
    }
    row, _ = opened = _with_history(database, begun, loaded)
    _advance(database, [opened])

    def add() -> Any:
        connection.execute(_START, {name: row[name] for name in (*begun, *_CHANGING)})
        exposures.add(connection, _exposures(loaded, row))
        return row["id"]

    try:
        with database.write() as connection:
            asked = request.model_dump(exclude={"learner_id"})  # which only the session may hold, to be erased with it
            session_id = idempotency.once(connection, starting.idempotency_key, "session", asked, add)
    except IntegrityError:
        raise NotFoundError(f"Version {loaded.version} of model `{loaded.model}` was deleted. Name another.") from None
    if session_id != row["id"]:
        [opened] = _open(database, starting.loaded_versions, [session_id])
        if opened[0]["learner_id"] != request.learner_id:
            raise ConflictError(idempotency.OTHER_REQUEST)
    return _states(database, [opened])[0]


def answer(database: Database, loaded_versions: LoadedVersions, answers: Sequence[Answering]) -> list[SessionState]:
    """All in one transaction. An answer that is already stored changes nothing. Of two that race, one is stored."""
    opened = _open(database, loaded_versions, [one.session_id for one in answers])
    changed = [(*session, one) for session, one in zip(opened, answers, strict=True) if _take(session[0], one.given)]
    for (row, _, _), step in zip(changed, _advance(database, [one[:2] for one in changed]), strict=True):
        row["answers"][-1] |= {
            "ability": round(step.ability, 6),
            "ability_standard_error": round(step.standard_error, 6),
        }
    if changed and not _store(database, changed):
        if len(answers) > 1:
            raise ConflictError("Answers raced.")  # never seen by a caller: each is then tried alone
        return answer(database, loaded_versions, answers)
    return _states(database, opened)


def read(database: Database, loaded_versions: LoadedVersions, session_id: str) -> SessionState:
    return _states(database, _open(database, loaded_versions, [session_id]))[0]


def _take(row: dict[str, Any], given: Answered) -> bool:
    """Puts an answer in a session's row. False if it is there already."""
    if any((one["exercise_id"], one["correct"]) == (given.exercise_id, given.correct) for one in row["answers"]):
        return False
    if reason := stop_reason(row):
        raise ConflictError(f"The test is over ({reason}), so it takes no answer. Start a new session.")
    if given.exercise_id != row["next_exercise_id"]:
        raise ConflictError("That exercise is not the one being asked. GET the session for its `next_exercise_id`.")
    row["answers"] = [*row["answers"], given.model_dump() | {"answered_at": now().isoformat()}]
    return True


def _store(database: Database, changed: Sequence[tuple[Row, Loaded, Answering]]) -> bool:
    """False, with nothing stored, if any of the sessions has moved on meanwhile.

    Locks are taken in one order, so that replicas cannot deadlock: datasets, as erasure does, and then sessions.
    """
    logged = [one for one in changed if one[0]["settings"]["log_responses"]]
    values = [
        {"session": row["id"], "asked": one.given.exercise_id, **{name: row[name] for name in _CHANGING}}
        for row, _, one in changed
    ]
    with database.write() as connection:
        for row, loaded, one in sorted(logged, key=lambda one: one[1].dataset_id or 0):
            request_id.set(one.request_id)
            log_response(connection, loaded.dataset or "", loaded.dataset_id, row["learner_id"], **dict(one.given))
        if connection.execute(_ANSWER, sorted(values, key=itemgetter("session"))).rowcount < len(values):
            connection.rollback()
            return False
        exposures.add(connection, (key for row, loaded, _ in changed for key in _exposures(loaded, row)))
    return True


def _open(
    database: Database, loaded_versions: LoadedVersions, ids: Sequence[str]
) -> list[tuple[dict[str, Any], Loaded]]:
    """Each session's row and version. Getting the version checks access."""
    with database.read() as connection:
        rows = {row["id"]: row for row in connection.execute(_WITH_IDS, {"ids": ids}).mappings().all()}
    if len(rows) < len(set(ids)):
        raise NotFoundError(NO_SESSION)
    named = {row["version_id"]: f"{row['model']}@{row['version']}" for row in rows.values()}
    loaded = {version_id: loaded_versions.get(name) for version_id, name in named.items()}
    return [_with_history(database, rows[id], loaded[rows[id]["version_id"]]) for id in ids]


def _with_history(database: Database, row: Row, loaded: Loaded) -> tuple[dict[str, Any], Loaded]:
    return {**row, "history": history_of(database, loaded, row)}, loaded


def _advance(database: Database, opened: Sequence[tuple[dict[str, Any], Loaded]]) -> list[Step]:
    """Sets the columns that follow from each session's answers."""

    def steps(shared: tuple[Loaded, AdaptiveTest, str], rows: list[dict[str, Any]]) -> Iterator[Step]:
        (loaded, test, key), usage = shared, None
        if test.rules.max_exposure is not None:
            with database.read() as connection:
                begun, counts = exposures.read(connection, rows[0]["version_id"], key)
            usage = usage_of(loaded.responses, begun + (not rows[0]["answers"]), counts)
        each = [Position(_answers(loaded, row), row["history"], row["settings"]["seed"], usage) for row in rows]
        for step in test.steps(each):
            if usage is not None and step.exercise is not None:
                usage.exposures[step.exercise] += 1  # for the next in the batch
            yield step

    found = _by_group(steps, [((loaded, *_test(loaded, row)), row) for row, loaded in opened])
    for (row, loaded), step in zip(opened, found, strict=True):
        expiry = None if step.stop_reason else now() + timedelta(seconds=row["settings"]["expires_after_seconds"])
        row |= _outcome(loaded, step) | {"expires_at": expiry}
    return found


def _by_group(work: Callable[[K, list[T]], Iterable[R]], items: Sequence[tuple[K, T]]) -> list[R]:
    """Calls `work` once for each key, on its items, and gives the results in the order of the items."""
    groups: dict[K, list[T]] = defaultdict(list)
    for key, item in items:
        groups[key].append(item)
    results = {key: iter(work(key, members)) for key, members in groups.items()}
    return [next(results[key]) for key, _ in items]


def _exposures(loaded: Loaded, row: Row) -> list[tuple[int, str, str]]:
    """What a session's last step adds to its test's counts."""
    if row["settings"]["max_exposure"] is None:
        return []
    names = [exposures.SESSIONS] * (not row["answers"]) + [row["next_exercise_id"]] * (not row["stop_reason"])
    return [(row["version_id"], _test(loaded, row)[1], name) for name in names]


def _test(loaded: Loaded, row: Row) -> tuple[AdaptiveTest, str]:
    return loaded.test(orjson.dumps({name: row["settings"][name] for name in _TEST_SETTINGS}))


def _answers(loaded: Loaded, row: Row) -> list[tuple[int, bool]]:
    index = loaded.responses.exercise_index
    return [(index[one["exercise_id"]], one["correct"]) for one in row["answers"]]


def _outcome(loaded: Loaded, step: Step) -> dict[str, Any]:
    name = None if step.exercise is None else loaded.responses.model.exercise_ids[step.exercise]
    chance = None if step.pass_probability is None else round(step.pass_probability, 6)
    return {
        "next_exercise_id": name,
        "stop_reason": step.stop_reason,
        "passed": step.passed,
        "pass_probability": chance,
    }


def _progress(loaded: Loaded, outcome: Row, diagnosis: Diagnosis) -> Progress:
    return {
        "model": loaded.model,
        "version": loaded.version,
        "next_exercise_id": None if outcome["stop_reason"] else outcome["next_exercise_id"],
        "stop_reason": outcome["stop_reason"],
        "passed": outcome["passed"],
        "pass_probability": outcome["pass_probability"],
        "diagnosis": diagnosis,
    }


def _diagnoses(
    database: Database, loaded: Loaded, concepts: Sequence[str] | None, each: Sequence[tuple[str | None, Attempts]]
) -> list[Diagnosis]:
    """`each` has a learner's id, if there is one, and the attempts that count."""
    ids, may_read = [learner_id for learner_id, _ in each], "diagnose" in principal.caller.get().scopes
    evidence = Evidence(
        Attempts.of_each([attempts for _, attempts in each]),
        [True] * len(each),
        ExerciseIndex(loaded.responses.exercise_index),
        stored_parameters(database, loaded, ids) if may_read else None,
    )
    found = describe(loaded, evidence, concept_indexes(loaded, concepts or None))
    for learner_id, diagnosis in zip(ids, found, strict=True):
        if learner_id and not may_read and "fair_unavailable" in diagnosis:
            diagnosis["fair_unavailable"] = NO_SCOPE
    return found


def _states(database: Database, opened: Sequence[tuple[Row, Loaded]]) -> list[SessionState]:
    asked = [
        (
            (loaded, tuple(row["settings"]["concepts"] or ())),
            (row["learner_id"], evidence_of(_answers(loaded, row), row["history"])),
        )
        for row, loaded in opened
    ]
    found = _by_group(lambda shared, each: _diagnoses(database, *shared, each), asked)
    return [
        {"id": row["id"], **_progress(loaded, {**row, "stop_reason": stop_reason(row)}, diagnosis)}
        for (row, loaded), diagnosis in zip(opened, found, strict=True)
    ]

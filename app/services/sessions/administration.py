"""Adaptive tests that the service keeps. All of a session is in one row, so any replica can continue it."""

import secrets
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Any

import orjson

from app.clock import now
from app.core.cognitive.adaptive.step import AdaptiveTest, Position, Step, evidence_of
from app.core.cognitive.data.attempts import Attempts
from app.core.cognitive.fairness.method import LearnerRows
from app.problems import ConflictError, InvalidRequestError, NotFoundError
from app.services.auth import idempotency
from app.services.auth.principal import Principal
from app.services.registry.cache import VersionCache
from app.services.registry.loaded import Loaded
from app.services.responses.uploads import log_response
from app.services.serving.diagnoses import Diagnosis, concept_indexes, describe
from app.services.serving.evidence import Evidence, stored_parameters
from app.services.serving.exercise_index import ExerciseIndex
from app.services.sessions.settings import AdaptiveSettings, answers_of, usage_of
from app.services.sessions.shapes import Answered, NextRequest, Progress, SessionRequest, SessionState
from app.services.sessions.transcripts import find_sessions, history_of, stop_reason
from app.storage import queries
from app.storage.database import Database

NO_SCOPE = "Under this version's method, fair figures are stored ones, and reading them needs scope `diagnose`."
_CHANGING = ("answers", "next_exercise_id", "stop_reason", "passed", "pass_probability", "expires_at")
_TEST_SETTINGS = tuple(AdaptiveSettings.model_fields)


@dataclass(eq=False)
class OpenSession:
    """A session while a call works on it. `row` has its columns."""

    principal: Principal
    loaded: Loaded
    row: dict[str, Any]
    history: Attempts | None

    @property
    def answers(self) -> list[tuple[int, bool]]:
        index = self.loaded.responses.exercise_index
        return [(index[one["exercise_id"]], one["correct"]) for one in self.row["answers"]]

    @cached_property
    def test(self) -> tuple[AdaptiveTest, str]:
        return self.loaded.test(orjson.dumps({name: self.row["settings"][name] for name in _TEST_SETTINGS}))

    def take(self, given: Answered) -> bool:
        """Puts an answer in the row. False if it is there already."""
        row = self.row
        if any((one["exercise_id"], one["correct"]) == (given.exercise_id, given.correct) for one in row["answers"]):
            return False
        if reason := stop_reason(row):
            raise ConflictError(f"The test is over ({reason}), so it takes no answer. Start a new session.")
        if given.exercise_id != row["next_exercise_id"]:
            raise ConflictError("That exercise is not the one being asked. GET the session for its `next_exercise_id`.")
        row["answers"] = [*row["answers"], given.model_dump() | {"answered_at": now().isoformat()}]
        return True

    def move(self, step: Step) -> None:
        """Sets the columns that follow from the answers."""
        lasting = timedelta(seconds=self.row["settings"]["expires_after_seconds"])
        self.row |= _outcome(self.loaded, step) | {"expires_at": None if step.stop_reason else now() + lasting}
        for last in self.row["answers"][-1:]:
            last |= {"ability": round(step.ability, 6), "ability_standard_error": round(step.standard_error, 6)}

    def exposures(self) -> list[tuple[int, str, str]]:
        """What its last step adds to its test's counts."""
        row = self.row
        if row["settings"]["max_exposure"] is None:
            return []
        names = [queries.sessions.BEGUN] * (not row["answers"]) + [row["next_exercise_id"]] * (not row["stop_reason"])
        return [(row["version_id"], self.test[1], name) for name in names]


def next_exercise(loaded: Loaded, request: NextRequest) -> Progress:
    """The same step as a session's, for callers who keep the state themselves."""
    answers = answers_of(loaded.responses, ((one.exercise_id, one.correct) for one in request.responses))
    test, _ = loaded.test(request.model_dump_json(include=set(_TEST_SETTINGS)).encode())
    outcome = _outcome(loaded, test.step(answers, seed=request.seed))
    return _progress(loaded, outcome, _diagnoses(loaded, request.concepts, [evidence_of(answers)])[0])


def start(
    cache: VersionCache, principal: Principal, loaded: Loaded, request: SessionRequest, idempotency_key: str | None
) -> SessionState:
    if (request.use_history or request.log_responses) and loaded.dataset_id is None:
        raise InvalidRequestError("This version has no dataset to read or log to. Leave out both, or name another.")
    database, dataset = cache.database, None
    if request.log_responses:
        principal.check_scope("log", "`log_responses`")
    if request.use_history:
        principal.check_scope("diagnose", "`use_history`")
        with database.read() as connection:
            dataset = queries.datasets.with_id(connection, loaded.dataset_id)
    row: dict[str, Any] = {
        "id": secrets.token_hex(16),
        "version_id": loaded.id,
        "learner_id": request.learner_id,
        "settings": request.model_dump(exclude={"model", "learner_id"}) | {"seed": secrets.randbits(32)},
        "history_sequence": dataset and dataset["sequence"],
        "answers": [],
    }
    _advance(database, [session := OpenSession(principal, loaded, row, history_of(database, loaded, row))])

    def add() -> Any:
        if not queries.sessions.add(connection, row):
            raise NotFoundError(f"Version {loaded.version} of model `{loaded.model}` was deleted. Name another.")
        queries.sessions.add_exposures(connection, session.exposures())
        return row["id"]

    with database.write() as connection:
        asked = request.model_dump(exclude={"learner_id"})  # which only the session may hold, to be erased with it
        session_id = idempotency.once(connection, principal, idempotency_key, "session", asked, add)
    if session_id != row["id"]:
        [session] = _open(cache, [(principal, session_id)])
        if session.row["learner_id"] != request.learner_id:
            raise ConflictError(idempotency.OTHER_REQUEST)
    return _states(database, [session])[0]


def answer(cache: VersionCache, answers: Sequence[tuple[Principal, str, Answered]]) -> list[SessionState]:
    """All in one transaction. An answer that is already stored changes nothing. Of two that race, one is stored."""
    opened = _open(cache, [one[:2] for one in answers])
    changed = [session for session, (_, _, given) in zip(opened, answers, strict=True) if session.take(given)]
    _advance(cache.database, changed)
    if changed and not _store(cache.database, changed):
        if len(answers) > 1:
            raise ConflictError("Answers raced.")  # never seen by a caller: each is then tried alone
        return answer(cache, answers)
    return _states(cache.database, opened)


def read(cache: VersionCache, principal: Principal, session_id: str) -> SessionState:
    return _states(cache.database, _open(cache, [(principal, session_id)]))[0]


def _store(database: Database, changed: Sequence[OpenSession]) -> bool:
    """False, with nothing stored, if any of the sessions has moved on meanwhile.

    Locks are taken in one order, so that replicas cannot deadlock: datasets, as erasure does, and then sessions.
    """
    changes = []
    with database.write() as connection:
        for one in sorted(changed, key=lambda one: one.loaded.dataset_id or 0):
            row, last = one.row, one.row["answers"][-1]
            changes.append(
                {"session": row["id"], "asked": last["exercise_id"], **{name: row[name] for name in _CHANGING}}
            )
            if row["settings"]["log_responses"]:
                given = row["learner_id"], last["exercise_id"], last["correct"]
                log_response(connection, one.principal, row["lineage"]["dataset"], one.loaded.dataset_id, *given)
        if not queries.sessions.advance(connection, changes):
            connection.rollback()
            return False
        queries.sessions.add_exposures(connection, (key for one in changed for key in one.exposures()))
    return True


def _open(cache: VersionCache, asked: Sequence[tuple[Principal, str]]) -> list[OpenSession]:
    with cache.database.read() as connection:
        rows = find_sessions(connection, asked)
    opened = []
    for (principal, _), row in zip(asked, rows, strict=True):
        loaded = cache.get(principal, f"{row['model']}@{row['version']}")
        opened.append(OpenSession(principal, loaded, dict(row), history_of(cache.database, loaded, row)))
    return opened


def _advance(database: Database, opened: Sequence[OpenSession]) -> None:
    for group in _grouped(opened, lambda one: one.test):
        first, (test, key), usage = group[0], group[0].test, None
        if test.rules.max_exposure is not None:
            with database.read() as connection:
                begun, counts = queries.sessions.exposures_of(connection, first.row["version_id"], key)
            usage = usage_of(first.loaded.responses, begun + (not first.row["answers"]), counts)
        positions = [Position(one.answers, one.history, one.row["settings"]["seed"], usage) for one in group]
        for session, step in zip(group, test.steps(positions), strict=True):
            if usage is not None and step.exercise is not None:
                usage.exposures[step.exercise] += 1  # for the next in the batch
            session.move(step)


def _grouped(opened: Sequence[OpenSession], key: Callable[[OpenSession], Hashable]) -> Iterable[list[OpenSession]]:
    groups = defaultdict[Hashable, list[OpenSession]](list)
    for session in opened:
        groups[key(session)].append(session)
    return groups.values()


def _outcome(loaded: Loaded, step: Step) -> dict[str, Any]:
    name = None if step.exercise is None else loaded.responses.model.exercise_ids[step.exercise]
    chance = None if step.pass_probability is None else round(step.pass_probability, 6)
    return {
        "next_exercise_id": name,
        "stop_reason": step.stop_reason,
        "passed": step.passed,
        "pass_probability": chance,
    }


def _progress(loaded: Loaded, outcome: dict[str, Any], diagnosis: Diagnosis) -> Progress:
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
    loaded: Loaded, concepts: Sequence[str] | None, each: Sequence[Attempts], rows: LearnerRows | None = None
) -> list[Diagnosis]:
    evidence = Evidence(
        Attempts.of_each(each), [True] * len(each), ExerciseIndex(loaded.responses.exercise_index), rows
    )
    return describe(loaded, evidence, concept_indexes(loaded, concepts or None))


def _states(database: Database, opened: Sequence[OpenSession]) -> list[SessionState]:
    states: dict[OpenSession, SessionState] = {}
    for group in _grouped(opened, lambda one: (one.loaded, *(one.row["settings"]["concepts"] or ()))):
        loaded, concepts = group[0].loaded, group[0].row["settings"]["concepts"]
        named = [one.row["learner_id"] if "diagnose" in one.principal.scopes else None for one in group]
        each = [evidence_of(one.answers, one.history) for one in group]
        found = _diagnoses(loaded, concepts, each, stored_parameters(database, loaded, named))
        for one, name, diagnosis in zip(group, named, found, strict=True):
            if name != one.row["learner_id"] and "fair_unavailable" in diagnosis:
                diagnosis["fair_unavailable"] = NO_SCOPE
            outcome = one.row | {"stop_reason": stop_reason(one.row)}
            states[one] = {"id": one.row["id"], **_progress(loaded, outcome, diagnosis)}
    return [states[one] for one in opened]

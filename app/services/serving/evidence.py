"""What is known of the learners in a request: their logged responses, and those sent with it."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from app.clock import microseconds, now
from app.core.cognitive.data.attempts import LAST_IN_ORDER, Attempts, Log
from app.core.cognitive.data.corrections import Corrections
from app.core.cognitive.fairness.method import LearnerRows
from app.core.cognitive.scoring.mastery import DiagnosisTable
from app.core.cognitive.scoring.scorer import ResponseScorer
from app.problems import TooLargeError, UnknownLearnerError
from app.services.registry.loaded import Loaded
from app.services.serving.exercise_index import ExerciseIndex
from app.services.serving.requests import Learner
from app.storage import queries
from app.storage.codecs.packs import Unpacked
from app.storage.database import Database

MAX_COPIED = 2_000_000  # logged responses that one call may use again, for learners whom it names more than once
_NEVER = np.iinfo(np.int64).max


@dataclass(frozen=True)
class Evidence:
    """The attempts of a list of learners, who are indexed by their place in it."""

    attempts: Attempts
    known: list[bool]
    """For each learner, whether the dataset holds anything of theirs or responses were sent for them."""
    exercises: ExerciseIndex
    rows: LearnerRows | None = None
    """Under a method that stores learners, each one's parameters, or NaN."""

    def diagnoses(self, scorer: ResponseScorer, concepts: Sequence[int] | None) -> DiagnosisTable:
        return scorer.diagnose(scorer.evidence(self.attempts, len(self.known)), concepts, self.rows)

    def unknown_exercises(self) -> dict[int, list[str]]:
        """For each learner who attempted any, the exercises that the version has not seen."""
        found: dict[int, set[str]] = {}
        if names := list(self.exercises.unknown):
            first = len(self.exercises.known)
            unknown = self.attempts.take(self.attempts.exercise >= first)
            for learner, exercise in zip(unknown.learner.tolist(), unknown.exercise.tolist(), strict=True):
                found.setdefault(learner, set()).add(names[exercise - first])
        return {learner: sorted(names) for learner, names in found.items()}


def gather(database: Database, loaded: Loaded, learners: Sequence[Learner]) -> Evidence:
    """Reads the database only if a learner is named."""
    exercises, named = ExerciseIndex(loaded.responses.exercise_index), [learner.learner_id for learner in learners]
    inline = [response for learner in learners for response in learner.responses or ()]
    attempts = Attempts(
        np.arange(len(learners), dtype=np.int32).repeat([len(learner.responses or ()) for learner in learners]),
        exercises.of([response["exercise_id"] for response in inline]),
        np.array([response["correct"] for response in inline], bool),
    )
    stamps = [response.get("timestamp") for response in inline]
    logged, ids = _logged(database, loaded, learners, exercises)
    if inline and (logged is not None or any(stamps)):
        attempts = replace(attempts, time=_inline_times(stamps, attempts, logged, learners))
    if logged is not None:
        attempts = _with_inline(logged, attempts, stamps) if inline else logged
    known = [learner.responses is not None or learner.learner_id in ids for learner in learners]
    return Evidence(attempts, known, exercises, stored_parameters(database, loaded, named))


def distinct(learners: Sequence[Learner]) -> tuple[list[Learner], list[int]]:
    """With a logged learner who is asked about again in the same way left out, and the place of each among the rest."""
    places, kept = dict[Hashable, int](), list[Learner]()
    keys = [
        at if one.responses else (one.learner_id, one.as_of, one.responses is None) for at, one in enumerate(learners)
    ]
    for key, learner in zip(keys, learners, strict=True):
        if places.setdefault(key, len(kept)) == len(kept):
            kept.append(learner)
    return kept, [places[key] for key in keys]


def stored_parameters(database: Database, loaded: Loaded, learner_ids: Sequence[str | None]) -> LearnerRows | None:
    """`Evidence.rows`."""
    width = loaded.responses.row_width
    if not width or loaded.id is None or not (ids := list(filter(None, learner_ids))):
        return None
    with database.read() as connection:
        stored = queries.versions.learners(connection, loaded.id, ids)
    absent = np.full(width, np.nan, np.float32)
    return np.stack([stored.get(name or "", absent) for name in learner_ids])


def unknown_learner(loaded: Loaded) -> UnknownLearnerError:
    if loaded.dataset_id is None:
        return UnknownLearnerError("This version has no dataset, or it was deleted. Send the learner's `responses`.")
    return UnknownLearnerError(
        "No response is logged for that `learner_id` in the version's dataset. Log some, send them in `responses`, "
        'or send `"responses": []` for the prior.'
    )


def _inline_times(
    stamps: Sequence[datetime | None], sent: Attempts, logged: Attempts | None, learners: Sequence[Learner]
) -> NDArray[np.int64]:
    """A response that is sent with no time comes after all that is logged, even where a client's clock ran ahead."""
    present = now()
    latest = np.array([microseconds(learner.as_of or present) for learner in learners], np.int64)
    if logged is not None and logged.time is not None:
        np.maximum.at(latest, logged.learner, logged.time)
    pairs = zip(stamps, latest[sent.learner].tolist(), strict=True)
    return np.array([otherwise if stamp is None else microseconds(stamp) for stamp, otherwise in pairs], np.int64)


def _with_inline(logged: Attempts, inline: Attempts, stamps: Sequence[datetime | None]) -> Attempts:
    """Inline responses repeat and correct logged ones as a later upload would."""
    both = Attempts.joined([logged, inline])
    if inline.time is None or not any(stamps):
        return both
    # A date alone is parsed as a midnight with no zone.
    with_clock = [stamp is not None and stamp.timetz() != datetime.min.time() for stamp in stamps]
    upload, stated = np.arange(2, dtype=np.int32).repeat([len(logged), len(inline)]), np.ones(len(both), bool)
    stated[len(logged) :] = with_clock & (inline.time >= LAST_IN_ORDER)
    return both.take(Corrections.of(both, upload=upload, stated=stated, score=np.zeros(len(both))).standing)


def logged_evidence(database: Database, loaded: Loaded, ids: Sequence[str]) -> Evidence:
    return gather(database, loaded, [Learner(learner_id=name) for name in ids])


class LocalLog:
    """A log from a file, in place of a stored one."""

    def __init__(self, loaded: Loaded, log: Log) -> None:
        self.learner_ids, self.exercises = log.learner_ids, ExerciseIndex(loaded.responses.exercise_index)
        exercise = self.exercises.of(log.exercise_ids)[log.attempts.exercise]
        self._runs = _Runs(log.learner_ids, replace(log.attempts, exercise=exercise).in_order())

    def evidence(self, ids: Sequence[str]) -> Evidence:
        return Evidence(self._runs.of(ids), [name in self._runs.row for name in ids], self.exercises)


class _Runs:
    """Attempts that are sorted by learner."""

    def __init__(self, learner_ids: Sequence[str], attempts: Attempts) -> None:
        self.row: dict[str | None, int] = {name: index for index, name in enumerate(learner_ids)}
        self._attempts = attempts
        self._starts = attempts.learner.searchsorted(np.arange(len(learner_ids) + 2, dtype=np.int32))

    def of(self, ids: Sequence[str | None]) -> Attempts:
        """A learner may be asked about more than once, so each place in the list gets its own copy of their run."""
        rows = np.array([self.row.get(name, len(self.row)) for name in ids], np.intp)
        starts, lengths = self._starts[rows], self._starts[rows + 1] - self._starts[rows]
        if lengths.sum() - len(self._attempts) > MAX_COPIED:
            raise TooLargeError(
                "The call names learners again, with other `responses` or `as_of`, and so uses over "
                f"{MAX_COPIED:,} of their logged responses again. Send it in parts."
            )
        chosen = np.arange(lengths.sum()) + (starts - lengths.cumsum() + lengths).repeat(lengths)
        return replace(self._attempts.take(chosen), learner=np.arange(len(ids), dtype=np.int32).repeat(lengths))


def _logged(
    database: Database, loaded: Loaded, learners: Sequence[Learner], exercises: ExerciseIndex
) -> tuple[Attempts | None, set[str]]:
    """Each learner's logged attempts up to their `as_of`, and the ids that have any at all."""
    ids = list({learner.learner_id for learner in learners if learner.learner_id is not None})
    if not ids or loaded.dataset_id is None:
        return None, set()
    with database.read() as connection:
        stored = Unpacked(queries.responses.of_learners(connection, loaded.dataset_id, ids))
        runs = _Runs(stored.learner_ids, loaded.codes.indexed(connection, stored.answers(), exercises))
    attempts = runs.of([learner.learner_id for learner in learners])
    if attempts.time is not None and any(learner.as_of for learner in learners):
        until = np.array([microseconds(learner.as_of) if learner.as_of else _NEVER for learner in learners], np.int64)
        attempts = attempts.take(attempts.time <= until[attempts.learner])
    return attempts, set(stored.learner_ids)

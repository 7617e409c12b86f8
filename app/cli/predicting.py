"""`fairdiag predict`."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from app.cli.bars import bars, note
from app.cli.options import MAX_BYTES, read_log, refuse_rest, take
from app.cli.outputs import replacing
from app.core.cognitive.attempts import Log
from app.core.progress import Progress, ignore
from app.services.bundles import read_bundle
from app.services.cognitive import diagnoses, predictions
from app.services.cognitive.evidence import Evidence, ExerciseIndex
from app.services.kinds import TRAINERS
from app.services.loaded import Loaded
from app.services.tabular import predictions as record_predictions
from app.tables.files import read_table
from app.tables.records import RecordOptions, classes_of, features_wanted
from app.tables.responses import CORRECT_NAMES, EXERCISE_NAMES, LEARNER_NAMES, ResponseOptions, read_scores, usual
from app.tables.table import Role, Wanted, fold
from app.tables.writing import write_csv

Rows = Iterator[Mapping[str, object]]

BLOCK_FIGURES = 200_000
CONCEPT_FIELDS = ("mastery", "fair_mastery", "mastery_standard_error", "weak")


def predict_file(bundle: Path, path: Path, out: Path | None, given: dict[str, Any]) -> None:
    """Writes CSV. Where the file has the truth, it is copied, so that the predictions can be judged."""
    with bundle.open("rb") as file:
        draft = read_bundle(file)
    loaded = Loaded(bundle.stem, 1, None, TRAINERS[draft.kind].scorer(draft.content))
    with ExitStack() as stack:
        target = out and stack.enter_context(replacing(out, bundle, path, given.get("pairs")))
        # Rows on a terminal would be drawn over by a bar.
        progress = stack.enter_context(bars())("Predicting") if out or not sys.stdout.isatty() else ignore
        if draft.kind == "records":
            rows = _records(loaded, draft.settings, path, given, progress)
        else:
            options, pairs = take(given, ResponseOptions), given.pop("pairs", None)
            log, _ = read_log(path, options)
            rows = _pairs(loaded, log, Path(pairs), options) if pairs else _diagnoses(loaded, log, progress)
        first = next(rows)
        text = stack.enter_context(target.open("w", encoding="utf-8", newline="") if target else _standard_output())
        write_csv(text, list(first), chain([first], rows))


def _standard_output() -> Any:
    return open(sys.stdout.fileno(), "w", encoding="utf-8", newline="", closefd=False)


def _records(
    loaded: Loaded, settings: Mapping[str, Any], path: Path, given: dict[str, Any], progress: Progress
) -> Rows:
    options, features = take(given, RecordOptions), list(loaded.records.model.columns)
    refuse_rest(given, "records")
    names = {"id": settings["id"] or "id", "label": settings["label"]}
    roles = {
        role: Role([name], required=False) for role, name in names.items() if fold(name) not in map(fold, features)
    }
    with path.open("rb") as file:
        table = read_table(file, features_wanted(features, roles), max_bytes=MAX_BYTES, encoding=options.encoding)
    if table.ignored:
        note(f"Ignored columns: {', '.join(table.ignored)}")
    found = record_predictions.predict(loaded.records, table, options.decimal, progress)
    known: dict[str, Sequence[object]] = {"id": range(len(found))}
    if ids := table.columns.get("id"):
        known["id"] = ids.levels.take(ids.codes).to_pylist()
    if label := table.columns.get("label"):
        known["label"] = [name and int(name == settings["positive"]) for name in classes_of(label).to_pylist()]
    for row in np.flatnonzero(~table.blank_rows()).tolist():
        yield {**{name: column[row] for name, column in known.items()}, **found[row]}


def _evidence(loaded: Loaded, log: Log) -> Evidence:
    exercises = ExerciseIndex(loaded.responses.exercise_index)
    attempts = replace(log.attempts, exercise=exercises.of(log.exercise_ids)[log.attempts.exercise])
    if exercises.unknown:
        note(
            f"{len(exercises.unknown):,} of the log's {len(log.exercise_ids):,} exercises are unknown, and do not count"
        )
    return Evidence(attempts.in_order(), [True] * len(log.learner_ids), exercises)


def _diagnoses(loaded: Loaded, log: Log, progress: Progress) -> Rows:
    evidence, size = _evidence(loaded, log), max(1, BLOCK_FIGURES // (1 + len(loaded.responses.concept_ids)))
    for first in range(0, len(log.learner_ids), size):
        progress(first / len(log.learner_ids))
        ids = log.learner_ids[first : first + size]
        block = evidence.attempts.take(np.arange(*evidence.attempts.learner.searchsorted([first, first + size])))
        some = Evidence(replace(block, learner=block.learner - first), [True] * len(ids), evidence.exercises)
        for name, found in zip(ids, diagnoses.describe(loaded, some, None), strict=True):
            row: dict[str, Any] = {"learner_id": name, **found}
            del row["model"], row["version"]
            yield row | {
                f"{field}:{one['concept_id']}": one[field] for one in row.pop("concepts") for field in CONCEPT_FIELDS
            }


def _pairs(loaded: Loaded, log: Log, path: Path, options: ResponseOptions) -> Rows:
    roles = {
        "learner": usual(LEARNER_NAMES, None, options.learner),
        "exercise": usual(EXERCISE_NAMES, None, options.exercise),
        "correct": usual(CORRECT_NAMES, None, options.correct, required=False),
    }
    with path.open("rb") as file:
        table = read_table(file, Wanted(roles), max_bytes=MAX_BYTES, encoding=options.encoding)
    rows = ~table.blank_rows()
    (learner_ids, learner), (exercise_ids, exercise) = table.ids("learner", rows), table.ids("exercise", rows)
    evidence, place = _evidence(loaded, log), {name: index for index, name in enumerate(log.learner_ids)}
    evidence.known.append(False)  # stands for every learner who is not in the log
    index = np.array([place.get(name, len(place)) for name in learner_ids], np.int32)
    found = predictions.predict(loaded, evidence, index[learner], evidence.exercises.of(exercise_ids)[exercise])
    truth = np.full(len(rows), None)
    if scores := table.columns.get("correct"):
        answered = scores.rows_where(~scores.missing_levels())
        truth[answered] = read_scores(table, scores, answered, options.pass_mark, options.decimal)[0].astype(int)
    for u, e, correct, prediction in zip(learner.tolist(), exercise.tolist(), truth[rows], found, strict=True):
        yield {"learner_id": learner_ids[u], "exercise_id": exercise_ids[e], "correct": correct, **prediction}

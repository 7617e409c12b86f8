"""Diagnoses and predictions in bulk, as tables of a bounded size, for the service and for `fairdiag predict`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from app.core.progress import Progress, ignore
from app.problems import InvalidRequestError
from app.services.records.forms import core_table
from app.services.registry.loaded import Loaded
from app.services.responses import predictions
from app.services.serving.answers import Floats, column
from app.services.serving.diagnoses import concept_names
from app.services.serving.evidence import Evidence
from app.storage import queries
from app.storage.database import Database
from app.tables.parsing.ids import read_ids
from app.tables.parsing.labels import classes_of, refuse_new_classes
from app.tables.parsing.scores import read_scores
from app.tables.readers.prediction_inputs import PredictionOptions, read_prediction_inputs
from app.tables.readers.records import read_features

EvidenceOf = Callable[[Sequence[str]], Evidence]

BLOCK_FIGURES = 200_000
BLOCK_ROWS = 50_000


def learners_per_block(loaded: Loaded, concepts: Sequence[int] | None) -> int:
    return max(1, min(10_000, BLOCK_FIGURES // (1 + len(concept_names(loaded, concepts)))))


def stored_learners(database: Database, loaded: Loaded, size: int) -> Iterator[Sequence[str]]:
    """The ids of the version's dataset, in sorted blocks. The last may be empty."""
    if loaded.dataset_id is None:
        raise InvalidRequestError("This version has no dataset, so it has no learners to export. Name another.")
    ids: Sequence[str] = [""]
    while ids:
        with database.read() as connection:
            ids = queries.responses.learners_after(connection, loaded.dataset_id, ids[-1], size)
        yield ids


def diagnosis_table(loaded: Loaded, ids: Sequence[str], evidence: Evidence, concepts: Sequence[int] | None) -> pa.Table:
    """One row for each learner, with five columns for each concept."""
    found = evidence.diagnoses(loaded.responses, concepts)
    fair, weak = _or_null(found.fair_share_right, found.share_right), found.weak
    figures: dict[str, NDArray[Any]] = {
        "proficiency": found.share_right[:, 0],
        "fair_proficiency": fair[:, 0],
        "ability": found.ability,
        "ability_standard_error": found.ability_standard_error,
        "response_count": found.response_count[:, 0],
    }
    fields: dict[str, NDArray[Any]] = {
        "mastery": found.share_right,
        "fair_mastery": fair,
        "mastery_standard_error": found.standard_error,
        "response_count": found.response_count,
        "weak": weak,
    }
    for at, name in enumerate(concept_names(loaded, concepts), start=1):
        figures |= {f"{field}:{name}": values[:, at] for field, values in fields.items()}
    return pa.table({"learner_id": pa.array(ids, pa.string()), **{name: column(v) for name, v in figures.items()}})


def record_tables(
    loaded: Loaded, file: IO[bytes], options: PredictionOptions, max_bytes: int, progress: Progress = ignore
) -> tuple[Iterable[pa.Table], list[str]]:
    """Predictions for a file of records, and the columns that were ignored. `label` is copied, as 1 or 0."""
    features, settings = loaded.records.model.columns, loaded.settings
    table = read_prediction_inputs(file, options, settings, max_bytes)
    found = loaded.records.predict(core_table(read_features(table, features, options.decimal)), progress)
    ids = table.columns.get("id")
    known = {"id": ids.levels.take(ids.codes) if ids else np.arange(len(found.predicted))}
    if label := table.columns.get("label"):
        classes = classes_of(label)
        refuse_new_classes(table, classes, settings["label"], settings["classes"])
        known["label"] = pc.equal(classes, settings["positive"]).cast(pa.int8())
    unknown = [found.unseen.get(row, []) for row in range(len(found.predicted))]
    whole = _predictions(known, found.predicted, found.probability, found.fair_probability, unknown).filter(
        ~table.blank_rows()
    )
    return [whole.slice(start, BLOCK_ROWS) for start in range(0, max(1, len(whole)), BLOCK_ROWS)], table.ignored


def pair_tables(
    loaded: Loaded, file: IO[bytes], options: PredictionOptions, max_bytes: int, evidence_of: EvidenceOf
) -> tuple[Iterable[pa.Table], list[str]]:
    """The same for a file of pairs, which is read whole before the first table is made. `correct` is copied."""
    table = read_prediction_inputs(file, options, loaded.settings, max_bytes)
    rows = ~table.blank_rows()
    (learner_ids, learner), (exercise_ids, exercise) = (
        read_ids(table, "learner", rows),
        read_ids(table, "exercise", rows),
    )
    truth = np.full(len(rows), -1, np.int8)
    if scores := table.columns.get("correct"):
        answered = scores.given_rows()
        truth[answered] = read_scores(table, scores, answered, options.pass_mark, options.decimal)[0]
    truth, learner_names, exercise_names = (
        truth[rows],
        pa.array(learner_ids, pa.string()),
        pa.array(exercise_ids, pa.string()),
    )

    def block(span: slice) -> pa.Table:
        some, index = np.unique(learner[span], return_inverse=True)
        evidence = evidence_of(learner_names.take(some).to_pylist())
        pairs = index.astype(np.int32), evidence.exercises.of(exercise_ids)[exercise[span]]
        found, unknown = predictions.predict(loaded, evidence, *pairs)
        known = {"learner_id": learner_names.take(learner[span]), "exercise_id": exercise_names.take(exercise[span])}
        known |= {"correct": pa.array(truth[span], mask=truth[span] < 0)} if scores else {}
        return _predictions(known, found.predicted, found.probability, found.fair_probability, unknown)

    return (
        block(slice(start, start + BLOCK_ROWS)) for start in range(0, max(1, len(learner)), BLOCK_ROWS)
    ), table.ignored


def _predictions(
    known: dict[str, pa.Array],
    predicted: NDArray[np.bool_],
    plain: Floats,
    fair: Floats | None,
    unknown: list[list[str]],
) -> pa.Table:
    figures = {"predicted": predicted, "fair_probability": _or_null(fair, plain), "probability": plain}
    arrays = {name: column(values) for name, values in figures.items()}
    return pa.table({**known, **arrays, "unknown": pa.array(unknown, pa.list_(pa.string()))})


def _or_null(fair: Floats | None, plain: Floats) -> Floats:
    return np.full_like(plain, np.nan) if fair is None else fair

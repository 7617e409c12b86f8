"""Response logs and records behind one interface. Only their own folders know how they differ."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import IO, Any

import pyarrow as pa

from app.core.evaluation.drift import Drift
from app.services.records import drift as record_drift
from app.services.records import rows as record_rows
from app.services.records.trainer import RecordTrainer
from app.services.registry.loaded import Loaded
from app.services.registry.models import Draft
from app.services.responses import drift, exercises, rows
from app.services.responses.trainer import ResponseTrainer
from app.services.serving.exports import EvidenceOf, pair_tables, record_tables
from app.services.training.trainer import Trainer
from app.storage.database import Connection, Database, Row
from app.storage.queries.uploads import ErasedRows
from app.tables.readers.prediction_inputs import PredictionOptions


@dataclass(frozen=True)
class Kind:
    """A `Row` is a dataset's, but for `drift`, where it is the version's."""

    trainer: type[Trainer]
    totals: Callable[[Connection, Row], dict[str, Any]]
    rows_of: Callable[[Connection, Row, str], dict[str, Any]]
    """One person's, as fields of a `Subject`."""
    erase: Callable[[Connection, Row, Sequence[str]], ErasedRows]
    withdraw: Callable[[Connection, Row, int], int | None]
    """Hides an upload, and gives how many fewer rows the dataset then has. None if there is no such upload."""
    drift: Callable[[Database, Loaded, Row], Drift]
    predict_file: Callable[
        [Loaded, IO[bytes], PredictionOptions, int, EvidenceOf], tuple[Iterable[pa.Table], list[str]]
    ]
    exercises: Callable[[Loaded], list[dict[str, Any]] | None]


RESPONSES = Kind(
    trainer=ResponseTrainer,
    totals=rows.totals,
    rows_of=rows.rows_of,
    erase=rows.erase,
    withdraw=rows.withdraw,
    drift=drift.measure,
    predict_file=pair_tables,
    exercises=lambda loaded: exercises.exercise_table(loaded.responses).to_pylist(),
)
RECORDS = Kind(
    trainer=RecordTrainer,
    totals=lambda *_: {},
    rows_of=record_rows.rows_of,
    erase=record_rows.erase,
    withdraw=record_rows.withdraw,
    drift=record_drift.measure,
    predict_file=lambda loaded, file, options, limit, _: record_tables(loaded, file, options, limit),
    exercises=lambda _: None,
)
KINDS: dict[str, Kind] = {kind.trainer.kind: kind for kind in (RESPONSES, RECORDS)}


def load(draft: Draft, model: str, **stored: Any) -> Loaded:
    """`stored` has the other fields of a version that is in the registry."""
    return Loaded(draft.kind, draft.settings, KINDS[draft.kind].trainer.scorer(draft.content), model, **stored)

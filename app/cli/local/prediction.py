"""`fairdiag predict`."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from app.cli.inputs import MAX_BYTES, opened, read_log, refuse_rest, take
from app.cli.output.files import format_of, output
from app.cli.output.progress import bars, note
from app.core.progress import Progress
from app.services.kinds import load
from app.services.registry.bundles import read_bundle
from app.services.registry.loaded import Loaded
from app.services.serving import exports
from app.services.serving.evidence import LocalLog
from app.tables.formats.writing import as_file
from app.tables.readers.logs.options import ResponseOptions
from app.tables.readers.prediction_inputs import PairOptions, PredictionOptions


def load_bundle(path: Path) -> Loaded:
    with path.open("rb") as file:
        return load(read_bundle(file), path.stem)


def predict_file(bundle: Path, path: Path, out: Path | None, given: dict[str, Any]) -> None:
    """Where the file has the truth, it is copied, so that the predictions can be judged."""
    format, loaded = format_of(out), load_bundle(bundle)
    with output(out, bundle, path, given.get("pairs")) as file, bars(shown=not file.isatty()) as start:
        file.writelines(as_file(predicted_tables(loaded, path, given, start("Predicting")), format))


def predicted_tables(loaded: Loaded, path: Path, given: dict[str, Any], progress: Progress) -> Iterable[pa.Table]:
    """Predictions for records or for the `pairs` in `given`, or else a diagnosis of each learner of the log."""
    if loaded.kind == "records":
        options = take(given, PredictionOptions)
        refuse_rest(given, "records")
        with opened(path) as file:
            tables, ignored = exports.record_tables(loaded, file, options, MAX_BYTES, progress)
    else:
        pairs, options = given.pop("pairs", None), take(dict(given), PairOptions)
        reading = take(given, ResponseOptions)
        refuse_rest(given, "a response log")
        log, found = read_log(path, reading)
        local, ignored = LocalLog(loaded, log), found.ignored_columns
        if unknown := len(local.exercises.unknown):
            note(f"{unknown:,} of the log's {len(log.exercise_ids):,} exercises are unknown, and do not count")
        if pairs is None:
            tables = _diagnoses(loaded, local, progress)
        else:
            with opened(pairs) as file:
                tables, _ = exports.pair_tables(loaded, file, options, MAX_BYTES, local.evidence)
    if ignored:
        note(f"Ignored columns: {', '.join(ignored)}")
    return tables


def _diagnoses(loaded: Loaded, local: LocalLog, progress: Progress) -> Iterator[pa.Table]:
    size = exports.learners_per_block(loaded, None)
    for first in range(0, len(local.learner_ids), size):
        progress(first / len(local.learner_ids))
        ids = local.learner_ids[first : first + size]
        yield exports.diagnosis_table(loaded, ids, local.evidence(ids), None)

"""A bundle's predictions of a data file, for `fairdiag audit BUNDLE DATA`."""

import io
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from app.cli.inputs import MAX_BYTES, read_log, refuse_rest, take
from app.cli.local.prediction import load_bundle, predicted_tables
from app.cli.output.progress import bars
from app.core.cognitive.data.attempts import Log, for_training
from app.core.evaluation.audit.inputs import Judged
from app.core.progress import Progress
from app.problems import InvalidRequestError
from app.services.registry.loaded import Loaded
from app.services.serving.evidence import LocalLog
from app.tables.formats.writing import as_file
from app.tables.readers.logs.options import ResponseOptions
from app.tables.readers.predictions import JudgingOptions, PredictionFile

FOLDS = 10


def predict_for_audit(bundle: Path, data: Path, options: JudgingOptions, rest: dict[str, Any]) -> PredictionFile:
    loaded, given = load_bundle(bundle), options.model_dump(exclude_none=True) | rest
    if loaded.kind == "records":
        judging = JudgingOptions(probability=given.pop("probability", None), threshold=given.pop("threshold", None))
        with bars() as start:
            tables = list(predicted_tables(loaded, data, given, start("Predicting")))
        if "label" not in tables[0].column_names:
            raise InvalidRequestError(f"{data.name} has no column `{loaded.settings['label']}`, and an audit needs it.")
        return PredictionFile.read(io.BytesIO(b"".join(as_file(tables, "csv"))), judging, max_bytes=MAX_BYTES)
    if loaded.responses.row_width:
        raise InvalidRequestError(
            f"A bundle holds no learner, and `{loaded.settings['method']}` has fair figures only for the learners "
            "that it trained on. Audit the answers of POST /predict instead."
        )
    renamed = {{"id": "learner", "truth": "correct"}.get(name, name): value for name, value in given.items()}
    reading_log = take(renamed, ResponseOptions)
    refuse_rest(renamed, "a bundle for response logs")
    with bars() as start:
        return _cross_predicted(loaded, read_log(data, reading_log)[0], start("Predicting"))


def _cross_predicted(loaded: Loaded, log: Log, progress: Progress) -> PredictionFile:
    """Each response is predicted from nine tenths of its learner's, never from itself."""
    scorer = loaded.responses
    log = replace(log, attempts=log.attempts.encounters(for_training(scorer.model.repeats)))
    evidence = LocalLog(loaded, log).evidence(log.learner_ids)
    attempts = evidence.attempts
    fold = np.random.default_rng(0).integers(FOLDS, size=len(attempts))
    chance, predicted = np.empty(len(attempts)), np.empty(len(attempts), bool)
    for held_out in np.unique(fold).tolist():
        progress(held_out / FOLDS)
        asked = fold == held_out
        history = scorer.evidence(attempts.take(~asked), len(log.learner_ids))
        found = scorer.predict(history, attempts.learner[asked], attempts.exercise[asked])
        chance[asked] = found.probability if found.fair_probability is None else found.fair_probability
        predicted[asked] = found.predicted
    # Back to the log's own exercise indexes, which are the same under any bundle.
    own = np.zeros(attempts.exercise.max() + 1, np.int32)
    own[evidence.exercises.of(log.exercise_ids)] = np.arange(len(log.exercise_ids))
    judged = Judged(attempts.learner, attempts.correct, predicted, chance, own[attempts.exercise])
    source = "probability" if scorer.model.fair is None else "fair_probability"
    decision = "the bundle's own, for each response from the learner's other responses"
    return PredictionFile(judged, log.learner_ids, log.exercise_ids, decision, source)

"""The commands on a response log."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch

from app.cli.inputs import MAX_BYTES, NOT_A_LOG, Given, only, opened, refuse_misread, take, take_q_matrix
from app.cli.local.attributes import attribute_options, join_attributes
from app.cli.local.kinds.base import ComparisonData, LocalKind, train_versions
from app.cli.output.progress import Start, note, note_names
from app.core.cognitive.backbones.selection import check_backbone
from app.core.cognitive.data.attempts import Attempts, Log, for_training
from app.core.cognitive.data.cohort import Cohort
from app.core.cognitive.fairness.registry import DEFAULT_METHOD, METHODS
from app.core.cognitive.scoring.scorer import ResponseScorer
from app.core.evaluation.audit.inputs import Judged
from app.core.evaluation.baselines.registry import RESPONSES
from app.core.evaluation.comparison.responses import ResponseBench
from app.core.progress import Progress
from app.problems import InvalidRequestError
from app.services.registry.loaded import Loaded
from app.services.registry.models import Draft
from app.services.responses.trainer import ResponseTrainer
from app.services.serving import exports
from app.services.serving.evidence import LocalLog
from app.services.training.requests import PipelineOptions
from app.tables.readers.logs.options import ResponseOptions
from app.tables.readers.logs.responses import ResponseFile
from app.tables.readers.prediction_inputs import PairOptions
from app.tables.readers.predictions import PredictionFile

FOLDS = 10


class LocalResponses(LocalKind):
    def train(
        self, path: Path, given: Given, options: PipelineOptions, device: torch.device, start: Start
    ) -> list[Draft]:
        return train_versions(ResponseTrainer(_cohort(path, given, options, device)), options, start)

    def predict(self, loaded: Loaded, path: Path, given: Given, progress: Progress) -> Iterable[pa.Table]:
        """Predictions for the `pairs` in `given`, or else a diagnosis of each learner."""
        pairs, options = given.pop("pairs", None), take(dict(given), PairOptions)
        log, found = read_log(path, given, "a response log")
        local = LocalLog(loaded, log)
        if unknown := len(local.exercises.unknown):
            note(f"{unknown:,} of the log's {len(log.exercise_ids):,} exercises are unknown, and do not count")
        note_names("Ignored columns", found.ignored_columns)
        if pairs is None:
            return _diagnoses(loaded, local, progress)
        with opened(pairs) as file:
            refuse_misread(file, options.encoding)
            return exports.pair_tables(loaded, file, options, MAX_BYTES, local.evidence)[0]

    def predict_for_audit(self, loaded: Loaded, path: Path, given: Given, progress: Progress) -> PredictionFile:
        if loaded.responses.row_width:
            raise InvalidRequestError(
                f"A bundle holds no learner, and `{loaded.settings['method']}` has fair figures only for the learners "
                "that it trained on. Audit the answers of POST /predict instead."
            )
        renamed = {{"id": "learner", "truth": "correct"}.get(name, name): value for name, value in given.items()}
        return _cross_predicted(loaded, read_log(path, renamed, "a bundle for response logs")[0], progress)

    def read_for_comparison(
        self, path: Path, attributes: Path, given: Given, budget: float, device: torch.device
    ) -> ComparisonData[ResponseBench]:
        grouping, model = attribute_options(given), take({"backbone": given.pop("backbone", "irt")}, PipelineOptions)
        cohort = _cohort(path, given, model, device)
        joined = join_attributes(attributes, grouping, given.get("learner"), cohort.learner_ids)
        bench = partial(ResponseBench, cohort, model.backbone, budget)
        return ComparisonData(len(cohort.responses), bench, joined, RESPONSES)

    def adaptive_scorer(self, loaded: Loaded) -> ResponseScorer:
        return loaded.responses


def read_log(path: Path, given: Given, what: str, advice: str = "") -> tuple[Log, ResponseFile]:
    """The log, and all else that was found in its file. `advice` is for options or columns that are not a log's."""
    options = only(given, ResponseOptions, what, advice)
    with opened(path, advice) as file:
        found = ResponseFile.read(file, options, ResponseOptions(), max_bytes=MAX_BYTES)
    attempts = Attempts(found.learner, found.exercise, found.correct, found.times_or_now())
    return Log(found.learner_ids, found.exercise_ids, attempts), found


def _cohort(path: Path, given: Given, options: PipelineOptions, device: torch.device) -> Cohort:
    ResponseTrainer.check_options(options)
    if METHODS[options.method or DEFAULT_METHOD].stores_learners:
        raise InvalidRequestError(
            "That method needs learner parameters, and a bundle holds no learner. Run it as a job."
        )
    q_pairs = take_q_matrix(given)
    log, found = read_log(path, given, "a response log", NOT_A_LOG)
    note_names("Ignored columns", found.ignored_columns)
    q_pairs = q_pairs or found.q_pairs
    check_backbone(options.backbone, (exercise for exercise, _ in q_pairs), log.exercise_ids)
    return Cohort.of(log, q_pairs, device, options.repeats)


def _diagnoses(loaded: Loaded, local: LocalLog, progress: Progress) -> Iterator[pa.Table]:
    size = exports.learners_per_block(loaded, None)
    for first in range(0, len(local.learner_ids), size):
        progress(first / len(local.learner_ids))
        ids = local.learner_ids[first : first + size]
        yield exports.diagnosis_table(loaded, ids, local.evidence(ids), None)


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

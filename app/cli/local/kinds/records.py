"""The commands on a file of records."""

import io
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NoReturn

import numpy as np
import pyarrow as pa
import torch
from numpy.typing import NDArray

from app.cli.inputs import MAX_BYTES, Given, only, opened, take
from app.cli.local.attributes import attribute_options, join_attributes
from app.cli.local.kinds.base import STEP_TITLES, ComparisonData, LocalKind, train_versions
from app.cli.output.progress import Start, note, note_names
from app.core.evaluation.audit.inputs import UNKNOWN, Indexes
from app.core.evaluation.baselines.registry import RECORDS
from app.core.evaluation.comparison.records import RecordBench
from app.core.progress import Progress
from app.problems import InvalidRequestError
from app.services.records.forms import core_records, stored_form
from app.services.records.trainer import RecordTrainer
from app.services.registry.loaded import Loaded
from app.services.registry.models import Draft
from app.services.serving import exports
from app.services.training.requests import PipelineOptions
from app.tables.formats.writing import as_file
from app.tables.names import fold, listed
from app.tables.readers.attributes import AttributeOptions, Joined
from app.tables.readers.prediction_inputs import PredictionOptions
from app.tables.readers.predictions import JudgingOptions, PredictionFile
from app.tables.readers.records import RecordFile, RecordOptions


class LocalRecords(LocalKind):
    def train(
        self, path: Path, given: Given, options: PipelineOptions, device: torch.device, start: Start
    ) -> list[Draft]:
        RecordTrainer.check_options(options)
        attributes = given.pop("attributes", None)
        if attributes and (options.max_relative_auc_loss is not None or options.k):
            raise InvalidRequestError("FairInt as published has no budget and no pseudo-groups. Set --alpha only.")
        grouping = attribute_options(given) if attributes else None
        found = _read(path, given, "records" if attributes else "records without --attributes")
        note_names("Ignored columns", [f"{name} ({reason})" for name, reason in found.ignored.items()])
        trainer = RecordTrainer(*core_records(stored_form(found)), found.layout, device)
        if grouping is None:
            return train_versions(trainer, options, start)
        levels = _levels(attributes, grouping, found)
        base = trainer.pretrain(options, start(STEP_TITLES["pretrain"]))
        return [base, trainer.fair_train_with_attribute(base, levels, options, start(STEP_TITLES["fair-train"]))]

    def predict(self, loaded: Loaded, path: Path, given: Given, progress: Progress) -> Iterable[pa.Table]:
        options = only(given, PredictionOptions, "records")
        with opened(path) as file:
            tables, ignored = exports.record_tables(loaded, file, options, MAX_BYTES, progress)
        note_names("Ignored columns", ignored)
        return tables

    def predict_for_audit(self, loaded: Loaded, path: Path, given: Given, progress: Progress) -> PredictionFile:
        judging = JudgingOptions(probability=given.pop("probability", None), threshold=given.pop("threshold", None))
        tables = list(self.predict(loaded, path, given, progress))
        if "label" not in tables[0].column_names:
            raise InvalidRequestError(f"{path.name} has no column `{loaded.settings['label']}`, and an audit needs it.")
        return PredictionFile.read(io.BytesIO(b"".join(as_file(tables, "csv"))), judging, max_bytes=MAX_BYTES)

    def read_for_comparison(
        self, path: Path, attributes: Path, given: Given, budget: float, device: torch.device
    ) -> ComparisonData[RecordBench]:
        grouping, model = attribute_options(given), take({"backbone": given.pop("backbone", "mlp")}, PipelineOptions)
        RecordTrainer.check_options(model)
        found = _read(path, given, "records")
        joined, person = _join(attributes, grouping, found)
        judged = {fold(name) for one in joined.attributes for name in one.name.split(" & ")}
        features = {name: values for name, values in found.features.items() if fold(name) not in judged}
        if not features:
            raise InvalidRequestError("Every feature is also an attribute. Choose the attributes with --attribute.")
        note_names("Not used as features", [*found.ignored, *(name for name in found.features if name not in features)])
        records, _ = core_records(stored_form(replace(found, features=features)))
        bench = partial(RecordBench, records, person, model.backbone, budget, device=device)
        return ComparisonData(len(records), bench, joined, RECORDS)

    def adaptive_scorer(self, loaded: Loaded) -> NoReturn:
        raise InvalidRequestError("This bundle is for records. A test needs one that was trained on a response log.")


def _read(path: Path, given: Given, what: str) -> RecordFile:
    options = only(given, RecordOptions, what)
    with opened(path) as file:
        return RecordFile.read(file, options, None, max_bytes=MAX_BYTES)


def _join(path: Path, options: AttributeOptions, records: RecordFile) -> tuple[Joined, Indexes]:
    """By id, or by row where the records have none. Also gives each record's person."""
    if records.ids is not None:
        coded = records.ids.dictionary_encode()
        return join_attributes(path, options, records.layout.id, coded.dictionary.to_pylist()), coded.indices.to_numpy()
    rows = np.flatnonzero(records.labelled)
    count = max(int(rows[-1]) + 1, len(rows) + records.unlabelled)  # empty rows at the end do not count
    by_row = options.model_copy(update={"attribute_id": options.attribute_id or ""})
    return join_attributes(path, by_row, None, list(map(str, rows.tolist())), rows, count), np.arange(len(rows))


def _levels(path: Path, options: AttributeOptions, records: RecordFile) -> NDArray[np.int32]:
    """Each record's level of the one attribute."""
    joined, person = _join(path, options, records)
    if len(joined.attributes) > 1:
        names = listed(one.name for one in joined.attributes)
        raise InvalidRequestError(f"Training takes one attribute. Choose it with --attribute, from {names}.")
    attribute = joined.attributes[0].take(person)
    if fold(attribute.name) in map(fold, records.features):
        raise InvalidRequestError(f"`{attribute.name}` is the attribute and also a feature. Name it in --exclude.")
    if not (known := int((attribute.codes != UNKNOWN).sum())):
        raise InvalidRequestError(f"No record has a value of `{attribute.name}`. Check the ids of both files.")
    note(f"{known:,} of the {len(person):,} records have a value of {attribute.name}")
    return attribute.codes.astype(np.int32)

"""`fairdiag train`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from app.cli.inputs import MAX_BYTES, NOT_A_LOG, opened, read_log, refuse_rest, take, take_q_matrix
from app.cli.local.attributes import attribute_options, join_records
from app.cli.output.files import replacing
from app.cli.output.progress import bars, note
from app.core.cognitive.backbones.selection import check_backbone
from app.core.cognitive.data.cohort import Cohort
from app.core.cognitive.fairness.registry import DEFAULT_METHOD, METHODS
from app.core.devices import choose_device
from app.core.evaluation.audit.inputs import UNKNOWN
from app.problems import InvalidRequestError
from app.services.records.forms import core_records, stored_form
from app.services.records.trainer import RecordTrainer
from app.services.registry.bundles import to_bundle
from app.services.registry.models import Draft
from app.services.responses.trainer import ResponseTrainer
from app.services.training.requests import PipelineOptions
from app.settings import Settings
from app.tables.names import fold, listed
from app.tables.readers.attributes import AttributeOptions
from app.tables.readers.logs.options import ResponseOptions
from app.tables.readers.records import RecordFile, RecordOptions

Levels = NDArray[np.int32] | None

GUARDS = {
    "nothing_to_gain": "The base model treats its pseudo-groups nearly alike, so fair training left it as it is.",
    "too_few_held_out": "There is too little data to verify the budget, so alpha is a small, cautious one.",
}


def train_bundle(settings: Settings, path: Path, out: Path, base_out: Path | None, given: dict[str, Any]) -> None:
    """`given` holds the command's other options, by the names that the API has for them."""
    if given.get("half_life") == "none":
        given["half_life"] = None
    options, device = take(given, PipelineOptions), choose_device(settings.device)
    inputs = path, given.get("attributes"), given.get("q_matrix")
    with replacing(out, *inputs) as fair_file, replacing(base_out, *inputs) if base_out else nullcontext() as base_file:
        with bars() as start:
            start("Reading")
            trainer, levels = (
                _record_trainer(path, given, options, device)
                if "label" in given
                else (response_trainer(path, given, options, device), None)
            )
            base = trainer.pretrain(options, start("Pretraining"))
            if isinstance(trainer, RecordTrainer) and levels is not None:
                fair = trainer.fair_train_with_attribute(base, levels, options, start("Fair training"))
            else:
                groups = trainer.infer_groups(base, options, start("Inferring groups"))
                fair = trainer.fair_train(base, groups, options, start("Fair training"))
        fair_file.write_bytes(to_bundle(fair))
        if base_file:
            base_file.write_bytes(to_bundle(base))
    _report(fair)
    note(f"Wrote {out}")


def response_trainer(
    path: Path, given: dict[str, Any], options: PipelineOptions, device: torch.device
) -> ResponseTrainer:
    ResponseTrainer.check_options(options)
    if METHODS[options.method or DEFAULT_METHOD].stores_learners:
        raise InvalidRequestError(
            "That method needs learner parameters, and a bundle holds no learner. Run it as a job."
        )
    q_pairs, reading = take_q_matrix(given), take(given, ResponseOptions)
    refuse_rest(given, "a response log", NOT_A_LOG)
    log, found = read_log(path, reading, NOT_A_LOG)
    if found.ignored_columns:
        note(f"Ignored columns: {', '.join(found.ignored_columns)}")
    q_pairs = q_pairs or found.q_pairs
    check_backbone(options.backbone, (exercise for exercise, _ in q_pairs), log.exercise_ids)
    return ResponseTrainer(Cohort.of(log, q_pairs, device, options.repeats))


def _record_trainer(
    path: Path, given: dict[str, Any], options: PipelineOptions, device: torch.device
) -> tuple[RecordTrainer, Levels]:
    RecordTrainer.check_options(options)
    attributes = given.pop("attributes", None)
    if attributes and (options.max_relative_auc_loss is not None or options.k):
        raise InvalidRequestError("FairInt as published has no budget and no pseudo-groups. Set --alpha only.")
    grouping, reading = attribute_options(given) if attributes else None, take(given, RecordOptions)
    refuse_rest(given, "records" if attributes else "records without --attributes")
    with opened(path) as file:
        found = RecordFile.read(file, reading, None, max_bytes=MAX_BYTES)
    if found.ignored:
        note(f"Ignored columns: {', '.join(f'{name} ({reason})' for name, reason in found.ignored.items())}")
    levels = _levels(attributes, grouping, found) if grouping else None
    return RecordTrainer(*core_records(stored_form(found)), found.layout, device), levels


def _levels(path: Path, options: AttributeOptions, records: RecordFile) -> NDArray[np.int32]:
    """Each record's level of the one attribute."""
    joined, person = join_records(path, options, records)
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


def _report(fair: Draft) -> None:
    before, after, settings = fair.figures["base_held_out"], fair.figures["held_out"], fair.settings
    note(f"Backbone {settings['backbone']}, method {settings['method']}, alpha {settings['alpha']:.3g}")
    if guard := GUARDS.get(settings["alpha_rule"]):
        note(guard)
    if before["auc"] is not None:
        note(f"Held-out AUC: {before['auc']:.4f} before fair training, {after['auc']:.4f} after")
    note(f"L_fair: {before['l_fair']:.5f} before, {after['l_fair']:.5f} after (between pseudo-groups, not real ones)")
    if settings.get("trained_with_attributes"):
        note("It was trained with a true attribute, and says so. The bundle holds none, and predicting needs none.")

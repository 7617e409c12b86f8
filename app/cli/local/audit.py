"""`fairdiag audit`."""

from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, Field

from app.cli.inputs import MAX_BYTES, Given, only, opened, take
from app.cli.local.attributes import attribute_options, join_attributes
from app.cli.output.findings import showing
from app.cli.output.progress import bars, note
from app.core.evaluation.audit.auditor import LEAST_GROUP, RESAMPLES, Auditor, gate
from app.core.evaluation.audit.inputs import Judged
from app.problems import InvalidRequestError, UnreadableFileError
from app.reports.audit import audit_page, gate_answer
from app.tables.readers.predictions import JudgingOptions, PredictionFile


class AuditOptions(BaseModel):
    max_gap: float | None = Field(None, ge=0, le=1)
    gate_on: Literal["value", "low", "high"] = "value"
    resamples: int = Field(RESAMPLES, ge=100, le=100_000)
    least_group: int = Field(LEAST_GROUP, ge=10)
    seed: int = Field(0, ge=0)


def audit_files(predictions: Path, attributes: Path, as_json: bool, html: Path | None = None, **given: Any) -> bool:
    """Shows the audit, and says whether it passed --max-gap, if there is one."""
    data, base = given.pop("data", None), given.pop("base", None)
    with showing(html, predictions, attributes, data, base, as_json=as_json) as show:
        found = _audit(predictions, attributes, data, base, given)
        show(found, audit_page(found))
    if as_json and "gate" in found and (verdict := gate_answer(found)).tone == "care":
        note(f"{verdict.question} {verdict.text}")  # or a pipeline's log would show only that it passed
    return "gate" not in found or bool(found["gate"]["passed"])


def _audit(path: Path, attributes: Path, data: Path | None, base: Path | None, given: Given) -> dict[str, Any]:
    """With `data`, `path` and `base` are bundles."""
    if "gate_on" in given and "max_gap" not in given:
        raise InvalidRequestError("--gate-on says what --max-gap limits. Give --max-gap too.")
    options, grouping = take(given, AuditOptions), attribute_options(given)
    found = _predictions(path, data, given)
    joined = join_attributes(attributes, grouping, given.get("id"), found.ids, found.rows, found.row_count)
    paired = _in_order_of(found, _predictions(base, data, given)) if base else None
    auditor = Auditor(found.judged, len(found.ids), paired, **options.model_dump(exclude={"max_gap", "gate_on"}))
    with bars() as start:
        document = auditor.audit(joined.attributes, found.exercise_ids, start("Auditing"))
    document["join"] = joined.account
    document["source"] = {
        "predictions": path.name,
        "base": base and base.name,
        "data": data and data.name,
        "decision": found.decision,
        "probability": found.probability,
        "rows_without_truth": found.left_out,
    }
    if options.max_gap is not None:
        document["gate"] = gate(document, options.max_gap, options.gate_on)
        document["gate"]["skipped_columns"] = joined.account["skipped_columns"]
    return document


def _predictions(path: Path, data: Path | None, given: Given) -> PredictionFile:
    if data:
        from app.cli.local.kinds.registry import load_bundle  # loads torch, which a file of predictions does without

        take(dict(given), JudgingOptions)  # so that a bad value is named by its flag, before any work
        kind, loaded = load_bundle(path)
        with bars() as start:
            return kind.predict_for_audit(loaded, data, dict(given), start("Predicting"))
    options = only(given, JudgingOptions, "a file of predictions")
    with opened(path) as file:
        if file.read(10)[4:] == b'\0\0\0\0{"':
            raise InvalidRequestError(f"{path.name} is a bundle. Give the data to predict: fairdiag audit BUNDLE DATA.")
        file.seek(0)
        return PredictionFile.read(file, options, max_bytes=MAX_BYTES)


def _in_order_of(ours: PredictionFile, base: PredictionFile) -> Judged:
    """The base's predictions, row for row. Rows that share their ids are paired in the files' order."""
    keys = [
        (one.judged.person,) if one.judged.exercise is None else (one.judged.exercise, one.judged.person)
        for one in (ours, base)
    ]
    same_ids = ours.ids == base.ids and ours.exercise_ids == base.exercise_ids
    if same_ids and len(ours.judged.label) == len(base.judged.label):
        order = np.lexsort(keys[1])[np.lexsort(keys[0]).argsort()]
        paired = base.judged.take(order)
        if np.array_equal(keys[0], np.array(keys[1])[:, order]) and np.array_equal(paired.label, ours.judged.label):
            return paired
    raise UnreadableFileError(
        f"The predictions ({len(ours.judged.label):,} rows) and --base ({len(base.judged.label):,} rows) "
        "differ in their ids or their truth, so they cannot be paired. Predict the same rows with both versions."
    )

"""Files on their way to a service. Each is read here first, so that only the columns it needs leave the machine."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from app.cli.client.connection import Client, RefusedError, segment
from app.cli.inputs import MAX_BYTES, NOT_A_LOG, opened, refuse_rest, take, take_q_matrix
from app.cli.output.progress import Start
from app.tables.formats.writing import as_file
from app.tables.names import fold, join_names
from app.tables.readers.logs.options import ResponseOptions
from app.tables.readers.logs.responses import ResponseFile
from app.tables.readers.prediction_inputs import PredictionOptions, read_prediction_inputs
from app.tables.readers.records import Layout, RecordFile, RecordOptions, read_features
from app.tables.table import Column

PIECE_BYTES = 1 << 18


def send_file(
    client: Client, path: Path, dataset: str, given: dict[str, Any], start: Start, *, dry_run: bool
) -> dict[str, Any]:
    """Gives the receipt. Sending the same rows twice stores them once."""
    url = f"/datasets/{segment(dataset)}"
    stored = client.find(url) or {"kind": "records" if "label" in given else "responses", "options": {}, "rows": 0}
    start("Reading")
    q_pairs = take_q_matrix(given) if stored["kind"] == "responses" else []
    columns, query, shown = (_records if stored["kind"] == "records" else _responses)(path, given, stored)
    body = _as_parquet(columns)
    key = hashlib.sha256(body + json.dumps(query, sort_keys=True).encode()).hexdigest()
    headers = {"Idempotency-Key": key, "Content-Length": str(len(body))}
    progress = start("Uploading")

    def pieces() -> Iterator[bytes]:
        for at in range(0, len(body), PIECE_BYTES):
            progress(at / len(body))
            yield body[at : at + PIECE_BYTES]

    trial = {"dry_run": dry_run}
    receipt: dict[str, Any] = client.call(
        "POST", f"{url}/{stored['kind']}", params=query | trial, headers=headers, content=pieces()
    )
    if q_pairs:
        q_matrix = [{"exercise_id": exercise, "concept_id": [concept]} for exercise, concept in q_pairs]
        shown["q_matrix"] = client.call("PUT", f"{url}/q-matrix", params=trial, json=q_matrix)
    return receipt | shown | {"already_stored": (receipt["upload"] or 2**31) <= stored.get("sequence", 0)}


def needed_for_prediction(client: Client, path: Path, query: dict[str, Any]) -> tuple[bytes, dict[str, Any]]:
    """The body and the query for exporting a file's predictions."""
    name, _, label = query["model"].partition("@")
    url = f"/models/{segment(name)}"
    number = label if label.isdecimal() else client.call("GET", url)["aliases"].get(label or "live")
    if number is None:
        raise RefusedError(f"Model `{name}` has no alias `{label}`. `fairdiag models` lists its aliases.")
    settings, options = client.call("GET", f"{url}/versions/{number}")["settings"], take(query, PredictionOptions)
    with opened(path) as file:
        table = read_prediction_inputs(file, options, settings, MAX_BYTES)
    if "features" in settings:
        read_features(table, settings["features"], options.decimal)  # a fault is best named by its line here
    query |= options.model_dump(exclude={"columns", "encoding", "sheet"}, exclude_none=True)
    return _as_parquet([*table.columns.values(), *table.others.values()]), query | {"model": f"{name}@{number}"}


Prepared = tuple[Iterable[Column], dict[str, Any], dict[str, Any]]
"""The columns to send, the query to send them with, and what the receipt should say of those that stay here."""


def _responses(path: Path, given: dict[str, Any], stored: dict[str, Any]) -> Prepared:
    options, remembered = take(given, ResponseOptions), ResponseOptions.model_validate(stored["options"])
    refuse_rest(given, "a response log", NOT_A_LOG)
    with opened(path, "" if stored["rows"] else NOT_A_LOG) as file:
        log = ResponseFile.read(file, options, remembered, max_bytes=MAX_BYTES, appending=stored["rows"] > 0)
    query = options.model_dump(
        include={"pass_mark", "day_first", "decimal", "time", "concept", "separator", "layout", "exclude", "keep"},
        exclude_none=True,
    )
    query |= {role: column.name for role, column in log.used.items() if role != "order"}
    return log.used.values(), query, {"ignored_columns": log.ignored_columns, "unanswered": log.unanswered}


def _records(path: Path, given: dict[str, Any], stored: dict[str, Any]) -> Prepared:
    options, layout = (
        take(given, RecordOptions),
        Layout.model_validate(stored["options"]) if stored["options"] else None,
    )
    refuse_rest(given, "records")
    with opened(path) as file:
        found = RecordFile.read(file, options, layout, max_bytes=MAX_BYTES)
    query = options.model_dump(include={"label", "positive", "id", "decimal"}, exclude_none=True)
    sent = {fold(column.name) for column in found.used}
    for option in ("keep", "categorical"):
        query[option] = join_names(name for folded, name in options.named(option).items() if folded in sent)
    query["withheld"] = join_names(name for name, reason in found.ignored.items() if reason != "protected")
    return found.used, query, {"ignored_columns": list(found.ignored), "ignored_because": found.ignored}


def _as_parquet(columns: Iterable[Column]) -> bytes:
    """The cells as they were typed, so that the service reads them as it would have read the file."""
    # Parquet wants each level once.
    distinct = (Column(column.name, column.marked(), column.codes).distinct() for column in columns)
    arrays = {column.name: pa.DictionaryArray.from_arrays(column.codes, column.levels) for column in distinct}
    return b"".join(as_file([pa.table(arrays)], "parquet"))

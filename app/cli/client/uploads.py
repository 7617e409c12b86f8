"""Files on their way to a service. Each is read here first, so that only the columns it needs leave the machine."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from app.cli.client.connection import Client, RefusedError, segment
from app.cli.client.kinds import READERS
from app.cli.inputs import MAX_BYTES, Given, kind_given, opened, take
from app.cli.output.progress import Start
from app.tables.formats.writing import as_file
from app.tables.readers.prediction_inputs import PredictionOptions, read_prediction_inputs
from app.tables.readers.records import read_features
from app.tables.table import Column

PIECE_BYTES = 1 << 18


def send_file(client: Client, path: Path, dataset: str, given: Given, start: Start, *, dry_run: bool) -> dict[str, Any]:
    """Gives the receipt. Sending the same rows twice stores them once."""
    url = f"/datasets/{segment(dataset)}"
    stored = client.find(url) or {"kind": kind_given(given), "options": {}, "rows": 0}
    start("Reading")
    outgoing = READERS[stored["kind"]](path, given, stored)
    body = as_parquet(outgoing.columns)
    key = hashlib.sha256(body + json.dumps(outgoing.query, sort_keys=True).encode()).hexdigest()
    headers = {"Idempotency-Key": key, "Content-Length": str(len(body))}
    progress = start("Uploading")

    def pieces() -> Iterator[bytes]:
        for at in range(0, len(body), PIECE_BYTES):
            progress(at / len(body))
            yield body[at : at + PIECE_BYTES]

    trial = {"dry_run": dry_run}
    receipt: dict[str, Any] = client.call(
        "POST", f"{url}/{stored['kind']}", params=outgoing.query | trial, headers=headers, content=pieces()
    )
    receipt |= outgoing.left_out
    if outgoing.q_pairs:
        q_matrix = [{"exercise_id": exercise, "concept_id": [concept]} for exercise, concept in outgoing.q_pairs]
        receipt["q_matrix"] = client.call("PUT", f"{url}/q-matrix", params=trial, json=q_matrix)
    return receipt | {"already_stored": (receipt["upload"] or 2**31) <= stored.get("sequence", 0)}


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
    read_features(table, settings.get("features", {}), options.decimal)  # a fault is best named by its line here
    query |= options.model_dump(exclude={"columns", "encoding", "sheet"}, exclude_none=True)
    return as_parquet([*table.columns.values(), *table.others.values()]), query | {"model": f"{name}@{number}"}


def as_parquet(columns: Iterable[Column]) -> bytes:
    """The cells as they were typed, so that the service reads them as it would have read the file."""
    # Parquet wants each level once.
    distinct = (Column(column.name, column.marked(), column.codes).distinct() for column in columns)
    arrays = {column.name: pa.DictionaryArray.from_arrays(column.codes, column.levels) for column in distinct}
    return b"".join(as_file([pa.table(arrays)], "parquet"))

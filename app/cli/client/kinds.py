"""What is sent of each kind of data. It stands apart from the local commands' kinds, which load torch."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from app.cli.inputs import MAX_BYTES, NOT_A_LOG, Given, only, opened, take_q_matrix
from app.tables.names import fold, join_names
from app.tables.readers.logs.options import ResponseOptions
from app.tables.readers.logs.responses import ResponseFile
from app.tables.readers.records import Layout, RecordFile, RecordOptions
from app.tables.table import Column


@dataclass(frozen=True)
class OutgoingFile:
    columns: Iterable[Column]
    query: dict[str, Any]
    left_out: dict[str, Any]  # what the receipt should say of what stays here
    q_pairs: Sequence[tuple[str, str]] = ()


def read_responses(path: Path, given: Given, stored: dict[str, Any]) -> OutgoingFile:
    q_pairs, remembered = take_q_matrix(given), ResponseOptions.model_validate(stored["options"])
    options = only(given, ResponseOptions, "a response log", NOT_A_LOG)
    with opened(path, "" if stored["rows"] else NOT_A_LOG) as file:
        log = ResponseFile.read(file, options, remembered, max_bytes=MAX_BYTES, appending=stored["rows"] > 0)
    query = options.model_dump(
        include={"pass_mark", "day_first", "decimal", "time", "concept", "separator", "layout", "exclude", "keep"},
        exclude_none=True,
    )
    query |= {role: column.name for role, column in log.used.items() if role != "order"}
    left_out = {"ignored_columns": log.ignored_columns, "unanswered": log.unanswered}
    return OutgoingFile(log.used.values(), query, left_out, q_pairs)


def read_records(path: Path, given: Given, stored: dict[str, Any]) -> OutgoingFile:
    options = only(given, RecordOptions, "records")
    layout = Layout.model_validate(stored["options"]) if stored["options"] else None
    with opened(path) as file:
        found = RecordFile.read(file, options, layout, max_bytes=MAX_BYTES)
    query = options.model_dump(include={"label", "positive", "id", "decimal"}, exclude_none=True)
    sent = {fold(column.name) for column in found.used}
    for option in ("keep", "categorical"):
        query[option] = join_names(name for folded, name in options.named(option).items() if folded in sent)
    query["withheld"] = join_names(name for name, reason in found.ignored.items() if reason != "protected")
    return OutgoingFile(found.used, query, {"ignored_columns": list(found.ignored), "ignored_because": found.ignored})


READERS = {"responses": read_responses, "records": read_records}
"""Each takes the file, the command's options and the dataset as the service describes it."""

"""True attributes, joined to the people of another file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from app.cli.inputs import MAX_BYTES, opened, take
from app.core.evaluation.audit.inputs import Indexes
from app.tables.readers.attributes import AttributeFile, AttributeOptions, Joined
from app.tables.readers.records import RecordFile

BOTH_FILES = ("decimal", "encoding")


def attribute_options(given: dict[str, Any]) -> AttributeOptions:
    """Takes them from `given`, and leaves those that the other file needs too."""
    shared = {name: given[name] for name in BOTH_FILES if name in given}
    options = take(given, AttributeOptions)
    given |= shared
    return options


def join_attributes(
    path: Path,
    options: AttributeOptions,
    id_column: str | None,
    ids: Sequence[str],
    rows: Indexes | None = None,
    count: int = 0,
) -> Joined:
    """`rows` says where people whose ids are only row numbers are among the `count` rows of their file."""
    with opened(path) as file:
        table = AttributeFile.read(file, options, id_column, by_row=rows is not None, max_bytes=MAX_BYTES)
    return table.join(ids, rows, count)


def join_records(path: Path, options: AttributeOptions, records: RecordFile) -> tuple[Joined, Indexes]:
    """By id, or by row where the records have none. Also gives each record's person."""
    if records.ids is not None:
        coded = records.ids.dictionary_encode()
        return join_attributes(path, options, records.layout.id, coded.dictionary.to_pylist()), coded.indices.to_numpy()
    rows = np.flatnonzero(records.labelled)
    count = max(int(rows[-1]) + 1, len(rows) + records.unlabelled)  # empty rows at the end do not count
    by_row = options.model_copy(update={"attribute_id": options.attribute_id or ""})
    return join_attributes(path, by_row, None, list(map(str, rows.tolist())), rows, count), np.arange(len(rows))

"""True attributes, joined to the people of another file."""

from collections.abc import Sequence
from pathlib import Path

from app.cli.inputs import MAX_BYTES, Given, opened, take
from app.core.evaluation.audit.inputs import Indexes
from app.tables.readers.attributes import AttributeFile, AttributeOptions, Joined

BOTH_FILES = ("decimal", "encoding")


def attribute_options(given: Given) -> AttributeOptions:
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

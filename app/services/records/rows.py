"""A dataset's stored records: giving one person's, erasing them, and taking an upload back."""

from collections.abc import Sequence
from typing import Any

import pyarrow.compute as pc

from app.problems import InvalidRequestError
from app.services.records.forms import FEATURE
from app.storage import queries
from app.storage.database import Connection, Row
from app.storage.queries.uploads import ErasedRows


def rows_of(connection: Connection, dataset: Row, record_id: str) -> dict[str, Any]:
    rows = [
        {
            "upload": sequence,
            "positive": row["label"],
            "features": {name.removeprefix(FEATURE): value for name, value in row.items() if name.startswith(FEATURE)},
        }
        for sequence, run in queries.records.published(connection, _with_ids(dataset))
        for row in run.filter(pc.equal(run["id"], record_id)).to_pylist()
    ]
    return {"rows": rows}


def erase(connection: Connection, dataset: Row, ids: Sequence[str]) -> ErasedRows:
    return queries.records.erase(connection, _with_ids(dataset), ids)


def withdraw(connection: Connection, dataset: Row, number: int) -> int | None:
    """Records keep their layout for as long as any are left, even where it came with this upload."""
    if (rows := queries.uploads.withdraw(connection, dataset["id"], number)) == dataset["rows"]:
        queries.datasets.change(
            connection, dataset["id"], options=queries.uploads.last_options(connection, dataset["id"])
        )
    return rows


def _with_ids(dataset: Row) -> int:
    if dataset["rows"] and not dataset["options"]["id"]:
        raise InvalidRequestError(
            f"The records of `{dataset['name']}` were uploaded with no `id`, so none can be named. Take their upload "
            "back, and send it again without them."
        )
    return int(dataset["id"])

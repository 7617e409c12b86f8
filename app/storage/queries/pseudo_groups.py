"""Pseudo-group matrices. Their rows are personal data, and only erasure changes them."""

from collections.abc import Sequence, Set
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import delete, func, insert, select, update

from app.storage.database import Connection, Row, first_row
from app.storage.limits import Limits
from app.storage.paging import Page, Paging, fetch_page
from app.storage.schema import datasets, models, pseudo_group_rows, pseudo_groups

RUN_ROWS = 8192

_MATRICES = (
    select(pseudo_groups, models.c.name.label("model"), datasets.c.name.label("dataset"))
    .select_from(pseudo_groups.join(models).join(datasets))
    .order_by(pseudo_groups.c.id)
)


def with_id(connection: Connection, matrix_id: int) -> Row | None:
    return first_row(connection, _MATRICES.where(pseudo_groups.c.id == matrix_id))


def of_dataset(connection: Connection, dataset_id: int) -> Sequence[Row]:
    return connection.execute(_MATRICES.where(datasets.c.id == dataset_id)).mappings().all()


def page(connection: Connection, limits: Limits, model: str | None, paging: Paging) -> Page[Row]:
    query = _MATRICES.where(limits.filter(datasets.c.name, models.c.name))
    return fetch_page(connection, query if model is None else query.where(models.c.name == model), paging)


def add(
    connection: Connection,
    base: Row,
    job_id: int,
    ids: Sequence[str],
    membership: NDArray[np.bool_],
    summary: dict[str, Any],
) -> int:
    """Stores `membership` (ids, groups), which was inferred from the version `base`."""
    owners = {"model_id": base["model_id"], "dataset_id": base["dataset_id"], "base_version": base["version"]}
    row = insert(pseudo_groups).values(**owners, job_id=job_id, summary={**summary, "rows": len(ids)})
    matrix_id: int = connection.execute(row.returning(pseudo_groups.c.id)).scalar_one()
    _write_rows(connection, matrix_id, ids, membership)
    return matrix_id


def remove(connection: Connection, matrix_id: int) -> None:
    connection.execute(delete(pseudo_groups).filter_by(id=matrix_id))


def rows(
    connection: Connection, matrix: Row, start: int = 0, stop: int | None = None
) -> tuple[list[str], NDArray[np.bool_]]:
    """The ids and the membership (ids, groups) of the rows from `start` up to `stop`."""
    own, position = pseudo_group_rows.c.matrix_id == matrix["id"], pseudo_group_rows.c.position
    stop, groups = min(stop or matrix["summary"]["rows"], matrix["summary"]["rows"]), len(matrix["summary"]["sizes"])
    first = connection.scalar(select(func.max(position)).where(own, position <= start)) or 0
    wanted = select(pseudo_group_rows).where(own, position >= first, position < stop)
    runs = connection.execute(wanted.order_by(position)).all()
    bits = np.frombuffer(b"".join(run.groups for run in runs), np.uint8).reshape(-1, (groups + 7) // 8)
    span = slice(start - first, stop - first)
    ids = list(chain.from_iterable(run.ids for run in runs))
    return ids[span], np.unpackbits(bits[span], axis=1, count=groups).view(bool)


def erase(connection: Connection, dataset_id: int, erased: Set[str]) -> None:
    for matrix in of_dataset(connection, dataset_id):
        ids, membership = rows(connection, matrix)
        if not erased.isdisjoint(ids):
            kept = [row for row, name in enumerate(ids) if name not in erased]
            summary = matrix["summary"] | {"rows": len(kept), "sizes": membership[kept].sum(0).tolist()}
            connection.execute(update(pseudo_groups).filter_by(id=matrix["id"]).values(summary=summary))
            connection.execute(delete(pseudo_group_rows).filter_by(matrix_id=matrix["id"]))
            _write_rows(connection, matrix["id"], [ids[row] for row in kept], membership[kept])


def _write_rows(connection: Connection, matrix_id: int, ids: Sequence[str], membership: NDArray[np.bool_]) -> None:
    for position in range(0, len(ids), RUN_ROWS):
        run = slice(position, position + RUN_ROWS)
        values = {"ids": ids[run], "groups": np.packbits(membership[run], axis=1).tobytes()}
        connection.execute(insert(pseudo_group_rows).values(matrix_id=matrix_id, position=position, **values))

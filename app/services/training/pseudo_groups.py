"""Pseudo-group matrices. Their rows are personal data, and only erasure changes them."""

from collections.abc import Sequence, Set
from datetime import datetime
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import ColumnElement, Connection, RowMapping, delete, func, insert, select, update

from app.problems import NotFoundError
from app.services.auth import audit_trail, principal
from app.storage.paging import Page, Paging, fetch_page, page_of
from app.storage.schema import datasets, models, pseudo_group_rows, pseudo_groups

RUN_ROWS = 8192

_MATRICES = select(pseudo_groups, models.c.name.label("model"), datasets.c.name.label("dataset")).select_from(
    pseudo_groups.join(models).join(datasets)
)


class PseudoGroups(BaseModel):
    """The groups that the base version treats most differently. They are not demographic groups."""

    model_config = ConfigDict(extra="allow")

    id: int
    model: str
    base_version: int
    job: int
    rows: int
    sizes: list[int]
    l_fair: float = Field(description="The unfairness between these groups. It is no evidence about real ones.")
    created_at: datetime


class Membership(BaseModel):
    id: str = Field(description="The learner's or record's id. A record with none has its position, from 0.")
    groups: list[int] = Field(description="Positions in `sizes`. A learner is in one group, a record in several.")


def view(row: RowMapping) -> PseudoGroups:
    named = {name: row[name] for name in ("id", "model", "base_version", "created_at")}
    return PseudoGroups.model_validate({**row["summary"], **named, "job": row["job_id"]})


def find_matrix(connection: Connection, matrix_id: int) -> RowMapping:
    if (row := connection.execute(_MATRICES.where(pseudo_groups.c.id == matrix_id)).mappings().first()) is None:
        raise NotFoundError(f"There is no pseudo-group matrix {matrix_id}. A `group-inference` job makes one.")
    principal.check(dataset=row["dataset"], model=row["model"])
    return row


def list_matrices(connection: Connection, paging: Paging, model: str | None) -> Page[PseudoGroups]:
    query = _MATRICES if model is None else _MATRICES.where(models.c.name == model)
    return fetch_page(
        connection,
        query.where(principal.reachable(dataset=datasets.c.name, model=models.c.name)).order_by(pseudo_groups.c.id),
        paging,
        view,
    )


def delete_matrix(connection: Connection, matrix_id: int) -> None:
    """Fair versions that were trained on it stay as they are."""
    audit_trail.record(connection, "delete", model=find_matrix(connection, matrix_id)["model"], pseudo_groups=matrix_id)
    connection.execute(delete(pseudo_groups).filter_by(id=matrix_id))


def add_matrix(
    connection: Connection,
    base: RowMapping,
    *,
    job_id: int,
    summary: dict[str, Any],
    ids: Sequence[str],
    membership: NDArray[np.bool_],
) -> int:
    """Stores `membership` (ids, groups), which was inferred from the version `base`."""
    row = insert(pseudo_groups).values(
        model_id=base["model_id"],
        dataset_id=base["dataset_id"],
        base_version=base["version"],
        job_id=job_id,
        summary={**summary, "rows": len(ids)},
    )
    matrix_id: int = connection.execute(row.returning(pseudo_groups.c.id)).scalar_one()
    _write_rows(connection, matrix_id, ids, membership)
    return matrix_id


def read_rows(
    connection: Connection, matrix: RowMapping, start: int = 0, stop: int | None = None
) -> tuple[list[str], NDArray[np.bool_]]:
    """The ids and the membership (ids, groups) of the rows from `start` up to `stop`."""
    own, position = pseudo_group_rows.c.matrix_id == matrix["id"], pseudo_group_rows.c.position
    stop, groups = min(stop or matrix["summary"]["rows"], matrix["summary"]["rows"]), len(matrix["summary"]["sizes"])
    first = connection.scalar(select(func.max(position)).where(own, position <= start)) or 0
    runs = connection.execute(
        select(pseudo_group_rows).where(own, position >= first, position < stop).order_by(position)
    ).all()
    bits = np.frombuffer(b"".join(run.groups for run in runs), np.uint8).reshape(-1, (groups + 7) // 8)
    span = slice(start - first, stop - first)
    ids = list(chain.from_iterable(run.ids for run in runs))
    return ids[span], np.unpackbits(bits[span], axis=1, count=groups).view(bool)


def list_rows(connection: Connection, matrix_id: int, paging: Paging) -> Page[Membership]:
    matrix = find_matrix(connection, matrix_id)
    ids, membership = read_rows(connection, matrix, paging.offset, paging.offset + paging.limit)
    items = [Membership(id=name, groups=row.nonzero()[0].tolist()) for name, row in zip(ids, membership, strict=True)]
    return page_of(items, matrix["summary"]["rows"], paging)


def erase_rows(connection: Connection, dataset_id: int, erased: Set[str]) -> None:
    for matrix in _of_dataset(connection, dataset_id):
        ids, membership = read_rows(connection, matrix)
        if not erased.isdisjoint(ids):
            kept = [row for row, name in enumerate(ids) if name not in erased]
            summary = matrix["summary"] | {"rows": len(kept), "sizes": membership[kept].sum(0).tolist()}
            connection.execute(update(pseudo_groups).filter_by(id=matrix["id"]).values(summary=summary))
            connection.execute(delete(pseudo_group_rows).filter_by(matrix_id=matrix["id"]))
            _write_rows(connection, matrix["id"], [ids[row] for row in kept], membership[kept])


def groups_of(connection: Connection, dataset_id: int, subject: str) -> list[dict[str, Any]]:
    """One learner's or record's rows, in every matrix of a dataset that the caller may reach."""
    found = []
    for matrix in _of_dataset(connection, dataset_id, principal.reachable(model=models.c.name)):
        ids, membership = read_rows(connection, matrix)
        named = {"pseudo_groups": matrix["id"], "model": matrix["model"]}
        own = (membership[row] for row, name in enumerate(ids) if name == subject)
        found += [named | {"groups": groups.nonzero()[0].tolist()} for groups in own]
    return found


def _of_dataset(connection: Connection, dataset_id: int, *conditions: ColumnElement[bool]) -> Sequence[RowMapping]:
    query = _MATRICES.where(datasets.c.id == dataset_id, *conditions).order_by(pseudo_groups.c.id)
    return connection.execute(query).mappings().all()


def _write_rows(connection: Connection, matrix_id: int, ids: Sequence[str], membership: NDArray[np.bool_]) -> None:
    for position in range(0, len(ids), RUN_ROWS):
        run = slice(position, position + RUN_ROWS)
        values = {"ids": ids[run], "groups": np.packbits(membership[run], axis=1).tobytes()}
        connection.execute(insert(pseudo_group_rows).values(matrix_id=matrix_id, position=position, **values))

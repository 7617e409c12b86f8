"""Datasets: finding and describing them."""

import json
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import Connection, RowMapping, func, select

from app.problems import NotFoundError
from app.services import access
from app.services.paging import Page, Paging, fetch_page
from app.storage import blobs, packs
from app.storage.schema import (
    datasets,
    q_matrices,
    q_matrix_chunks,
    response_packs,
    uploaded_packs,
    uploads,
)

Kind = Literal["responses", "records"]


_VISIBLE = select(datasets).where(datasets.c.name.is_not(None), datasets.c.sequence > 0)


class Dataset(BaseModel):
    name: str
    kind: Kind
    rows: int = Field(description="Every stored attempt or record.")
    sequence: int = Field(description="Counts the dataset's changes. A version records the last that it saw.")
    options: dict[str, Any] = Field(description="What earlier uploads were given, and later ones will use.")
    created_at: datetime


class QMatrixSize(BaseModel):
    exercises: int
    concepts: int


class DatasetDetail(Dataset):
    """For records, these three are null."""

    learners: int | None = None
    exercises: int | None = None
    q_matrix: QMatrixSize | None = None


class StoredUpload(BaseModel):
    """An upload's receipt."""

    model_config = ConfigDict(extra="allow")

    upload: int
    rows: int
    created_at: datetime


def look_up(connection: Connection, name: str, *, lock: bool = False) -> RowMapping | None:
    """With `lock`, uploads, erasures, deletions and new jobs take turns."""
    access.check(dataset=name)
    query = _VISIBLE.where(datasets.c.name == name)
    return connection.execute(query.with_for_update(key_share=True) if lock else query).mappings().first()


def find_dataset(connection: Connection, name: str, *, lock: bool = False) -> RowMapping:
    if (row := look_up(connection, name, lock=lock)) is None:
        raise NotFoundError(f"There is no dataset `{name}`. An upload creates it, and GET /datasets lists them.")
    return row


def list_datasets(connection: Connection, paging: Paging) -> Page[Dataset]:
    return fetch_page(
        connection,
        _VISIBLE.where(access.reachable(dataset=datasets.c.name)).order_by(datasets.c.id),
        paging,
        Dataset.model_validate,
    )


def describe_dataset(connection: Connection, name: str) -> DatasetDetail:
    row = find_dataset(connection, name)
    if row["kind"] == "records":
        return DatasetDetail.model_validate(row)
    learners = (
        select(response_packs.c.learner_id)
        .select_from(uploaded_packs)
        .where(response_packs.c.dataset_id == row["id"], uploads.c.sequence.is_not(None))
        .distinct()
    )
    counts = {
        "learners": connection.scalar(select(func.count()).select_from(learners.subquery())),
        "exercises": len(packs.published_exercises(connection, row["id"])),
        "q_matrix": _q_matrix(connection, row["id"], row["sequence"]),
    }
    return DatasetDetail.model_validate({**row, **counts})


def q_pairs(connection: Connection, dataset_id: int, sequence: int) -> list[tuple[str, str]]:
    """The (exercise id, concept id) pairs of the Q-matrix as it stood at a sequence number."""
    row = _q_matrix(connection, dataset_id, sequence)
    return [] if row is None else [(e, c) for e, c in json.loads(blobs.get(connection, q_matrix_chunks, row["id"]))]


def _q_matrix(connection: Connection, dataset_id: int, sequence: int) -> RowMapping | None:
    query = select(q_matrices).where(q_matrices.c.dataset_id == dataset_id, q_matrices.c.sequence <= sequence)
    return connection.execute(query.order_by(q_matrices.c.sequence.desc()).limit(1)).mappings().first()


def list_uploads(connection: Connection, name: str, paging: Paging) -> Page[StoredUpload]:
    """Of responses or records, newest first."""
    own = uploads.c.dataset_id == find_dataset(connection, name)["id"]
    query = select(uploads.c.receipt, uploads.c.created_at).where(own, uploads.c.sequence.is_not(None))
    return fetch_page(
        connection,
        query.order_by(uploads.c.sequence.desc()),
        paging,
        lambda row: StoredUpload(**row["receipt"], created_at=row["created_at"]),
    )

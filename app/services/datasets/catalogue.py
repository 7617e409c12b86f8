"""Datasets: finding and describing them."""

import json
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import Connection, RowMapping, bindparam, func, select

from app.problems import NotFoundError
from app.services.auth import principal
from app.storage.codecs import packs
from app.storage.paging import Page, Paging, fetch_page
from app.storage.queries import blobs
from app.storage.schema import (
    datasets,
    q_matrices,
    q_matrix_chunks,
    response_packs,
    uploaded_packs,
    uploads,
)
from app.tables.readers.q_matrix import Pairs

Kind = Literal["responses", "records"]


_VISIBLE = select(datasets).where(datasets.c.name.is_not(None), datasets.c.sequence > 0)
_NAMED = _VISIBLE.where(datasets.c.name == bindparam("dataset"))
_LOCKED = _NAMED.with_for_update(key_share=True)


class Dataset(BaseModel):
    name: str
    kind: Kind
    rows: int = Field(description="Every stored attempt or record. An answer that was sent again counts once.")
    sequence: int = Field(description="Counts the dataset's changes. A version records the last that it saw.")
    options: dict[str, Any] = Field(description="What earlier uploads were given, and later ones will use.")
    created_at: datetime


class QMatrixSize(BaseModel):
    exercises: int
    concepts: int

    @classmethod
    def of(cls, pairs: Pairs) -> "QMatrixSize":
        return QMatrixSize(exercises=len({name for name, _ in pairs}), concepts=len({name for _, name in pairs}))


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
    principal.check(dataset=name)
    return connection.execute(_LOCKED if lock else _NAMED, {"dataset": name}).mappings().first()


def find_dataset(connection: Connection, name: str, *, lock: bool = False) -> RowMapping:
    if (row := look_up(connection, name, lock=lock)) is None:
        raise NotFoundError(f"There is no dataset `{name}`. An upload creates it, and GET /datasets lists them.")
    return row


def sequence_of(connection: Connection, dataset_id: int | None) -> int | None:
    """The number of its last change, or None if it is gone."""
    sequence: int | None = connection.scalar(select(datasets.c.sequence).filter_by(id=dataset_id))
    return sequence


def list_datasets(connection: Connection, paging: Paging) -> Page[Dataset]:
    return fetch_page(
        connection,
        _VISIBLE.where(principal.reachable(dataset=datasets.c.name)).order_by(datasets.c.id),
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
        "q_matrix": QMatrixSize.of(pairs) if (pairs := q_pairs(connection, row["id"], row["sequence"])) else None,
    }
    return DatasetDetail.model_validate({**row, **counts})


def q_pairs(connection: Connection, dataset_id: int, sequence: int) -> Pairs:
    """The (exercise id, concept id) pairs as they stood at a sequence number.

    They are those of the last Q-matrix and, for each exercise that it lacks, of the first later upload that gave any.
    """
    matrices = select(q_matrices).where(q_matrices.c.dataset_id == dataset_id, q_matrices.c.sequence <= sequence)
    last = connection.execute(matrices.order_by(q_matrices.c.sequence.desc()).limit(1)).first()
    later = select(uploads.c.concepts).where(
        uploads.c.dataset_id == dataset_id,
        uploads.c.sequence.between(last.sequence if last else 0, sequence),
        uploads.c.concepts.is_not(None),
    )
    first = json.loads(blobs.get(connection, q_matrix_chunks, last.id)) if last else []
    pairs, tagged = Pairs(), set[str]()
    for given in (first, *connection.scalars(later.order_by(uploads.c.sequence))):
        pairs += [(exercise, concept) for exercise, concept in given if exercise not in tagged]
        tagged.update(exercise for exercise, _ in given)
    return pairs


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

"""Datasets: finding, describing and deleting them."""

import json
from datetime import datetime, timedelta
from typing import Any, Literal

from pydantic import BaseModel, Field
from sqlalchemy import Connection, RowMapping, delete, exists, func, select, tuple_, update

from app.problems import ConflictError, NotFoundError
from app.services.paging import Page, Paging, fetch_page
from app.storage import blobs
from app.storage.database import Database
from app.storage.schema import (
    ACTIVE,
    datasets,
    exercises,
    jobs,
    now,
    pseudo_groups,
    q_matrices,
    q_matrix_chunks,
    response_packs,
    uploads,
    versions,
)

Kind = Literal["responses", "records"]

ABANDONED_AFTER = timedelta(minutes=5)
SWEEP_ROWS = 5_000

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


def look_up(connection: Connection, name: str) -> RowMapping | None:
    return connection.execute(_VISIBLE.where(datasets.c.name == name)).mappings().first()


def find_dataset(connection: Connection, name: str) -> RowMapping:
    if (row := look_up(connection, name)) is None:
        raise NotFoundError(f"There is no dataset `{name}`. An upload creates it, and GET /datasets lists them.")
    return row


def list_datasets(connection: Connection, paging: Paging) -> Page[Dataset]:
    return fetch_page(connection, _VISIBLE.order_by(datasets.c.id), paging, Dataset.model_validate)


def describe_dataset(connection: Connection, name: str) -> DatasetDetail:
    row = find_dataset(connection, name)
    if row["kind"] == "records":
        return DatasetDetail.model_validate(row)
    learners = (
        select(response_packs.c.learner_id)
        .join(uploads)
        .where(response_packs.c.dataset_id == row["id"], uploads.c.sequence.is_not(None))
        .distinct()
    )
    counts = {
        "learners": connection.scalar(select(func.count()).select_from(learners.subquery())),
        "exercises": connection.scalar(select(func.count()).where(exercises.c.dataset_id == row["id"])),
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


def delete_dataset(database: Database, name: str) -> None:
    """Removes its rows and their pseudo-groups. Its versions stay, and score what a request brings."""
    with database.write() as connection:
        dataset_id = find_dataset(connection, name)["id"]
        if job := connection.scalar(select(jobs.c.id).where(jobs.c.dataset_id == dataset_id, ACTIVE).limit(1)):
            raise ConflictError(f"Job {job} is using dataset `{name}`. Cancel it, or wait until it ends.")
        connection.execute(update(datasets).where(datasets.c.id == dataset_id).values(name=None))
        connection.execute(
            update(uploads).where(uploads.c.dataset_id == dataset_id).values(sequence=None, touched_at=None)
        )
        connection.execute(update(versions).where(versions.c.dataset_id == dataset_id).values(dataset_id=None))
        connection.execute(delete(pseudo_groups).where(pseudo_groups.c.dataset_id == dataset_id))
    sweep(database)


def sweep(database: Database) -> None:
    """Removes what deleted datasets and unfinished uploads left, in transactions too short to hold up other writers."""
    pending = uploads.c.sequence.is_(None)
    stale = pending & (uploads.c.touched_at < now() - ABANDONED_AFTER)
    given_up = pending & uploads.c.touched_at.is_(None)
    unused = ~exists().where(uploads.c.dataset_id == datasets.c.id)
    unwanted = datasets.c.name.is_(None) | (datasets.c.sequence == 0)
    with database.read() as connection:
        if not connection.scalar(select(exists().where(stale | given_up) | exists().where(unwanted & unused))):
            return
    with database.write() as connection:
        connection.execute(update(uploads).where(stale).values(touched_at=None))
    key = response_packs.c["dataset_id", "learner_id", "upload_id"]
    some = select(*key).where(response_packs.c.upload_id.in_(select(uploads.c.id).where(given_up))).limit(SWEEP_ROWS)
    removed = SWEEP_ROWS
    while removed:
        with database.write() as connection:
            removed = connection.execute(delete(response_packs).where(tuple_(*key).in_(some.correlate(None)))).rowcount
    with database.write() as connection:
        connection.execute(delete(uploads).where(given_up))
        connection.execute(delete(datasets).where(unwanted & unused))

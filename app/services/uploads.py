"""Uploads. Each is all or nothing, and a large one never holds the database's writer for long."""

import hashlib
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import IO, Any, Generic, TypeVar

import numpy as np
from pydantic import BaseModel, Field
from sqlalchemy import Connection, RowMapping, Table, insert, select, update

from app.problems import ConflictError, ForbiddenError
from app.services import datasets as dataset_service
from app.services.datasets import Kind, QMatrixSize
from app.storage import blobs, packs
from app.storage.database import Database, insert_many, insert_missing
from app.storage.schema import datasets, now, q_matrices, q_matrix_chunks, response_packs, uploads
from app.tables.q_matrix import QMatrixFile, QMatrixOptions
from app.tables.responses import ResponseFile, ResponseOptions
from app.tables.times import NO_TIME, microseconds


class Receipt(BaseModel):
    rows: int = Field(description="The rows that this upload stored.")
    ignored_columns: list[str] = Field(description="Columns that were dropped before anything was stored.")


R = TypeVar("R", bound=Receipt)
Batches = Iterable[list[tuple[Any, ...]]]


class ResponsesReceipt(Receipt):
    learners: int
    exercises: int
    unanswered: int = Field(description="Rows with an empty or NA score. They are not stored, and are not wrong.")
    repeated_attempts: int = Field(description="Stored rows that repeat a learner and exercise of this upload.")


class QMatrixReceipt(QMatrixSize, Receipt):
    pass


@dataclass(frozen=True)
class Upload:
    """A file on its way into a dataset."""

    dataset: str
    file: IO[bytes]
    max_bytes: int
    idempotency_key: str | None = None
    may_manage: bool = True
    """Whether the caller may create the dataset and change the options that it remembers."""


@dataclass(frozen=True)
class Content(Generic[R]):
    """What a file was read as, and how to store it."""

    kind: Kind
    receipt: R
    options: dict[str, Any]
    digest: Callable[[], str]
    table: Table
    batches: Callable[[Connection, int, int], Batches]
    """Takes a connection, the dataset's id and the upload's id, and gives rows for `table` that need no connection."""


def add_responses(database: Database, upload: Upload, options: ResponseOptions) -> ResponsesReceipt:
    remembered = ResponseOptions.model_validate(remembered_options(database, upload, "responses"))
    log = ResponseFile.read(upload.file, options, remembered, max_bytes=upload.max_bytes)
    receipt = ResponsesReceipt(
        rows=len(log.learner),
        learners=len(log.learner_ids),
        exercises=len(log.exercise_ids),
        ignored_columns=log.ignored_columns,
        unanswered=log.unanswered,
        repeated_attempts=log.repeated_attempts(),
    )

    def digest() -> str:
        # Of what is stored, not of the file: a small file's hash would give away its dropped columns.
        found = hashlib.sha256(json.dumps([log.learner_ids, log.exercise_ids]).encode())
        for array in (log.learner, log.exercise, log.correct, log.score, log.time):
            found.update(b"" if array is None else array.data)
        return found.hexdigest()

    def rows(connection: Connection, dataset_id: int, upload_id: int) -> Batches:
        codes = packs.exercise_codes(connection, dataset_id, log.exercise_ids)[log.exercise]
        time = None if log.time is None else np.where(log.time == NO_TIME, microseconds(now()), log.time)
        return packs.pack(dataset_id, upload_id, log.learner_ids, log.learner, (codes, log.correct, log.score, time))

    kept = log.options.model_dump(exclude_none=True)
    return store(database, upload, Content("responses", receipt, kept, digest, response_packs, rows))


def set_q_matrix(database: Database, upload: Upload, options: QMatrixOptions) -> QMatrixReceipt:
    """Replaces the Q-matrix for later jobs. Earlier ones keep the one that they saw."""
    found = QMatrixFile.read(upload.file, options, max_bytes=upload.max_bytes)
    size = {"exercises": len({e for e, _ in found.pairs}), "concepts": len({c for _, c in found.pairs})}
    with database.write() as connection:
        dataset_id = _open_dataset(connection, upload, "responses")
        row = {"dataset_id": dataset_id, "sequence": _advance(connection, dataset_id), **size}
        matrix_id = connection.execute(insert(q_matrices).values(row).returning(q_matrices.c.id)).scalar_one()
        blobs.put(connection, q_matrix_chunks, matrix_id, json.dumps(found.pairs).encode())
    return QMatrixReceipt(rows=len(found.pairs), ignored_columns=found.ignored_columns, **size)


def remembered_options(database: Database, upload: Upload, kind: Kind) -> dict[str, Any]:
    """Also refuses, before the file is read, an upload that the dataset cannot take."""
    with database.read() as connection:
        row = dataset_service.look_up(connection, upload.dataset)
    _check(row, upload, kind)
    return {} if row is None else dict(row["options"])


def store(database: Database, upload: Upload, content: Content[R]) -> R:
    """Writes the rows while the upload is pending, and then publishes it under the dataset's next sequence number."""
    digest = content.digest() if upload.idempotency_key else None
    with database.write() as connection:
        dataset_id = _open_dataset(connection, upload, content.kind)
        if earlier := _earlier(connection, dataset_id, upload, digest):
            return content.receipt.model_validate(earlier)
        pending = insert(uploads).values(dataset_id=dataset_id, touched_at=now(), digest=digest)
        upload_id = connection.execute(pending.returning(uploads.c.id)).scalar_one()
        batches = content.batches(connection, dataset_id, upload_id)
        if content.receipt.rows <= packs.BATCH_ROWS:
            for batch in batches:
                insert_many(connection, content.table, batch)
            return _publish(connection, dataset_id, upload_id, upload, content, digest)
    try:
        for batch in batches:
            with database.write() as connection:
                _touch(connection, upload_id)
                insert_many(connection, content.table, batch)
        with database.write() as connection:
            return _publish(connection, dataset_id, upload_id, upload, content, digest)
    except Exception:
        with database.write() as connection:
            _give_up(connection, upload_id)
        raise


def _check(row: RowMapping | None, upload: Upload, kind: Kind) -> None:
    if (row is None or not row["sequence"]) and not upload.may_manage:
        raise ForbiddenError(
            f"There is no dataset `{upload.dataset}`, and creating one needs a key with scope `train`."
        )
    if row is not None and row["kind"] != kind:
        raise ConflictError(f"Dataset `{upload.dataset}` holds {row['kind']}, not {kind}. Use another name.")


def _open_dataset(connection: Connection, upload: Upload, kind: Kind) -> int:
    """The dataset's id. A new one stays unseen until something is published in it."""
    query = select(datasets).where(datasets.c.name == upload.dataset)
    if (row := connection.execute(query).mappings().first()) is None:
        insert_missing(connection, datasets, [{"name": upload.dataset, "kind": kind, "options": {}}])
        row = connection.execute(query).mappings().one()
    _check(row, upload, kind)
    return int(row["id"])


def _earlier(connection: Connection, dataset_id: int, upload: Upload, digest: str | None) -> Any:
    """The receipt of the upload that had the same idempotency key, if there is one."""
    if digest is None:
        return None
    same = (uploads.c.dataset_id == dataset_id) & (uploads.c.idempotency_key == upload.idempotency_key)
    row = connection.execute(select(uploads).where(same)).first()
    if row is not None and row.digest != digest:
        raise ConflictError("That Idempotency-Key was used for other rows in this dataset. Give each upload its own.")
    return row and row.receipt


def _publish(
    connection: Connection, dataset_id: int, upload_id: int, upload: Upload, content: Content[R], digest: str | None
) -> R:
    # The lock makes two uploads with one idempotency key take turns.
    connection.execute(select(datasets.c.id).where(datasets.c.id == dataset_id).with_for_update(key_share=True))
    if earlier := _earlier(connection, dataset_id, upload, digest):
        _give_up(connection, upload_id)
        return content.receipt.model_validate(earlier)
    options = {"options": content.options} if upload.may_manage else {}
    sequence = _advance(connection, dataset_id, rows=datasets.c.rows + content.receipt.rows, **options)
    published = {"sequence": sequence, "time": microseconds(now()), "receipt": content.receipt.model_dump()}
    _touch(connection, upload_id, idempotency_key=upload.idempotency_key or None, **published)
    return content.receipt


def _advance(connection: Connection, dataset_id: int, **changes: object) -> int:
    """Takes the dataset's next sequence number."""
    existing = update(datasets).where(datasets.c.id == dataset_id, datasets.c.name.is_not(None))
    sequence = connection.scalar(
        existing.values(sequence=datasets.c.sequence + 1, **changes).returning(datasets.c.sequence)
    )
    if sequence is None:
        raise ConflictError("The dataset was deleted during the upload, and nothing was stored. Send it again.")
    return int(sequence)


def _touch(connection: Connection, upload_id: int, **changes: object) -> None:
    alive = update(uploads).where(uploads.c.id == upload_id, uploads.c.touched_at.is_not(None))
    if not connection.execute(alive.values(touched_at=now(), **changes)).rowcount:
        raise ConflictError("The upload stalled or its dataset was deleted, and nothing was stored. Send it again.")


def _give_up(connection: Connection, upload_id: int) -> None:
    """Leaves a pending upload for `datasets.sweep`."""
    pending = update(uploads).where(uploads.c.id == upload_id, uploads.c.sequence.is_(None))
    connection.execute(pending.values(touched_at=None))

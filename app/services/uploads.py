"""Uploads. Each is all or nothing, and a large one never holds the database's writer for long."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import IO, Any, Generic, TypeVar

from pydantic import BaseModel, Field
from sqlalchemy import Connection, RowMapping, Table, insert, select, update

from app.problems import ConflictError, ForbiddenError
from app.services import audit_trail
from app.services import datasets as dataset_service
from app.services.datasets import Kind
from app.storage.database import Database, insert_many, insert_missing
from app.storage.schema import datasets, now, uploads
from app.tables.times import microseconds

SMALL_ROWS = 5_000  # an upload of no more is one transaction


class Receipt(BaseModel):
    upload: int | None = Field(default=None, description="The upload's number in its dataset. Null for a dry run.")
    rows: int = Field(description="The rows that this upload stored.")
    ignored_columns: list[str] = Field(description="Columns that were dropped before anything was stored.")


R = TypeVar("R", bound=Receipt)
Batches = Iterable[list[tuple[Any, ...]]]


@dataclass(frozen=True)
class Upload:
    """A file on its way into a dataset."""

    dataset: str
    file: IO[bytes]
    max_bytes: int
    idempotency_key: str | None = None
    may_manage: bool = True
    """Whether the caller may create the dataset and change the options that it remembers."""
    dry_run: bool = False

    @property
    def key_digest(self) -> str | None:
        """A caller may have made the key from a learner's id."""
        return hashlib.sha256(self.idempotency_key.encode()).hexdigest() if self.idempotency_key else None


@dataclass(frozen=True)
class Content(Generic[R]):
    """What a file was read as, and how to store it."""

    kind: Kind
    receipt: R
    remembered: dict[str, Any]
    options: dict[str, Any]
    """What the dataset is to remember in place of what it did when the file was read."""
    digest: Callable[[], str]
    table: Table
    batches: Callable[[Connection, int, int], Batches]
    """Takes a connection, the dataset's id and the upload's id, and gives rows for `table` that need no connection."""
    on_publish: Callable[[Connection, int, int], None] = lambda connection, dataset_id, sequence: None


def remembered_options(database: Database, upload: Upload, kind: Kind) -> tuple[dict[str, Any], bool]:
    """And whether the dataset has rows. Before the file is read, refuses an upload that the dataset cannot take."""
    with database.read() as connection:
        row = dataset_service.look_up(connection, upload.dataset)
    _check(row, upload, kind)
    return ({}, False) if row is None else (dict(row["options"]), row["rows"] > 0)


def store(database: Database, upload: Upload, content: Content[R]) -> R:
    """Writes the rows while the upload is pending, and then publishes it under the dataset's next sequence number."""
    if upload.dry_run:
        return content.receipt
    digest = content.digest() if upload.idempotency_key else None
    with database.write() as connection:
        dataset_id = open_dataset(connection, upload, content.kind)
        if earlier := _earlier(connection, dataset_id, upload, digest):
            return content.receipt.model_validate(earlier)
        if content.receipt.rows <= SMALL_ROWS:
            return store_small(connection, dataset_id, upload, content, digest)
        upload_id = _begin(connection, dataset_id, digest)
        batches = content.batches(connection, dataset_id, upload_id)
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


def store_small(
    connection: Connection, dataset_id: int, upload: Upload, content: Content[R], digest: str | None = None
) -> R:
    """All in the caller's transaction."""
    upload_id = _begin(connection, dataset_id, digest)
    for batch in content.batches(connection, dataset_id, upload_id):
        insert_many(connection, content.table, batch)
    return _publish(connection, dataset_id, upload_id, upload, content, digest)


def _begin(connection: Connection, dataset_id: int, digest: str | None) -> int:
    pending = {"dataset_id": dataset_id, "touched_at": now(), "digest": digest}
    return int(connection.execute(insert(uploads).returning(uploads.c.id), pending).scalar_one())


def _check(row: RowMapping | None, upload: Upload, kind: Kind) -> None:
    if (row is None or not row["sequence"]) and not upload.may_manage:
        raise ForbiddenError(
            f"There is no dataset `{upload.dataset}`, and creating one needs a key with scope `train`."
        )
    if row is not None and row["kind"] != kind:
        raise ConflictError(f"Dataset `{upload.dataset}` holds {row['kind']}, not {kind}. Use another name.")


def open_dataset(connection: Connection, upload: Upload, kind: Kind) -> int:
    """The dataset's id. A new one stays unseen until something is published in it."""
    query = select(datasets).where(datasets.c.name == upload.dataset).with_for_update(key_share=True)
    if (row := connection.execute(query).mappings().first()) is None:
        insert_missing(connection, datasets, [{"name": upload.dataset, "kind": kind, "options": {}}])
        row = connection.execute(query).mappings().one()
    _check(row, upload, kind)
    return int(row["id"])


def _earlier(connection: Connection, dataset_id: int, upload: Upload, digest: str | None) -> Any:
    """The receipt of the upload that had the same idempotency key, if there is one."""
    if digest is None:
        return None
    same = (uploads.c.dataset_id == dataset_id) & (uploads.c.idempotency_key == upload.key_digest)
    row = connection.execute(select(uploads).where(same)).first()
    if row is not None and row.digest not in (None, digest):
        raise ConflictError("That Idempotency-Key was used for other rows in this dataset. Give each upload its own.")
    return row and row.receipt


def _publish(
    connection: Connection, dataset_id: int, upload_id: int, upload: Upload, content: Content[R], digest: str | None
) -> R:
    # The lock makes two uploads with one idempotency key take turns.
    current = connection.scalar(select(datasets.c.options).filter_by(id=dataset_id).with_for_update(key_share=True))
    if earlier := _earlier(connection, dataset_id, upload, digest):
        _give_up(connection, upload_id)
        return content.receipt.model_validate(earlier)
    options = {} if content.options == content.remembered else {"options": content.options}
    if options and current not in (content.remembered, content.options):
        raise ConflictError(
            "Another upload changed the dataset's options meanwhile, and nothing was stored. Try again."
        )
    erased = select(uploads.c.erased).filter_by(id=upload_id).scalar_subquery()
    sequence = advance(connection, dataset_id, rows=datasets.c.rows + content.receipt.rows - erased, **options)
    content.on_publish(connection, dataset_id, sequence)
    audit_trail.record(connection, "upload", dataset=upload.dataset, upload=sequence, rows=content.receipt.rows)
    receipt = content.receipt.model_copy(update={"upload": sequence})
    published = {"sequence": sequence, "time": microseconds(now()), "receipt": receipt.model_dump()}
    _touch(connection, upload_id, idempotency_key=upload.key_digest, **published, **options)
    return receipt


def advance(connection: Connection, dataset_id: int, **changes: object) -> int:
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
    """Leaves a pending upload for `removal.sweep`."""
    pending = update(uploads).where(uploads.c.id == upload_id, uploads.c.sequence.is_(None))
    connection.execute(pending.values(touched_at=None))

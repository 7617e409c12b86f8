"""Uploads. Each is all or nothing, and a large one never holds the database's writer for long."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count
from operator import itemgetter
from typing import IO, Any, Generic, TypeVar

from pydantic import BaseModel, Field
from sqlalchemy import Connection, RowMapping, Table, bindparam, func, insert, select, update

from app.clock import microseconds, now
from app.logs import request_id
from app.problems import ConflictError, ForbiddenError
from app.services.auth import audit_trail, idempotency, principal
from app.services.datasets import catalogue as dataset_service
from app.services.datasets.catalogue import Kind
from app.services.responses.recount import Recount
from app.storage.database import Database, insert_many, insert_missing
from app.storage.schema import datasets, uploads
from app.tables.readers.logs.responses import ResponseFile

SMALL_ROWS = 5_000  # an upload of no more is one transaction


class Receipt(BaseModel):
    upload: int | None = Field(default=None, description="The upload's number in its dataset. Null for a dry run.")
    rows: int = Field(description="The rows that this upload stored.")
    ignored_columns: list[str] = Field(description="Columns that were dropped before anything was stored.")


class Trial(BaseModel):
    dry_run: bool = Field(False, description="Answers 200 with how the file would be read, and stores nothing.")


R = TypeVar("R", bound=Receipt)
Options = TypeVar("Options", bound=Trial)
Batches = Iterable[list[tuple[Any, ...]]]

# Building a statement costs several times what running it does, and these run for every logged event.
_BEGIN = insert(uploads).returning(uploads.c.id, uploads.c.sequence)
_TOUCH = update(uploads).where(uploads.c.id == bindparam("upload"), uploads.c.touched_at.is_not(None))
_OPEN = select(datasets).where(datasets.c.name == bindparam("dataset")).with_for_update(key_share=True)
_BY_ID = select(datasets).filter_by(id=bindparam("dataset"))
_LOCKED = _BY_ID.with_for_update(key_share=True)
_SAME_KEY = select(uploads.c.digest, uploads.c.receipt).filter_by(
    dataset_id=bindparam("dataset"), idempotency_key=bindparam("key")
)
_ERASED = select(uploads.c.erased).filter_by(id=bindparam("upload")).scalar_subquery()
_ADVANCE = (
    update(datasets)
    .where(datasets.c.id == bindparam("dataset"), datasets.c.name.is_not(None))
    .values(
        sequence=datasets.c.sequence + bindparam("changes"),
        rows=datasets.c.rows + bindparam("added") - func.coalesce(_ERASED, 0),
    )
    .returning(datasets.c.sequence)
)


@dataclass(frozen=True)
class Upload(Generic[Options]):
    """A file on its way into a dataset."""

    dataset: str
    file: IO[bytes]
    options: Options
    max_bytes: int
    idempotency_key: str | None = None
    request_id: str | None = field(default_factory=request_id.get)

    @property
    def key_digest(self) -> str | None:
        return idempotency.digest(self.idempotency_key) if self.idempotency_key else None

    def event(self, **details: Any) -> dict[str, object]:
        """For the audit trail. It may be stored in the course of another request."""
        return audit_trail.event("upload", dataset=self.dataset, **details) | {"request_id": self.request_id}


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
    prepare: Callable[[Connection, int], tuple[dict[str, Any], Callable[[int], Batches]]]
    """From the dataset's id: more columns of the upload's own row, and what gives rows for `table` from its id."""
    log: ResponseFile | None = None
    """Where its rows may repeat or replace stored ones."""


def may_manage() -> bool:
    """Whether the caller may create a dataset, and change the options that it remembers."""
    return "train" in principal.caller.get().scopes


def remembered_options(database: Database, name: str, kind: Kind) -> tuple[dict[str, Any], bool]:
    """And whether the dataset has rows. Before a file is read, refuses an upload that the dataset cannot take."""
    with database.read() as connection:
        row = dataset_service.look_up(connection, name)
    _check(row, name, kind)
    return ({}, False) if row is None else (dict(row["options"]), row["rows"] > 0)


def store(
    database: Database, sent: Sequence[Upload[Options]], read: Callable[[Upload[Options]], Content[R]]
) -> list[R]:
    """Small uploads to one dataset in one transaction, or a large one in many. All are dry runs, or none is."""
    contents, first = [], sent[0]
    for upload in sent:
        upload.file.seek(0)
        contents.append(read(upload))
    if first.options.dry_run:
        with database.read() as connection:
            counts = _recount(contents).counts(connection, dataset_service.look_up(connection, first.dataset))
        return [content.receipt.model_copy(update=own) for content, own in zip(contents, counts, strict=True)]
    if len(sent) == 1 and contents[0].receipt.rows > SMALL_ROWS:
        return [_store_large(database, first, contents[0])]
    with database.write() as connection:
        dataset = open_dataset(connection, first.dataset, contents[0].kind)
        return store_small(connection, dataset, list(zip(sent, contents, strict=True)))


def store_small(connection: Connection, dataset: RowMapping, read: Sequence[tuple[Upload[Any], Content[R]]]) -> list[R]:
    """All in the caller's transaction, which has locked the dataset. Two with one idempotency key cannot share it."""
    dataset_id, receipts, new, rows, batches = dataset["id"], dict[int, R](), {}, [], []
    for place, (upload, content) in enumerate(read):
        digest = content.digest() if upload.idempotency_key else None
        if earlier := _earlier(connection, dataset_id, upload, digest):
            receipts[place] = content.receipt.model_validate(earlier)
            continue
        new[place], (columns, own) = (upload, content), content.prepare(connection, dataset_id)
        rows.append(_pending(dataset_id, digest) | columns)
        batches.append(own)
    if new:
        counts = _recount(content for _, content in new.values()).counts(connection, dataset)
        published = _publish(connection, dataset_id, [*new.values()], counts)
        for place, row, (receipt, seen) in zip(new, rows, published, strict=True):
            receipts[place] = receipt
            row |= seen
        ids = [upload_id for upload_id, _ in sorted(connection.execute(_BEGIN, rows), key=itemgetter(1))]
        stored = [row for own, upload_id in zip(batches, ids, strict=True) for batch in own(upload_id) for row in batch]
        insert_many(connection, read[0][1].table, stored)
    return [receipts[place] for place in range(len(read))]


def _store_large(database: Database, upload: Upload[Any], content: Content[R]) -> R:
    """Writes the rows while the upload is pending, and then publishes it."""
    digest = content.digest() if upload.idempotency_key else None
    with database.write() as connection:
        dataset_id = open_dataset(connection, upload.dataset, content.kind)["id"]
        if earlier := _earlier(connection, dataset_id, upload, digest):
            return content.receipt.model_validate(earlier)
        columns, batches = content.prepare(connection, dataset_id)
        upload_id = connection.execute(_BEGIN, _pending(dataset_id, digest) | columns).scalar_one()
    try:
        for batch in batches(upload_id):
            with database.write() as connection:
                _touch(connection, upload_id)
                insert_many(connection, content.table, batch)
        recount, own = _recount([content]), {"dataset": dataset_id}
        with database.read() as connection:
            recount.counts(connection, connection.execute(_BY_ID, own).mappings().first())
        with database.write() as connection:
            dataset = connection.execute(_LOCKED, own).mappings().first()  # two with one idempotency key take turns
            if earlier := _earlier(connection, dataset_id, upload, digest):
                _give_up(connection, upload_id)
                return content.receipt.model_validate(earlier)
            counts = recount.counts(connection, dataset)
            [(receipt, published)] = _publish(connection, dataset_id, [(upload, content)], counts, upload_id)
            _touch(connection, upload_id, **published)
            return receipt
    except Exception:
        with database.write() as connection:
            _give_up(connection, upload_id)
        raise


def _recount(contents: Iterable[Content[R]]) -> Recount:
    return Recount([content.log for content in contents])


def _pending(dataset_id: int, digest: str | None) -> dict[str, Any]:
    return {"dataset_id": dataset_id, "touched_at": now(), "digest": digest}


def _check(row: RowMapping | None, name: str, kind: Kind) -> None:
    if (row is None or not row["sequence"]) and not may_manage():
        raise ForbiddenError(f"There is no dataset `{name}`, and creating one needs a key with scope `train`.")
    if row is not None and row["kind"] != kind:
        raise ConflictError(f"Dataset `{name}` holds {row['kind']}, not {kind}. Use another name.")


def open_dataset(connection: Connection, name: str, kind: Kind) -> RowMapping:
    """Locks the dataset, and gives its row. A new one stays unseen until something is published in it."""
    if (row := connection.execute(_OPEN, {"dataset": name}).mappings().first()) is None:
        insert_missing(connection, datasets, [{"name": name, "kind": kind, "options": {}}])
        row = connection.execute(_OPEN, {"dataset": name}).mappings().one()
    _check(row, name, kind)
    return row


def _earlier(connection: Connection, dataset_id: int, upload: Upload[Any], digest: str | None) -> Any:
    """The receipt of the upload that had the same idempotency key, if there is one."""
    if digest is None:
        return None
    row = connection.execute(_SAME_KEY, {"dataset": dataset_id, "key": upload.key_digest}).first()
    if row is not None and row.digest is None:
        raise ConflictError(
            "That Idempotency-Key was used for an upload from which someone has since been erased, so nothing was "
            "stored. If this is that upload, it is already here: do not send it again. If not, give it its own key."
        )
    if row is not None and row.digest != digest:
        raise ConflictError("That Idempotency-Key was used for other rows in this dataset. Give each upload its own.")
    return row and row.receipt


def _publish(
    connection: Connection,
    dataset_id: int,
    read: Sequence[tuple[Upload[Any], Content[R]]],
    repeats: Sequence[Counter[str]],
    pending: int | None = None,
) -> list[tuple[R, dict[str, Any]]]:
    """Counts uploads into their dataset. Gives each one's receipt, and the columns of its own row that make it seen."""
    changes = [None if content.options == content.remembered else content.options for _, content in read]
    for (_, content), options in zip(read, changes, strict=True):
        if options is None:
            continue
        if connection.scalar(select(datasets.c.options).filter_by(id=dataset_id)) not in (content.remembered, options):
            raise ConflictError(
                "Another upload changed the dataset's options meanwhile, and nothing was stored. Try again."
            )
        connection.execute(update(datasets).filter_by(id=dataset_id).values(options=options))
    rows = sum(content.receipt.rows for _, content in read) - sum(map(Counter.total, repeats))
    last, published, events = advance(connection, dataset_id, len(read), rows, pending), [], []
    for sequence, (upload, content), options, own in zip(count(last + 1 - len(read)), read, changes, repeats):
        receipt = content.receipt.model_copy(update={"upload": sequence, **own})
        columns = {"sequence": sequence, "time": microseconds(now()), "receipt": receipt.model_dump()}
        published.append((receipt, columns | {"options": options, "idempotency_key": upload.key_digest}))
        events.append(upload.event(upload=sequence, rows=receipt.rows))
    audit_trail.record_all(connection, events)
    return published


def advance(
    connection: Connection, dataset_id: int, changes: int = 1, rows: int = 0, pending: int | None = None
) -> int:
    """Takes the dataset's next sequence numbers, and gives the last. Rows erased from a pending upload do not count."""
    values = {"dataset": dataset_id, "changes": changes, "added": rows, "upload": pending}
    if (sequence := connection.scalar(_ADVANCE, values)) is None:
        raise ConflictError("The dataset was deleted during the upload, and nothing was stored. Send it again.")
    return int(sequence)


def _touch(connection: Connection, upload_id: int, **changes: object) -> None:
    if not connection.execute(_TOUCH, {"upload": upload_id, "touched_at": now(), **changes}).rowcount:
        raise ConflictError("The upload stalled or its dataset was deleted, and nothing was stored. Send it again.")


def _give_up(connection: Connection, upload_id: int) -> None:
    """Leaves a pending upload for `removal.sweep`."""
    pending = update(uploads).where(uploads.c.id == upload_id, uploads.c.sequence.is_(None))
    connection.execute(pending.values(touched_at=None))

"""Uploads. Each is all or nothing, and a large one never holds the database's writer for long."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import IO, Any, ClassVar, Generic, Self, TypeVar

from pydantic import BaseModel, Field

from app.clock import microseconds, now
from app.problems import ConflictError, ForbiddenError
from app.services.auth import audit_trail, idempotency
from app.services.auth.principal import Principal
from app.services.datasets import catalogue
from app.services.fields import KindName
from app.storage import queries
from app.storage.database import Connection, Database, Row

SMALL_ROWS = 5_000  # an upload of no more is one transaction


class Receipt(BaseModel):
    upload: int | None = Field(default=None, description="The upload's number in its dataset. Null for a dry run.")
    rows: int = Field(description="The rows that this upload stored.")
    ignored_columns: list[str] = Field(description="Columns that were dropped before anything was stored.")


class DryRun(BaseModel):
    dry_run: bool = Field(False, description="Answers 200 with how the file would be read, and stores nothing.")


R = TypeVar("R", bound=Receipt)
Options = TypeVar("Options", bound=DryRun)
Batch = list[tuple[Any, ...]]
Repeats = Sequence[Counter[str]]
"""For each upload, how many of its rows add nothing to the dataset's count, by the field of its receipt."""


@dataclass(frozen=True)
class Upload(Generic[Options]):
    """A file on its way into a dataset."""

    principal: Principal
    dataset: str
    file: IO[bytes]
    options: Options
    max_bytes: int
    idempotency_key: str | None = None

    @property
    def key_digests(self) -> list[str]:
        """The first is stored. Uploads from before schema 0003 may have the second."""
        forms = (self.idempotency_key, f'"{self.idempotency_key}"') if self.idempotency_key else ()
        return list(map(idempotency.digest, forms))

    @property
    def may_manage(self) -> bool:
        """Whether it may create the dataset, and change the options that it remembers."""
        return "train" in self.principal.scopes

    def check(self, dataset: Row | None, kind: KindName) -> None:
        self.principal.check_dataset(self.dataset)
        if (dataset is None or not dataset["sequence"]) and not self.may_manage:
            raise ForbiddenError(
                f"There is no dataset `{self.dataset}`, and creating one needs a key with scope `train`."
            )
        if dataset is not None and dataset["kind"] != kind:
            raise ConflictError(f"Dataset `{self.dataset}` holds {dataset['kind']}, not {kind}. Use another name.")

    def event(self, **details: Any) -> dict[str, Any]:
        return audit_trail.event(self.principal, "upload", dataset=self.dataset, **details)


@dataclass
class Content(ABC, Generic[R]):
    """What an upload's file was read as, and how its kind is stored."""

    kind: ClassVar[KindName]
    upload: Upload[Any]
    receipt: R
    remembered: dict[str, Any]
    options: dict[str, Any]
    """What the dataset is to remember in place of what it did when the file was read."""

    @abstractmethod
    def digest(self) -> str:
        """Of what is stored, not of the file: a small file's hash would give away its dropped columns."""

    def prepare(self, connection: Connection, dataset_id: int) -> dict[str, Any]:
        """Called before `batches`. Gives more columns of the upload's own row."""
        return {}

    @abstractmethod
    def batches(self, dataset_id: int, upload_id: int) -> Iterable[Batch]:
        """Rows for `insert`, in runs that make short transactions."""

    @staticmethod
    @abstractmethod
    def insert(connection: Connection, rows: Batch) -> None: ...

    @classmethod
    def recounter(cls, contents: Sequence[Self]) -> Callable[[Connection, Row | None], Repeats]:
        """It takes the dataset's row as it stands. A second call may reuse the work of the first."""
        return lambda *_: [Counter() for _ in contents]


def target(database: Database, sent: Sequence[Upload[Any]], kind: KindName) -> Row | None:
    """Their dataset, if it exists. Before a file is read, this refuses an upload that the dataset cannot take."""
    with database.read() as connection:
        dataset = catalogue.look_up(connection, sent[0].principal, sent[0].dataset)
    for upload in sent:
        upload.check(dataset, kind)
        upload.file.seek(0)
    return dataset


def open_dataset(connection: Connection, sent: Sequence[Upload[Any]], kind: KindName) -> Row:
    """Locks their dataset. A new one stays unseen until something is published in it."""
    dataset = queries.datasets.opened(connection, sent[0].dataset, kind)
    for upload in sent:
        upload.check(dataset, kind)
    return dataset


def store(database: Database, dataset: Row | None, contents: Sequence[Content[R]]) -> list[R]:
    """Small uploads to one dataset in one transaction, or a large one in many. All are dry runs, or none is."""
    first = contents[0]
    if first.upload.options.dry_run:
        with database.read() as connection:
            repeats = first.recounter(contents)(connection, dataset)
        return [content.receipt.model_copy(update=own) for content, own in zip(contents, repeats, strict=True)]
    if len(contents) == 1 and first.receipt.rows > SMALL_ROWS:
        return [_store_large(database, first)]
    with database.write() as connection:
        return store_small(connection, open_dataset(connection, [one.upload for one in contents], first.kind), contents)


def store_small(connection: Connection, dataset: Row, contents: Sequence[Content[R]]) -> list[R]:
    """All in the caller's transaction, which has locked the dataset. Two with one idempotency key cannot share it."""
    digested = [(content, _digest(content)) for content in contents]
    if fresh := [
        (content, digest) for content, digest in digested if not _is_retry(connection, dataset, content, digest)
    ]:
        new = [content for content, _ in fresh]
        published = _publish(connection, dataset, new, new[0].recounter(new)(connection, dataset))
        rows = [_own_row(connection, dataset, *one) | seen for one, seen in zip(fresh, published, strict=True)]
        ids = queries.uploads.add(connection, rows)
        batches = (batch for one, own in zip(new, ids, strict=True) for batch in one.batches(dataset["id"], own))
        new[0].insert(connection, list(chain.from_iterable(batches)))
    return [content.receipt for content in contents]


def _store_large(database: Database, content: Content[R]) -> R:
    """Writes the rows while the upload is pending, and then publishes it."""
    digest, recount = _digest(content), content.recounter([content])
    with database.write() as connection:
        dataset = open_dataset(connection, [content.upload], content.kind)
        if _is_retry(connection, dataset, content, digest):
            return content.receipt
        [upload_id] = queries.uploads.add(connection, [_own_row(connection, dataset, content, digest)])
    try:
        for batch in content.batches(dataset["id"], upload_id):
            with database.write() as connection:
                _touch(connection, upload_id)
                content.insert(connection, batch)
        with database.read() as connection:
            recount(connection, queries.datasets.with_id(connection, dataset["id"]))
        with database.write() as connection:
            dataset = queries.datasets.with_id(connection, dataset["id"], lock=True) or dataset
            if _is_retry(connection, dataset, content, digest):  # of one that was published meanwhile
                queries.uploads.give_up(connection, upload_id)
            else:
                [seen] = _publish(connection, dataset, [content], recount(connection, dataset), upload_id)
                _touch(connection, upload_id, **seen)
    except Exception:
        with database.write() as connection:
            queries.uploads.give_up(connection, upload_id)
        raise
    return content.receipt


def _digest(content: Content[R]) -> str | None:
    return content.digest() if content.upload.idempotency_key else None


def _own_row(connection: Connection, dataset: Row, content: Content[R], digest: str | None) -> dict[str, Any]:
    return {"dataset_id": dataset["id"], "digest": digest, **content.prepare(connection, dataset["id"])}


def _is_retry(connection: Connection, dataset: Row, content: Content[R], digest: str | None) -> bool:
    """Of the upload that had the same idempotency key, whose receipt it is then given."""
    if not digest or not (earlier := queries.uploads.with_key(connection, dataset["id"], content.upload.key_digests)):
        return False
    if earlier["digest"] is None:
        raise ConflictError(
            "That Idempotency-Key was used for an upload from which someone has since been erased, so nothing was "
            "stored. If this is that upload, do not send it again. If not, give it its own key."
        )
    if earlier["digest"] != digest:
        raise ConflictError("That Idempotency-Key was used for other rows in this dataset. Give each upload its own.")
    content.receipt = content.receipt.model_validate(earlier["receipt"])
    return True


def _publish(
    connection: Connection, dataset: Row, contents: Sequence[Content[R]], repeats: Repeats, pending: int | None = None
) -> list[dict[str, Any]]:
    """Counts uploads into their dataset, and completes their receipts. Gives the columns that make each one seen."""
    rows = sum(content.receipt.rows for content in contents) - sum(map(Counter.total, repeats))
    first, options, published = advance(connection, dataset, len(contents), rows, pending), dataset["options"], []
    for sequence, (content, own) in enumerate(zip(contents, repeats, strict=True), first):
        if changes := content.options != content.remembered:
            if options not in (content.remembered, content.options):
                raise ConflictError(
                    "Another upload changed the dataset's options meanwhile, and nothing was stored. Try again."
                )
            queries.datasets.change(connection, dataset["id"], options=(options := content.options))
        content.receipt = content.receipt.model_copy(update={"upload": sequence, **own})
        seen = {"sequence": sequence, "time": microseconds(now()), "receipt": content.receipt.model_dump()}
        published.append(
            seen
            | {"options": options if changes else None, "idempotency_key": next(iter(content.upload.key_digests), None)}
        )
    queries.audit.add(
        connection, [one.upload.event(upload=one.receipt.upload, rows=one.receipt.rows) for one in contents]
    )
    return published


def advance(connection: Connection, dataset: Row, changes: int, rows: int = 0, pending: int | None = None) -> int:
    """Takes the dataset's next sequence numbers, and gives the first."""
    if (last := queries.datasets.advance(connection, dataset["id"], changes, rows, pending)) is None:
        raise ConflictError("The dataset was deleted during the upload, and nothing was stored. Send it again.")
    return last + 1 - changes


def _touch(connection: Connection, upload_id: int, **changes: object) -> None:
    if not queries.uploads.touch(connection, upload_id, **changes):
        raise ConflictError("The upload stalled or its dataset was deleted, and nothing was stored. Send it again.")

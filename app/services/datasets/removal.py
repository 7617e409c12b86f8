"""Deleting datasets and taking uploads back. Rows are hidden at once, and then removed in short transactions."""

from datetime import timedelta

from sqlalchemy import ColumnElement, Connection, delete, exists, select, tuple_, update

from app.clock import now
from app.problems import ConflictError, NotFoundError
from app.services.auth import audit_trail, idempotency
from app.services.datasets.catalogue import find_dataset
from app.services.responses.recount import repeats_owed_to
from app.storage.codecs import packs
from app.storage.database import Database
from app.storage.schema import (
    ACTIVE,
    datasets,
    idempotent_calls,
    jobs,
    learner_parameters,
    pseudo_groups,
    q_matrices,
    response_packs,
    sessions,
    uploads,
    versions,
)

ABANDONED_AFTER = timedelta(minutes=5)
SWEEP_ROWS = 5_000


def delete_dataset(database: Database, name: str) -> None:
    """Removes its rows and their pseudo-groups. Its versions stay, and score what a request brings."""
    with database.write() as connection:
        dataset_id = _idle_dataset(connection, name)
        connection.execute(update(datasets).where(datasets.c.id == dataset_id).values(name=None))
        connection.execute(
            update(uploads).where(uploads.c.dataset_id == dataset_id).values(sequence=None, touched_at=None)
        )
        _forget_learners(connection, versions.c.dataset_id == dataset_id, dataset_id=None)
        connection.execute(delete(pseudo_groups).where(pseudo_groups.c.dataset_id == dataset_id))
        audit_trail.record(connection, "delete", dataset=name)
    sweep(database)
    database.scrub()


def take_back(database: Database, name: str, number: int) -> None:
    """Removes one upload. Versions that were trained with it still serve, but their pseudo-groups go."""
    with database.write() as connection:
        dataset_id = _idle_dataset(connection, name)
        own, repeats = {"dataset_id": dataset_id, "sequence": number}, repeats_owed_to(connection, dataset_id, number)
        hidden = update(uploads).filter_by(**own).values(sequence=None, touched_at=None, idempotency_key=None)
        rows = connection.scalar(hidden.returning(uploads.c.receipt["rows"].as_integer() - uploads.c.erased))
        if not connection.execute(delete(q_matrices).filter_by(**own)).rowcount and rows is None:
            raise NotFoundError(f"Dataset `{name}` has no upload {number}. GET /datasets/{{name}}/uploads lists them.")
        audit_trail.record(connection, "take-back", dataset=name, upload=number)
        if rows is None:  # a Q-matrix, of which versions have their own copy
            return
        dataset = update(datasets).filter_by(id=dataset_id)
        connection.execute(dataset.values(rows=datasets.c.rows - rows + repeats, removals=datasets.c.removals + 1))
        left = select(uploads.c.options).where(uploads.c.dataset_id == dataset_id, uploads.c.sequence.is_not(None))
        options = connection.scalar(
            left.where(uploads.c.options.is_not(None)).order_by(uploads.c.sequence.desc()).limit(1)
        )
        # Records keep their layout for as long as any are left, even where it came with this upload.
        connection.execute(
            dataset.where((datasets.c.kind == "responses") | (datasets.c.rows == 0)).values(options=options or {})
        )
        packs.forget_unused_exercises(connection, dataset_id)
        saw_it = (versions.c.dataset_id == dataset_id) & (versions.c.lineage["dataset_sequence"].as_integer() >= number)
        _forget_learners(connection, saw_it, data_intact=False)
        bases = select(versions.c.model_id, versions.c.version).where(saw_it)
        connection.execute(
            delete(pseudo_groups).where(tuple_(pseudo_groups.c.model_id, pseudo_groups.c.base_version).in_(bases))
        )
    sweep(database)
    database.scrub()


def _forget_learners(connection: Connection, which: ColumnElement[bool], **changes: object) -> None:
    """Changes some versions, and removes their learner parameters."""
    connection.execute(
        delete(learner_parameters).where(learner_parameters.c.version_id.in_(select(versions.c.id).where(which)))
    )
    connection.execute(update(versions).where(which).values(**changes))


def _idle_dataset(connection: Connection, name: str) -> int:
    dataset_id: int = find_dataset(connection, name, lock=True)["id"]
    if job := connection.scalar(select(jobs.c.id).where(jobs.c.dataset_id == dataset_id, ACTIVE).limit(1)):
        raise ConflictError(f"Job {job} is using dataset `{name}`. Cancel it, or wait until it ends.")
    return dataset_id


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
        connection.execute(delete(uploads).where(given_up, ~exists().where(response_packs.c.upload_id == uploads.c.id)))
        connection.execute(delete(datasets).where(unwanted & unused))


def sweep_expired(database: Database) -> None:
    """An abandoned session says that it has expired for a day, and is then removed. So are old idempotency keys."""
    for column, kept_for in (
        (sessions.c.expires_at, timedelta(days=1)),
        (idempotent_calls.c.created_at, idempotency.KEPT_FOR),
    ):
        old = column < now() - kept_for
        with database.read() as connection:
            if not connection.scalar(select(exists().where(old))):
                continue
        with database.write() as connection:
            connection.execute(delete(column.table).where(old))

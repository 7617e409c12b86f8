"""Erasing a learner or a record, from every place that holds them."""

from collections import Counter
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Connection, delete, func, select, update

from app.clock import now
from app.services.auth import audit_trail
from app.services.datasets.catalogue import find_dataset
from app.services.lists import BoundedList
from app.services.privacy.subjects import beside, of_model, with_ids
from app.services.registry import models as registry
from app.services.responses.recount import repeats_of
from app.services.serving.requests import MAX_BATCH, Id, Request
from app.services.training import pseudo_groups
from app.storage import learner_rows, schema
from app.storage.database import Database, batches
from app.storage.queries import records
from app.storage.schema import ACTIVE, datasets, jobs, models, response_packs, sessions, uploads, versions


class ErasureRequest(Request):
    ids: BoundedList[Id] = Field(min_length=1, max_length=MAX_BATCH, description="Of learners, or of records.")


class Erased(BaseModel):
    erased: int = Field(description="How many of the ids had rows. Erasing again is harmless.")
    rows: int
    sessions: int


def erase(database: Database, name: str, ids: Sequence[str]) -> Erased:
    """Versions hold no one, so they stay. A job that sees any of the rows starts its current step again."""
    with database.write() as connection:
        dataset = with_ids(find_dataset(connection, name, lock=True))
        dataset_id, repeats = dataset["id"], repeats_of(connection, dataset["id"], sorted(set(ids)))
        found, by_upload = (_erase_records if dataset["kind"] == "records" else _erase_responses)(
            connection, dataset_id, ids
        )
        published = _count_out(connection, by_upload)
        rows = published.total() - repeats
        if found:
            changes = {"rows": datasets.c.rows - rows, "removals": datasets.c.removals + 1}
            connection.execute(update(datasets).filter_by(id=dataset_id).values(changes))
        if published:  # before what jobs make is erased, so that none can then store what it read earlier
            saw_them = (jobs.c.dataset_id == dataset_id) & (jobs.c.dataset_sequence >= min(published))
            connection.execute(update(jobs).where(saw_them, ACTIVE).values(status="queued", due_at=now()))
        pseudo_groups.erase_rows(connection, dataset_id, set(ids))
        related = (versions.c.dataset_id == dataset_id) | (beside(dataset) & registry.reachable_versions())
        ended = _erase_sessions(connection, related, ids)
        learner_rows.erase(connection, dataset_id, ids)
        audit_trail.record(
            connection, "erase", dataset=name, asked=len(ids), erased=len(found), rows=rows, sessions=ended
        )
    database.scrub()
    return Erased(erased=len(found), rows=rows, sessions=ended)


def erase_from_model(database: Database, name: str, ids: Sequence[str]) -> Erased:
    """For a model whose versions have no dataset, where a learner is only in sessions."""
    with database.write() as connection:
        ended = _erase_sessions(connection, of_model(connection, name), ids)
        audit_trail.record(connection, "erase", model=name, asked=len(ids), sessions=ended)
    database.scrub()
    return Erased(erased=0, rows=0, sessions=ended)


def _count_out(connection: Connection, by_upload: Counter[int]) -> Counter[int]:
    """Notes the erased rows of each upload. Gives the counts of those that are published, by sequence number."""
    published = Counter[int]()
    for upload_id, count in by_upload.items():
        # A small upload's digest would say who it was about. Its key stays, so that a retry restores no one.
        changed = update(uploads).filter_by(id=upload_id).values(digest=None, erased=uploads.c.erased + count)
        if sequence := connection.scalar(changed.returning(uploads.c.sequence)):
            published[sequence] = count
    return published


def _erase_sessions(connection: Connection, which: ColumnElement[bool], ids: Sequence[str]) -> int:
    theirs = delete(sessions).where(sessions.c.version_id.in_(select(versions.c.id).join(models).where(which)))
    return sum(connection.execute(theirs.where(sessions.c.learner_id.in_(some))).rowcount for some in batches(ids))


def _erase_responses(connection: Connection, dataset_id: int, ids: Sequence[str]) -> tuple[set[str], Counter[int]]:
    found, by_upload, pack = set[str](), Counter[int](), response_packs.c
    for some in batches(ids):
        theirs = delete(response_packs).where(pack.dataset_id == dataset_id, pack.learner_id.in_(some))
        for name, upload_id, count in connection.execute(
            theirs.returning(pack.learner_id, pack.upload_id, func.length(pack.correct))
        ):
            found.add(name)
            by_upload[upload_id] += count
    return found, by_upload


def _erase_records(connection: Connection, dataset_id: int, ids: Sequence[str]) -> tuple[set[str], Counter[int]]:
    found, by_upload, wanted = set[str](), Counter[int](), pa.array(ids, pa.string())
    for key, _, run in records.runs(connection, dataset_id):
        if "id" in run.column_names and len(gone := run["id"].filter(theirs := pc.is_in(run["id"], wanted))):
            found.update(gone.to_pylist())
            by_upload[key["owner_id"]] += len(gone)
            kept = records.to_bytes(run.filter(pc.invert(theirs)))
            connection.execute(update(schema.record_chunks).filter_by(**key).values(data=kept))
    return found, by_upload

"""All that is held about a learner or a record: giving it, and erasing it."""

from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Connection, RowMapping, delete, func, or_, select, update

from app.problems import ConflictError, InvalidRequestError
from app.services import audit_trail, pseudo_groups
from app.services.cognitive.session_shapes import Transcript
from app.services.cognitive.transcripts import transcripts
from app.services.datasets import find_dataset
from app.services.registry import find_model
from app.services.serving_requests import MAX_BATCH, Id, Request
from app.services.tabular.records import FEATURE
from app.storage import learner_rows, packs, record_chunks, schema
from app.storage.database import Database, batches
from app.storage.schema import ACTIVE, datasets, jobs, now, response_packs, sessions, uploaded_packs, uploads, versions
from app.tables.times import EPOCH


class ErasureRequest(Request):
    ids: list[Id] = Field(min_length=1, max_length=MAX_BATCH, description="Of learners, or of records.")


class Erased(BaseModel):
    erased: int = Field(description="How many of the ids had rows. Erasing again is harmless.")
    rows: int
    sessions: int


class SubjectRequest(Request):
    id: Id = Field(description="Of a learner, or of a record.")


class Subject(BaseModel):
    """Every list is empty for an id that is not held."""

    id: str
    rows: list[dict[str, Any]] = Field(description="Responses or records, each with the upload that brought it.")
    pseudo_groups: list[dict[str, Any]]
    sessions: list[Transcript]
    learner_parameters: list[dict[str, Any]] = Field(description="Of `fairwisa-published` versions.")


def erase(database: Database, name: str, ids: Sequence[str]) -> Erased:
    """Versions hold no one, so they stay. A job that is using the dataset starts its current step again."""
    with database.write() as connection:
        dataset = _with_ids(find_dataset(connection, name, lock=True))
        # First, so that a job cannot store what it read before this.
        active = update(jobs).where(jobs.c.dataset_id == dataset["id"], ACTIVE)
        connection.execute(active.values(status="queued", due_at=now()))
        found, by_upload = (_erase_records if dataset["kind"] == "records" else _erase_responses)(
            connection, dataset["id"], ids
        )
        rows = 0
        for upload_id, count in by_upload.items():
            # A small upload's digest would say who it was about. Its key stays, so that a retry restores no one.
            changed = update(uploads).filter_by(id=upload_id).values(digest=None)
            published = connection.scalar(changed.values(erased=uploads.c.erased + count).returning(uploads.c.sequence))
            rows += count if published else 0
        connection.execute(update(datasets).filter_by(id=dataset["id"]).values(rows=datasets.c.rows - rows))
        pseudo_groups.erase_rows(connection, dataset["id"], set(ids))
        ended = _erase_sessions(connection, _of_dataset(dataset), ids)
        learner_rows.erase(connection, dataset["id"], ids)
        audit_trail.record(
            connection, "erase", dataset=name, asked=len(ids), erased=len(found), rows=rows, sessions=ended
        )
    database.scrub()
    return Erased(erased=len(found), rows=rows, sessions=ended)


def export_subject(database: Database, name: str, subject: str) -> Subject:
    with database.read() as connection:
        dataset = _with_ids(find_dataset(connection, name))
        found = Subject(
            id=subject,
            rows=(_records_of if dataset["kind"] == "records" else _responses_of)(connection, dataset["id"], subject),
            pseudo_groups=pseudo_groups.groups_of(connection, dataset["id"], subject),
            sessions=transcripts(connection, _of_dataset(dataset), sessions.c.learner_id == subject),
            learner_parameters=learner_rows.of_learner(connection, dataset["id"], subject),
        )
    with database.write() as connection:
        audit_trail.record(connection, "export", dataset=name, what="subject")
    return found


def erase_from_model(database: Database, name: str, ids: Sequence[str]) -> Erased:
    """For a model whose versions have no dataset, where a learner is only in sessions."""
    with database.write() as connection:
        ended = _erase_sessions(connection, _of_model(connection, name), ids)
        audit_trail.record(connection, "erase", model=name, asked=len(ids), sessions=ended)
    database.scrub()
    return Erased(erased=0, rows=0, sessions=ended)


def export_from_model(database: Database, name: str, subject: str) -> Subject:
    with database.write() as connection:
        found = transcripts(connection, _of_model(connection, name), sessions.c.learner_id == subject)
        audit_trail.record(connection, "export", model=name, what="subject")
    return Subject(id=subject, rows=[], pseudo_groups=[], sessions=found, learner_parameters=[])


def _of_dataset(dataset: RowMapping) -> ColumnElement[bool]:
    """Its versions, and the versions with no dataset of their models, such as a bank that they began from."""
    trained = versions.alias()
    theirs = select(trained.c.model_id).where(trained.c.lineage["dataset"].as_string() == dataset["name"])
    return or_(
        versions.c.dataset_id == dataset["id"], versions.c.dataset_id.is_(None) & versions.c.model_id.in_(theirs)
    )


def _of_model(connection: Connection, name: str) -> ColumnElement[bool]:
    own: ColumnElement[bool] = versions.c.model_id == find_model(connection, name)["id"]
    if dataset := connection.scalar(select(datasets.c.name).join_from(versions, datasets).where(own).limit(1)):
        raise ConflictError(
            f"Model `{name}` reads dataset `{dataset}`, which holds more. Make this call on the dataset."
        )
    return own


def _erase_sessions(connection: Connection, which: ColumnElement[bool], ids: Sequence[str]) -> int:
    theirs = delete(sessions).where(sessions.c.version_id.in_(select(versions.c.id).where(which)))
    return sum(connection.execute(theirs.where(sessions.c.learner_id.in_(some))).rowcount for some in batches(ids))


def _with_ids(dataset: RowMapping) -> RowMapping:
    if dataset["kind"] == "records" and dataset["rows"] and not dataset["options"]["id"]:
        raise InvalidRequestError(
            f"The records of `{dataset['name']}` were uploaded with no `id`, so none can be named. Take their upload "
            "back, and send it again without them."
        )
    return dataset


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
    for key, _, run in record_chunks.runs(connection, dataset_id):
        if "id" in run.column_names and len(gone := run["id"].filter(theirs := pc.is_in(run["id"], wanted))):
            found.update(gone.to_pylist())
            by_upload[key["owner_id"]] += len(gone)
            kept = record_chunks.to_bytes(run.filter(pc.invert(theirs)))
            connection.execute(update(schema.record_chunks).filter_by(**key).values(data=kept))
    return found, by_upload


def _responses_of(connection: Connection, dataset_id: int, learner_id: str) -> list[dict[str, Any]]:
    query = (
        select(response_packs, uploads.c.sequence, uploads.c.time)
        .select_from(uploaded_packs)
        .order_by(uploads.c.sequence)
    )
    own = (response_packs.c.dataset_id == dataset_id) & (response_packs.c.learner_id == learner_id)
    rows = []
    for pack in connection.execute(query.where(own, uploads.c.sequence.is_not(None))).all():
        codes = np.frombuffer(pack.exercises, "<i4").tolist()
        names = packs.exercise_names(connection, codes)
        scores = np.frombuffer(pack.scores, "<f8").tolist() if pack.scores else pack.correct
        times = np.frombuffer(pack.times, "<i8").tolist() if pack.times else [pack.time] * len(codes)
        for code, correct, score, time in zip(codes, pack.correct, scores, times, strict=True):
            answer = {"exercise_id": names[code], "correct": bool(correct), "score": score}
            rows.append({"upload": pack.sequence, **answer, "timestamp": EPOCH + timedelta(microseconds=time)})
    return rows


def _records_of(connection: Connection, dataset_id: int, record_id: str) -> list[dict[str, Any]]:
    return [
        {
            "upload": sequence,
            "positive": row["label"],
            "features": {name.removeprefix(FEATURE): value for name, value in row.items() if name.startswith(FEATURE)},
        }
        for _, sequence, run in record_chunks.runs(connection, dataset_id)
        if sequence
        for row in run.filter(pc.equal(run["id"], record_id)).to_pylist()
    ]

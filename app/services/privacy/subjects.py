"""All that is held about a learner or a record."""

from datetime import timedelta
from typing import Any

import numpy as np
import pyarrow.compute as pc
from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Connection, RowMapping, or_, select

from app.clock import EPOCH
from app.problems import ConflictError, InvalidRequestError
from app.services.auth import audit_trail
from app.services.datasets.catalogue import find_dataset
from app.services.records.forms import FEATURE
from app.services.registry import models as registry
from app.services.registry.loaded import LoadedVersions
from app.services.serving.requests import Id, Request
from app.services.sessions.shapes import Transcript
from app.services.sessions.transcripts import transcripts
from app.services.training import pseudo_groups
from app.storage import learner_rows
from app.storage.codecs import packs
from app.storage.database import Database
from app.storage.queries import records
from app.storage.schema import datasets, models, sessions, versions

Rows = list[dict[str, Any]]


class SubjectRequest(Request):
    id: Id = Field(description="Of a learner, or of a record.")


class Subject(BaseModel):
    """Every list is empty for an id that is not held."""

    id: str
    rows: Rows = Field([], description="Responses or records, each with the upload that brought it.")
    superseded_rows: Rows = Field([], description="Duplicates, and scores that were replaced. They count for nothing.")
    pseudo_groups: Rows = []
    sessions: list[Transcript]
    learner_parameters: Rows = Field([], description="Of `fairwisa-published` versions.")
    limited: bool = Field(
        False, description="Whether models that this key cannot reach, and leaves out, may hold more."
    )


def export_subject(database: Database, loaded_versions: LoadedVersions, name: str, subject: str) -> Subject:
    with database.read() as connection:
        dataset, reachable = with_ids(find_dataset(connection, name)), registry.reachable_versions()
        related, dataset_id = or_(versions.c.dataset_id == dataset["id"], beside(dataset)), dataset["id"]
        closed = select(versions.c.id).join(models).where(related, ~reachable).limit(1)
        found: dict[str, Any] = {
            "pseudo_groups": pseudo_groups.groups_of(connection, dataset_id, subject),
            "learner_parameters": learner_rows.of_learner(connection, dataset_id, subject, reachable),
            "limited": connection.scalar(closed) is not None,
        }
        if dataset["kind"] == "records":
            found["rows"] = _records_of(connection, dataset_id, subject)
        else:
            found["rows"], found["superseded_rows"] = _responses_of(connection, dataset_id, subject)
    found["sessions"] = transcripts(database, loaded_versions, related, reachable, sessions.c.learner_id == subject)
    with database.write() as connection:
        audit_trail.record(connection, "export", dataset=name, what="subject")
    return Subject(id=subject, **found)


def export_from_model(database: Database, loaded_versions: LoadedVersions, name: str, subject: str) -> Subject:
    """For a model whose versions have no dataset, where a learner is only in sessions."""
    with database.write() as connection:
        own = of_model(connection, name)
        audit_trail.record(connection, "export", model=name, what="subject")
    return Subject(id=subject, sessions=transcripts(database, loaded_versions, own, sessions.c.learner_id == subject))


def beside(dataset: RowMapping) -> ColumnElement[bool]:
    """The versions with no dataset of the models that were trained on one, such as a bank that they began from."""
    trained = versions.alias()
    theirs = select(trained.c.model_id).where(trained.c.lineage["dataset"].as_string() == dataset["name"])
    return versions.c.dataset_id.is_(None) & versions.c.model_id.in_(theirs)


def of_model(connection: Connection, name: str) -> ColumnElement[bool]:
    """Its versions, if none has a dataset."""
    own: ColumnElement[bool] = versions.c.model_id == registry.find_model(connection, name)["id"]
    if dataset := connection.scalar(select(datasets.c.name).join_from(versions, datasets).where(own).limit(1)):
        raise ConflictError(
            f"Model `{name}` reads dataset `{dataset}`, which holds more. Make this call on the dataset."
        )
    return own


def with_ids(dataset: RowMapping) -> RowMapping:
    if dataset["kind"] == "records" and dataset["rows"] and not dataset["options"]["id"]:
        raise InvalidRequestError(
            f"The records of `{dataset['name']}` were uploaded with no `id`, so none can be named. Take their upload "
            "back, and send it again without them."
        )
    return dataset


def _responses_of(connection: Connection, dataset_id: int, learner_id: str) -> tuple[Rows, Rows]:
    """The answers as they stand, and the other rows."""
    stored = packs.Unpacked(packs.of_learners(connection, dataset_id, [learner_id]))
    sent, names = stored.sent, packs.exercise_names(connection, np.unique(stored.sent.exercise).tolist())
    columns = (stored.upload, sent.exercise, sent.correct, stored.score, stored.time)
    rows = [
        {
            "upload": upload,
            "exercise_id": names[code],
            "correct": correct,
            "score": score,
            "timestamp": EPOCH + timedelta(microseconds=time),
        }
        for upload, code, correct, score, time in zip(*(column.tolist() for column in columns), strict=True)
    ]
    every = np.arange(len(rows))
    standing = every[stored.corrections.standing]
    return [rows[at] for at in standing], [rows[at] for at in np.setdiff1d(every, standing)]


def _records_of(connection: Connection, dataset_id: int, record_id: str) -> Rows:
    return [
        {
            "upload": sequence,
            "positive": row["label"],
            "features": {name.removeprefix(FEATURE): value for name, value in row.items() if name.startswith(FEATURE)},
        }
        for _, sequence, run in records.runs(connection, dataset_id)
        if sequence
        for row in run.filter(pc.equal(run["id"], record_id)).to_pylist()
    ]

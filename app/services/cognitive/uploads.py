"""Uploads of response logs and Q-matrices."""

import hashlib
import io
import json
from dataclasses import replace
from typing import Any

from pydantic import Field
from sqlalchemy import Connection, insert

from app.problems import ConflictError
from app.services import audit_trail, datasets
from app.services.datasets import QMatrixSize
from app.services.loaded import Loaded
from app.services.uploads import (
    Batches,
    Content,
    Receipt,
    Upload,
    advance,
    open_dataset,
    remembered_options,
    store,
    store_small,
)
from app.storage import blobs, packs
from app.storage.database import Database
from app.storage.schema import q_matrices, q_matrix_chunks, response_packs
from app.tables.q_matrix import Pairs, QMatrixFile, QMatrixOptions
from app.tables.responses import ResponseFile, ResponseOptions


class ResponsesReceipt(Receipt):
    learners: int
    exercises: int
    share_right: float
    unanswered: int = Field(description="Rows with an empty or NA score. They are not stored, and are not wrong.")
    repeated_attempts: int = Field(description="Stored rows that repeat a learner and exercise of this upload.")
    merged: int = Field(description="Rows that repeat an answer for another of its concepts. It is stored once.")
    concepts: int = Field(description="In a column of concepts. Exercises that the Q-matrix lacks are added to it.")
    columns: dict[str, str] = Field(description="Which column was read as what.")


class QMatrixReceipt(QMatrixSize, Receipt):
    pass


def add_responses(database: Database, upload: Upload, options: ResponseOptions) -> ResponsesReceipt:
    remembered, appending = remembered_options(database, upload, "responses")
    log = ResponseFile.read(
        upload.file,
        options,
        ResponseOptions.model_validate(remembered),
        max_bytes=upload.max_bytes,
        appending=appending,
    )
    kept = log.options.model_dump(exclude_none=True) if upload.may_manage else remembered
    return store(database, upload, _content(log if upload.may_manage else replace(log, q_pairs=[]), remembered, kept))


def log_response(connection: Connection, loaded: Loaded, learner_id: str, exercise_id: str, correct: bool) -> None:
    """One answer of an adaptive test, as an upload to its version's dataset."""
    dataset = datasets.look_up(connection, loaded.dataset or "", lock=True)
    if dataset is None or dataset["id"] != loaded.dataset_id:
        raise ConflictError("The dataset that this session logs to has been deleted. Start a new session.")
    content = _content(ResponseFile.of_one(learner_id, exercise_id, correct), {}, {})
    store_small(connection, dataset["id"], Upload(dataset["name"], io.BytesIO(), 0), content)


def _content(log: ResponseFile, remembered: dict[str, Any], options: dict[str, Any]) -> Content[ResponsesReceipt]:
    receipt = ResponsesReceipt(
        rows=len(log.learner),
        learners=len(log.learner_ids),
        exercises=len(log.exercise_ids),
        ignored_columns=log.ignored_columns,
        share_right=round(float(log.correct.mean()), 4),
        unanswered=log.unanswered,
        repeated_attempts=log.repeated_attempts(),
        merged=log.merged,
        concepts=len({concept for _, concept in log.q_pairs}),
        columns={role: column.name for role, column in log.used.items()},
    )

    def digest() -> str:
        # Of what is stored, not of the file: a small file's hash would give away its dropped columns.
        found = hashlib.sha256(json.dumps([log.learner_ids, log.exercise_ids]).encode())
        for array in (log.learner, log.exercise, log.correct, log.score, log.time):
            found.update(b"" if array is None else array.data)
        return found.hexdigest()

    def rows(connection: Connection, dataset_id: int, upload_id: int) -> Batches:
        codes = packs.exercise_codes(connection, dataset_id, upload_id, log.exercise_ids)[log.exercise]
        time = log.times_or_now()
        return packs.pack(dataset_id, upload_id, log.learner_ids, log.learner, (codes, log.correct, log.score, time))

    def add_concepts(connection: Connection, dataset_id: int, sequence: int) -> None:
        known = datasets.q_pairs(connection, dataset_id, sequence) if log.q_pairs else []
        tagged = {exercise for exercise, _ in known}
        if new := [pair for pair in log.q_pairs if pair[0] not in tagged]:
            _store_q_matrix(connection, dataset_id, sequence, sorted(known + new))

    return Content("responses", receipt, remembered, options, digest, response_packs, rows, add_concepts)


def set_q_matrix(database: Database, upload: Upload, options: QMatrixOptions) -> QMatrixReceipt:
    """Replaces the Q-matrix for later jobs. Earlier ones keep the one that they saw."""
    remembered_options(database, upload, "responses")
    found = QMatrixFile.read(upload.file, options, max_bytes=upload.max_bytes)
    receipt = QMatrixReceipt(rows=len(found.pairs), ignored_columns=found.ignored_columns, **_size(found.pairs))
    if not upload.dry_run:
        with database.write() as connection:
            dataset_id = open_dataset(connection, upload, "responses")
            receipt.upload = advance(connection, dataset_id)
            _store_q_matrix(connection, dataset_id, receipt.upload, found.pairs)
            audit_trail.record(connection, "upload", dataset=upload.dataset, upload=receipt.upload, q_matrix=True)
    return receipt


def _store_q_matrix(connection: Connection, dataset_id: int, sequence: int, pairs: Pairs) -> None:
    row = insert(q_matrices).values(dataset_id=dataset_id, sequence=sequence, **_size(pairs))
    matrix_id = connection.execute(row.returning(q_matrices.c.id)).scalar_one()
    blobs.put(connection, q_matrix_chunks, matrix_id, json.dumps(pairs).encode())


def _size(pairs: Pairs) -> dict[str, int]:
    return {"exercises": len({exercise for exercise, _ in pairs}), "concepts": len({concept for _, concept in pairs})}

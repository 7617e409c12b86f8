"""Uploads of response logs and Q-matrices."""

import hashlib
import io
import json
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from pydantic import Field
from sqlalchemy import Connection, insert

from app.problems import ConflictError
from app.services.auth import audit_trail
from app.services.datasets import catalogue
from app.services.datasets.catalogue import QMatrixSize
from app.services.datasets.uploads import (
    Batches,
    Content,
    Receipt,
    Trial,
    Upload,
    advance,
    may_manage,
    open_dataset,
    remembered_options,
    store,
    store_small,
)
from app.services.responses.recount import packed
from app.storage.codecs import packs
from app.storage.database import Database
from app.storage.queries import blobs
from app.storage.schema import q_matrices, q_matrix_chunks, response_packs
from app.tables.readers.logs.options import ResponseOptions
from app.tables.readers.logs.responses import ResponseFile
from app.tables.readers.q_matrix import QMatrixFile, QMatrixOptions


class ResponsesReceipt(Receipt):
    learners: int
    exercises: int
    share_right: float
    unanswered: int = Field(description="Rows with an empty or NA score. They are not stored, and are not wrong.")
    repeated_attempts: int = Field(description="Stored rows that repeat a learner and exercise of this upload.")
    replaced: int = Field(0, description="Of `rows`, those that gave an answer of an earlier upload another score.")
    duplicates: int = Field(0, description="Of `rows`, those that an earlier upload had, and that change nothing.")
    merged: int = Field(description="Rows that repeat an answer for another of its concepts. It is stored once.")
    concepts: int = Field(description="In a column of concepts. Exercises that the Q-matrix lacks are added to it.")
    columns: dict[str, str] = Field(description="Which column was read as what.")


class QMatrixReceipt(QMatrixSize, Receipt):
    pass


class ResponseQuery(ResponseOptions, Trial):
    pass


class QMatrixQuery(QMatrixOptions, Trial):
    pass


def add_responses(database: Database, sent: Sequence[Upload[ResponseQuery]]) -> list[ResponsesReceipt]:
    """All to one dataset."""
    remembered, appending = remembered_options(database, sent[0].dataset, "responses")
    earlier = ResponseOptions.model_validate(remembered)

    def read(upload: Upload[ResponseQuery]) -> Content[ResponsesReceipt]:
        log = ResponseFile.read(upload.file, upload.options, earlier, max_bytes=upload.max_bytes, appending=appending)
        return _content(log, remembered, log.options.model_dump(exclude_none=True) if may_manage() else remembered)

    return store(database, sent, read)


def log_response(
    connection: Connection, name: str, dataset_id: int | None, learner_id: str, exercise_id: str, correct: bool
) -> None:
    """One answer of an adaptive test, as an upload to its version's dataset."""
    dataset = catalogue.look_up(connection, name, lock=True)
    if dataset is None or dataset["id"] != dataset_id:
        raise ConflictError("The dataset that this session logs to has been deleted. Start a new session.")
    content = _content(ResponseFile.of_one(learner_id, exercise_id, correct), {}, {})
    store_small(connection, dataset, [(Upload(name, io.BytesIO(), Trial(), 0), content)])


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

    def prepare(connection: Connection, dataset_id: int) -> tuple[dict[str, Any], Callable[[int], Batches]]:
        codes = packs.exercise_codes(connection, dataset_id, log.exercise_ids)
        return {"exercises": codes.tobytes(), "concepts": log.q_pairs or None}, partial(packed, log, codes, dataset_id)

    return Content("responses", receipt, remembered, options, digest, response_packs, prepare, log)


def set_q_matrix(database: Database, sent: Sequence[Upload[QMatrixQuery]]) -> list[QMatrixReceipt]:
    """Replaces the Q-matrix for later jobs. Earlier ones keep the one that they saw."""
    (upload,) = sent
    remembered_options(database, upload.dataset, "responses")
    found = QMatrixFile.read(upload.file, upload.options, max_bytes=upload.max_bytes)
    size = QMatrixSize.of(found.pairs).model_dump()
    receipt = QMatrixReceipt(rows=len(found.pairs), ignored_columns=found.ignored_columns, **size)
    if not upload.options.dry_run:
        with database.write() as connection:
            dataset_id = open_dataset(connection, upload.dataset, "responses")["id"]
            receipt.upload = advance(connection, dataset_id)
            row = insert(q_matrices).values(dataset_id=dataset_id, sequence=receipt.upload, **size)
            matrix_id = connection.execute(row.returning(q_matrices.c.id)).scalar_one()
            blobs.put(connection, q_matrix_chunks, matrix_id, json.dumps(found.pairs).encode())
            audit_trail.record_all(connection, [upload.event(upload=receipt.upload, q_matrix=True)])
    return [receipt]

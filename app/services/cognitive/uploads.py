"""Uploads of response logs and Q-matrices."""

import hashlib
import json

from pydantic import Field
from sqlalchemy import Connection, insert

from app.services.datasets import QMatrixSize
from app.services.uploads import Batches, Content, Receipt, Upload, advance, open_dataset, remembered_options, store
from app.storage import blobs, packs
from app.storage.database import Database
from app.storage.schema import q_matrices, q_matrix_chunks, response_packs
from app.tables.q_matrix import QMatrixFile, QMatrixOptions
from app.tables.responses import ResponseFile, ResponseOptions


class ResponsesReceipt(Receipt):
    learners: int
    exercises: int
    unanswered: int = Field(description="Rows with an empty or NA score. They are not stored, and are not wrong.")
    repeated_attempts: int = Field(description="Stored rows that repeat a learner and exercise of this upload.")


class QMatrixReceipt(QMatrixSize, Receipt):
    pass


def add_responses(database: Database, upload: Upload, options: ResponseOptions) -> ResponsesReceipt:
    remembered = remembered_options(database, upload, "responses")
    log = ResponseFile.read(
        upload.file, options, ResponseOptions.model_validate(remembered), max_bytes=upload.max_bytes
    )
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
        time = log.times_or_now()
        return packs.pack(dataset_id, upload_id, log.learner_ids, log.learner, (codes, log.correct, log.score, time))

    kept = log.options.model_dump(exclude_none=True) if upload.may_manage else remembered
    return store(database, upload, Content("responses", receipt, remembered, kept, digest, response_packs, rows))


def set_q_matrix(database: Database, upload: Upload, options: QMatrixOptions) -> QMatrixReceipt:
    """Replaces the Q-matrix for later jobs. Earlier ones keep the one that they saw."""
    found = QMatrixFile.read(upload.file, options, max_bytes=upload.max_bytes)
    size = {"exercises": len({e for e, _ in found.pairs}), "concepts": len({c for _, c in found.pairs})}
    with database.write() as connection:
        dataset_id = open_dataset(connection, upload, "responses")
        row = {"dataset_id": dataset_id, "sequence": advance(connection, dataset_id), **size}
        matrix_id = connection.execute(insert(q_matrices).values(row).returning(q_matrices.c.id)).scalar_one()
        blobs.put(connection, q_matrix_chunks, matrix_id, json.dumps(found.pairs).encode())
    return QMatrixReceipt(rows=len(found.pairs), ignored_columns=found.ignored_columns, **size)

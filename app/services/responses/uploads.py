"""Uploads of response logs and Q-matrices."""

import hashlib
import io
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from pydantic import Field

from app.problems import ConflictError
from app.services.auth.principal import Principal
from app.services.datasets import catalogue, uploads
from app.services.datasets.uploads import Batch, Content, DryRun, Receipt, Upload
from app.services.responses.recount import Recount, packed
from app.storage import queries
from app.storage.database import Connection, Database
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


class QMatrixReceipt(catalogue.QMatrixSize, Receipt):
    pass


class ResponseQuery(ResponseOptions, DryRun):
    pass


class QMatrixQuery(QMatrixOptions, DryRun):
    pass


@dataclass
class ResponseContent(Content[ResponsesReceipt]):
    kind = "responses"
    insert = staticmethod(queries.responses.add)
    log: ResponseFile

    def digest(self) -> str:
        log = self.log
        found = hashlib.sha256(json.dumps([log.learner_ids, log.exercise_ids, *log.q_pairs]).encode())
        for array in (log.learner, log.exercise, log.correct, log.score, log.time):
            found.update(b"" if array is None else array.data)
        return found.hexdigest()

    def prepare(self, connection: Connection, dataset_id: int) -> dict[str, Any]:
        self._codes = queries.responses.exercise_codes(connection, dataset_id, self.log.exercise_ids)
        return {"exercises": self._codes.tobytes(), "concepts": self.log.q_pairs or None}

    def batches(self, dataset_id: int, upload_id: int) -> Iterable[Batch]:
        return packed(self.log, self._codes, dataset_id, upload_id)

    @classmethod
    def recounter(cls, contents: Sequence[Self]) -> Recount:
        return Recount([content.log for content in contents])


def add_responses(database: Database, sent: Sequence[Upload[ResponseQuery]]) -> list[ResponsesReceipt]:
    """All to one dataset."""
    dataset = uploads.target(database, sent, ResponseContent.kind)
    remembered, appending = (dataset["options"], dataset["rows"] > 0) if dataset else ({}, False)
    earlier, contents = ResponseOptions.model_validate(remembered), []
    for upload in sent:
        log = ResponseFile.read(upload.file, upload.options, earlier, max_bytes=upload.max_bytes, appending=appending)
        options = log.options.model_dump(exclude_none=True) if upload.may_manage else remembered
        contents.append(ResponseContent(upload, _receipt(log), remembered, options, log))
    return uploads.store(database, dataset, contents)


def log_response(connection: Connection, principal: Principal, name: str, dataset_id: int | None, *answer: Any) -> None:
    """A learner's id, an exercise's and an outcome from an adaptive test, as an upload to its version's dataset."""
    dataset = catalogue.look_up(connection, principal, name, lock=True)
    if dataset is None or dataset["id"] != dataset_id:
        raise ConflictError("The dataset that this session logs to has been deleted. Start a new session.")
    upload, log = Upload(principal, name, io.BytesIO(), DryRun(), 0), ResponseFile.of_one(*answer)
    uploads.store_small(connection, dataset, [ResponseContent(upload, _receipt(log), {}, {}, log)])


def _receipt(log: ResponseFile) -> ResponsesReceipt:
    return ResponsesReceipt(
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


def set_q_matrix(database: Database, sent: Sequence[Upload[QMatrixQuery]]) -> list[QMatrixReceipt]:
    """Replaces the Q-matrix for later jobs. Earlier ones keep the one that they saw."""
    uploads.target(database, sent, ResponseContent.kind)
    files = [QMatrixFile.read(upload.file, upload.options, max_bytes=upload.max_bytes) for upload in sent]
    receipts = [
        QMatrixReceipt(
            rows=len(file.pairs), ignored_columns=file.ignored_columns, **queries.datasets.size_of(file.pairs)
        )
        for file in files
    ]
    if not sent[0].options.dry_run:
        with database.write() as connection:
            dataset = uploads.open_dataset(connection, sent, ResponseContent.kind)
            for upload, file, receipt in zip(sent, files, receipts, strict=True):
                receipt.upload = uploads.advance(connection, dataset, 1)
                queries.datasets.add_q_matrix(connection, dataset["id"], receipt.upload, file.pairs)
                queries.audit.add(connection, [upload.event(upload=receipt.upload, q_matrix=True)])
    return receipts

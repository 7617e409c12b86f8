"""Uploads of records."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from pydantic import Field

from app.services.datasets.uploads import Batch, Content, DryRun, Receipt, Upload, store, target
from app.services.records.forms import stored_form
from app.storage import queries
from app.storage.codecs import record_runs
from app.storage.database import Database
from app.tables.parsing.features import FeatureType
from app.tables.readers.records import Layout, Reason, RecordFile, RecordOptions


class RecordsReceipt(Receipt):
    features: dict[str, FeatureType] = Field(description="The columns that a model may use, with their types.")
    ignored_because: dict[str, Reason] = Field(description="`keep` overrides `protected` and `id-like`.")
    positives: int
    unlabelled: int = Field(description="Rows with no label. They are not stored.")


class RecordQuery(RecordOptions, DryRun):
    pass


@dataclass
class RecordContent(Content[RecordsReceipt]):
    kind = "records"
    insert = staticmethod(queries.records.add)
    table: pa.Table

    def digest(self) -> str:
        return hashlib.sha256(record_runs.to_bytes(self.table)).hexdigest()

    def batches(self, dataset_id: int, upload_id: int) -> Iterable[Batch]:
        return ([(upload_id, *run)] for run in record_runs.pack(self.table))


def add_records(database: Database, sent: Sequence[Upload[RecordQuery]]) -> list[RecordsReceipt]:
    """All to one dataset."""
    dataset = target(database, sent, RecordContent.kind)
    return store(database, dataset, [_read(upload, dataset["options"] if dataset else {}) for upload in sent])


def _read(upload: Upload[RecordQuery], remembered: dict[str, Any]) -> RecordContent:
    layout = Layout.model_validate(remembered) if remembered else None
    file = RecordFile.read(upload.file, upload.options, layout, max_bytes=upload.max_bytes)
    table = stored_form(file)
    receipt = RecordsReceipt(
        rows=len(table),
        features=file.layout.features,
        ignored_columns=list(file.ignored),
        ignored_because=file.ignored,
        positives=int(file.label.sum()),
        unlabelled=file.unlabelled,
    )
    return RecordContent(upload, receipt, remembered, file.layout.model_dump(), table)

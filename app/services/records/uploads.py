"""Uploads of records."""

import hashlib
from collections.abc import Sequence
from functools import partial
from typing import Any

from pydantic import Field

from app.services.datasets.uploads import Content, Receipt, Trial, Upload, remembered_options, store
from app.services.records.forms import stored_form
from app.storage import schema
from app.storage.database import Database
from app.storage.queries import records
from app.tables.parsing.features import FeatureType
from app.tables.readers.records import Layout, Reason, RecordFile, RecordOptions


class RecordsReceipt(Receipt):
    features: dict[str, FeatureType] = Field(description="The columns that a model may use, with their types.")
    ignored_because: dict[str, Reason] = Field(description="`keep` overrides `protected` and `id-like`.")
    positives: int
    unlabelled: int = Field(description="Rows with no label. They are not stored.")


class RecordQuery(RecordOptions, Trial):
    pass


def add_records(database: Database, sent: Sequence[Upload[RecordQuery]]) -> list[RecordsReceipt]:
    """All to one dataset."""
    remembered, _ = remembered_options(database, sent[0].dataset, "records")
    return store(database, sent, partial(_read, remembered))


def _read(remembered: dict[str, Any], upload: Upload[RecordQuery]) -> Content[RecordsReceipt]:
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
    return Content(
        "records",
        receipt,
        remembered,
        file.layout.model_dump(),
        digest=lambda: hashlib.sha256(records.to_bytes(table)).hexdigest(),
        table=schema.record_chunks,
        prepare=lambda _connection, _dataset_id: ({}, lambda upload_id: records.pack(upload_id, table)),
    )

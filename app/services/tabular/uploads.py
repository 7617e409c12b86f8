"""Uploads of records."""

import hashlib

from pydantic import Field

from app.services.tabular.records import stored_form
from app.services.uploads import Content, Receipt, Upload, remembered_options, store
from app.storage import record_chunks, schema
from app.storage.database import Database
from app.tables.features import FeatureType
from app.tables.records import Layout, Reason, RecordFile, RecordOptions


class RecordsReceipt(Receipt):
    features: dict[str, FeatureType] = Field(description="The columns that a model may use, with their types.")
    ignored_because: dict[str, Reason] = Field(description="`keep` overrides `protected` and `id-like`.")
    positives: int
    unlabelled: int = Field(description="Rows with no label. They are not stored.")


def add_records(database: Database, upload: Upload, options: RecordOptions) -> RecordsReceipt:
    remembered, _ = remembered_options(database, upload, "records")
    layout = Layout.model_validate(remembered) if remembered else None
    file = RecordFile.read(upload.file, options, layout, max_bytes=upload.max_bytes)
    table = stored_form(file)
    receipt = RecordsReceipt(
        rows=len(table),
        features=file.layout.features,
        ignored_columns=list(file.ignored),
        ignored_because=file.ignored,
        positives=int(file.label.sum()),
        unlabelled=file.unlabelled,
    )
    content = Content(
        "records",
        receipt,
        remembered,
        file.layout.model_dump(),
        digest=lambda: hashlib.sha256(record_chunks.to_bytes(table)).hexdigest(),
        table=schema.record_chunks,
        batches=lambda _connection, _dataset_id, upload_id: record_chunks.pack(upload_id, table),
    )
    return store(database, upload, content)

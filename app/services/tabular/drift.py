"""How a version of a records model does on the records that were uploaded after it was trained."""

import torch

from app.core import drift
from app.services.loaded import Loaded
from app.services.tabular.records import core_records
from app.storage import record_chunks
from app.storage.database import Database

MOST_RECORDS = 100_000


def of_records(database: Database, loaded: Loaded, dataset_id: int, seen: int) -> drift.Drift:
    with database.read() as connection:
        stored = record_chunks.newest(connection, dataset_id, seen, MOST_RECORDS)
    if stored is None:
        return drift.measure(torch.empty(0), torch.empty(0, dtype=torch.bool), unknown_share=0)
    records, _ = core_records(stored)
    found = loaded.records.predict(records.table)
    logit, unknown = torch.as_tensor(found.probability).logit(1e-9), len(found.unseen) / len(records)
    return drift.measure(logit, torch.as_tensor(records.label), unknown_share=unknown)

"""How a version of a records model does on the records that were uploaded after it was trained."""

from collections.abc import Iterator
from typing import Annotated, Any, Self

import torch
from pydantic import AliasPath, BaseModel, Field, ValidationError, model_validator
from sqlalchemy import Connection

from app.core.evaluation import drift
from app.core.tabular.data.holdout import LEAST_RECORDS
from app.core.tabular.data.table import Records
from app.core.tabular.new_categories import Rarity, novel_count
from app.services.records.forms import core_records
from app.services.registry import models
from app.services.registry.loaded import Loaded
from app.storage.database import Database
from app.storage.queries import records as record_chunks
from app.storage.schema import uploads

MOST_RECORDS = 100_000
MOST_RECOUNTED = 1_000_000


class _AtTraining(BaseModel):
    """The figures that drift reads. An imported bundle's are whatever its maker wrote."""

    records: Annotated[int, Field(ge=LEAST_RECORDS, le=2**63, validation_alias=AliasPath("data", "records"))]
    rarity: Rarity | None = None

    @model_validator(mode="after")
    def _counts_are_possible(self) -> Self:
        if (one := self.rarity) and not all(0 <= n <= one.held_out <= self.records for n in (0, *one.rare.values())):
            raise ValueError("more records are counted than there were")
        return self

    @classmethod
    def of(cls, figures: dict[str, Any]) -> Self:
        try:
            return cls.model_validate(figures)
        except ValidationError:
            return cls.model_validate({"data": {"records": LEAST_RECORDS}})


def of_records(database: Database, loaded: Loaded, dataset_id: int, seen: int) -> drift.Drift:
    """`seen` is the dataset's sequence number at training."""
    model = loaded.records.model
    with database.read() as connection:
        stored = record_chunks.newest(connection, dataset_id, seen, MOST_RECORDS)
        if stored is None:
            return drift.measure(torch.empty(0), torch.empty(0, dtype=torch.bool), unknown_share=0, rows=0)
        then = _AtTraining.of(models.find_version(connection, loaded.model, loaded.version)["figures"])
        # Versions from before 0.3 have no such figure.
        rarity = then.rarity or Rarity.of(model, _trained_on(connection, dataset_id, seen))
    records, _ = core_records(stored)
    found = loaded.records.predict(records.table)
    return drift.measure(
        torch.as_tensor(found.probability).logit(1e-9),
        torch.as_tensor(records.label),
        unknown_share=len(found.unseen) / len(records),
        rows=len(records),
        novel_share=novel_count(model, records.table, rarity, then.records) / len(records),
    )


def _trained_on(connection: Connection, dataset_id: int, seen: int) -> Iterator[Records]:
    """Those that are still stored, a run at a time."""
    count = 0
    for _, _, run in record_chunks.runs(connection, dataset_id, uploads.c.sequence <= seen):
        yield core_records(run)[0]
        if (count := count + len(run)) >= MOST_RECOUNTED:
            return

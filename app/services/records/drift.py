"""How a version of a records model does on the records that were uploaded after it was trained."""

from typing import Annotated, Any, Self

import pyarrow as pa
import torch
from pydantic import AliasPath, BaseModel, Field, ValidationError, model_validator

from app.core.evaluation import drift
from app.core.tabular.data.holdout import LEAST_RECORDS
from app.core.tabular.new_categories import Rarity, novel_count
from app.services.records.forms import core_records
from app.services.registry.loaded import Loaded
from app.storage import queries
from app.storage.database import Database, Row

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


def measure(database: Database, loaded: Loaded, version: Row) -> drift.Drift:
    model, then = loaded.records.model, _AtTraining.of(version["figures"])
    dataset_id, seen = version["dataset_id"], version["lineage"]["dataset_sequence"] or 0
    with database.read() as connection:
        new = [run for _, run in queries.records.published(connection, dataset_id, seen + 1, most=MOST_RECORDS)]
        if not sum(map(len, new)):
            return drift.measure(torch.empty(0), torch.empty(0, dtype=torch.bool), unknown_share=0, rows=0)
        # Versions from before 0.3 have no such figure, so it is taken from their records that are still stored.
        old = queries.records.published(connection, dataset_id, last=seen, most=MOST_RECOUNTED)
        rarity = then.rarity or Rarity.of(model, (core_records(run)[0] for _, run in old))
    records, _ = core_records(pa.concat_tables(new))
    found = loaded.records.predict(records.table)
    return drift.measure(
        torch.as_tensor(found.probability).logit(1e-9),
        torch.as_tensor(records.label),
        unknown_share=len(found.unseen) / len(records),
        rows=len(records),
        novel_share=novel_count(model, records.table, rarity, then.records) / len(records),
    )

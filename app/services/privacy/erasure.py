"""Erasing a learner or a record, from every place that holds them."""

from collections.abc import Sequence

from pydantic import BaseModel, Field

from app.services.auth import audit_trail
from app.services.auth.principal import Principal
from app.services.datasets.catalogue import find_dataset
from app.services.fields import MAX_BATCH, BoundedList, Id, Request
from app.services.kinds import KINDS
from app.services.privacy.subjects import versions_without_data
from app.storage import queries
from app.storage.database import Database


class ErasureRequest(Request):
    ids: BoundedList[Id] = Field(min_length=1, max_length=MAX_BATCH, description="Of learners, or of records.")


class Erased(BaseModel):
    erased: int = Field(description="How many of the ids had rows. Erasing again is harmless.")
    rows: int
    sessions: int


def erase(database: Database, principal: Principal, name: str, ids: Sequence[str]) -> Erased:
    """Versions hold no one, so they stay. A job that sees any of the rows starts its current step again."""
    with database.write() as connection:
        dataset = find_dataset(connection, principal, name, lock=True)
        dataset_id, gone = dataset["id"], KINDS[dataset["kind"]].erase(connection, dataset, ids)
        published = queries.uploads.note_erased(connection, gone.by_upload)
        rows = published.total() - gone.repeats
        if gone.ids:
            queries.datasets.count_out(connection, dataset_id, rows)
        if published:  # before what jobs make is erased, so that none can then store what it read earlier
            queries.jobs.restart(connection, dataset_id, min(published))
        queries.pseudo_groups.erase(connection, dataset_id, set(ids))
        holding = [
            version["id"]
            for version in queries.versions.around(connection, dataset)
            if version["dataset_id"] or principal.reaches(version["lineage"]["dataset"], version["model"])
        ]
        queries.versions.erase_learners(connection, holding, ids)
        found = Erased(erased=len(gone.ids), rows=rows, sessions=queries.sessions.erase(connection, holding, ids))
        audit_trail.record(connection, principal, "erase", dataset=name, asked=len(ids), **dict(found))
    database.scrub()
    return found


def erase_from_model(database: Database, principal: Principal, name: str, ids: Sequence[str]) -> Erased:
    """For a model whose versions have no dataset, where a learner is only in sessions."""
    with database.write() as connection:
        ended = queries.sessions.erase(connection, versions_without_data(connection, principal, name), ids)
        audit_trail.record(connection, principal, "erase", model=name, asked=len(ids), sessions=ended)
    database.scrub()
    return Erased(erased=0, rows=0, sessions=ended)

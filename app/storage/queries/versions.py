"""Versions, and the learner parameters that some methods store beside them, which are personal data."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import delete, insert, select, tuple_, update

from app.storage import blobs
from app.storage.database import Connection, Row, batches, first_row, insert_many
from app.storage.paging import MAX_ID, Page, Paging, fetch_page
from app.storage.schema import aliases, learner_parameters, models, pseudo_groups, version_chunks, versions

_VERSIONS = select(versions, models.c.name.label("model"), models.c.kind).join_from(versions, models)
_NAMES = _VERSIONS.with_only_columns(
    *versions.c["id", "version", "dataset_id", "lineage"], models.c.name.label("model")
)
_LEARNER = learner_parameters.c


def numbered(connection: Connection, model: str, number: int) -> Row | None:
    return first_row(connection, _VERSIONS.where(models.c.name == model, versions.c.version == min(number, MAX_ID)))


def aliased(connection: Connection, model: str, alias: str) -> Row | None:
    """With whether the alias is `provisional`."""
    query = _VERSIONS.add_columns(aliases.c.provisional).join(aliases, aliases.c.version_id == versions.c.id)
    return first_row(connection, query.where(models.c.name == model, aliases.c.name == alias))


def page(connection: Connection, model_id: int, paging: Paging) -> Page[Row]:
    return fetch_page(connection, _VERSIONS.where(models.c.id == model_id).order_by(versions.c.version), paging)


def of_model(connection: Connection, model_id: int) -> Sequence[Row]:
    """Only their names and lineage."""
    return connection.execute(_NAMES.where(models.c.id == model_id)).mappings().all()


def around(connection: Connection, dataset: Row) -> Sequence[Row]:
    """The same of a dataset's, and of those with no dataset in their models, such as a bank that they began from."""
    trained = versions.alias()
    theirs = select(trained.c.model_id).where(trained.c.lineage["dataset"].as_string() == dataset["name"])
    beside = versions.c.dataset_id.is_(None) & versions.c.model_id.in_(theirs)
    return connection.execute(_NAMES.where((versions.c.dataset_id == dataset["id"]) | beside)).mappings().all()


def add(connection: Connection, content: bytes, **values: Any) -> int:
    version_id: int = connection.execute(insert(versions).values(values).returning(versions.c.id)).scalar_one()
    blobs.put(connection, version_chunks, version_id, content)
    return version_id


def content(connection: Connection, version_id: int) -> bytes:
    """Empty if the version is gone."""
    return blobs.get(connection, version_chunks, version_id)


def remove(connection: Connection, version_id: int) -> None:
    connection.execute(delete(versions).filter_by(id=version_id))


def lose_data(connection: Connection, dataset_id: int, sequence: int | None) -> None:
    """For those that saw an upload that is gone or, given None, the dataset: what was kept of its people goes too."""
    which = versions.c.dataset_id == dataset_id
    if sequence is not None:
        which &= versions.c.lineage["dataset_sequence"].as_integer() >= sequence
    bases = tuple_(pseudo_groups.c.model_id, pseudo_groups.c.base_version)
    # A matrix outlives its base version, and nothing then says which uploads it was made from.
    still_whole = select(versions.c.model_id, versions.c.version).filter_by(dataset_id=dataset_id).where(~which)
    connection.execute(delete(pseudo_groups).filter_by(dataset_id=dataset_id).where(bases.not_in(still_whole)))
    connection.execute(delete(learner_parameters).where(_LEARNER.version_id.in_(select(versions.c.id).where(which))))
    changes = {"dataset_id": None} if sequence is None else {"data_intact": False}
    connection.execute(update(versions).where(which).values(changes))


def add_learners(connection: Connection, version_id: int, ids: Sequence[str], rows: NDArray[np.float32]) -> None:
    values = [(version_id, name, row.tobytes()) for name, row in zip(ids, rows.astype("<f4"), strict=True)]
    insert_many(connection, learner_parameters, values)


def learners(connection: Connection, version_id: int, ids: Sequence[str]) -> dict[str, NDArray[np.float32]]:
    own = select(_LEARNER.learner_id, _LEARNER.data).where(_LEARNER.version_id == version_id)
    found = (row for some in batches(ids) for row in connection.execute(own.where(_LEARNER.learner_id.in_(some))))
    return {name: np.frombuffer(data, "<f4") for name, data in found}


def erase_learners(connection: Connection, version_ids: Sequence[int], ids: Sequence[str]) -> None:
    own = delete(learner_parameters).where(_LEARNER.version_id.in_(version_ids))
    for some in batches(ids):
        connection.execute(own.where(_LEARNER.learner_id.in_(some)))

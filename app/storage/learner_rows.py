"""The learner parameters of `fairwisa-published` versions. They are personal data, kept outside the version."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Connection, delete, select

from app.storage.database import batches, insert_many
from app.storage.schema import learner_parameters, models, versions

_ROW = learner_parameters.c


def put(connection: Connection, version_id: int, ids: Sequence[str], rows: NDArray[np.float32]) -> None:
    values = [(version_id, name, row.tobytes()) for name, row in zip(ids, rows.astype("<f4"), strict=True)]
    insert_many(connection, learner_parameters, values)


def get(connection: Connection, version_id: int, ids: Sequence[str]) -> dict[str, NDArray[np.float32]]:
    own = select(_ROW.learner_id, _ROW.data).where(_ROW.version_id == version_id)
    found = (row for some in batches(ids) for row in connection.execute(own.where(_ROW.learner_id.in_(some))))
    return {name: np.frombuffer(data, "<f4") for name, data in found}


def erase(connection: Connection, dataset_id: int, ids: Sequence[str]) -> None:
    own = delete(learner_parameters).where(_ROW.version_id.in_(select(versions.c.id).filter_by(dataset_id=dataset_id)))
    for some in batches(ids):
        connection.execute(own.where(_ROW.learner_id.in_(some)))


def of_learner(
    connection: Connection, dataset_id: int, learner_id: str, which: ColumnElement[bool]
) -> list[dict[str, Any]]:
    """`which` chooses among versions and their models."""
    query = select(models.c.name, versions.c.version, _ROW.data).select_from(
        learner_parameters.join(versions).join(models)
    )
    rows = connection.execute(query.where(versions.c.dataset_id == dataset_id, _ROW.learner_id == learner_id, which))
    return [{"model": name, "version": n, "parameters": np.frombuffer(data, "<f4").tolist()} for name, n, data in rows]

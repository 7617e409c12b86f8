"""Deleting datasets and taking uploads back. Rows are hidden at once, and then swept."""

from app.problems import ConflictError, NotFoundError
from app.services.auth import audit_trail
from app.services.auth.principal import Principal
from app.services.datasets.catalogue import find_dataset
from app.services.kinds import KINDS
from app.storage import queries
from app.storage.database import Connection, Database, Row


def delete_dataset(database: Database, principal: Principal, name: str) -> None:
    """Removes its rows and their pseudo-groups. Its versions stay, and score what a request brings."""
    with database.write() as connection:
        dataset_id = _idle_dataset(connection, principal, name)["id"]
        queries.datasets.change(connection, dataset_id, name=None)
        queries.uploads.withdraw_all(connection, dataset_id)
        queries.versions.lose_data(connection, dataset_id, None)
        audit_trail.record(connection, principal, "delete", dataset=name)
    queries.sweeping.sweep_uploads(database)
    database.scrub()


def take_back(database: Database, principal: Principal, name: str, number: int) -> None:
    """Removes one upload. Versions that were trained with it still serve, but their pseudo-groups go."""
    with database.write() as connection:
        dataset = _idle_dataset(connection, principal, name)
        audit_trail.record(connection, principal, "take-back", dataset=name, upload=number)
        if queries.datasets.remove_q_matrix(connection, dataset["id"], number):
            return  # versions have their own copy of it
        if (rows := KINDS[dataset["kind"]].withdraw(connection, dataset, number)) is None:
            raise NotFoundError(f"Dataset `{name}` has no upload {number}. GET /datasets/{{name}}/uploads lists them.")
        queries.datasets.count_out(connection, dataset["id"], rows)
        queries.versions.lose_data(connection, dataset["id"], number)
    queries.sweeping.sweep_uploads(database)
    database.scrub()


def _idle_dataset(connection: Connection, principal: Principal, name: str) -> Row:
    dataset = find_dataset(connection, principal, name, lock=True)
    if using := queries.jobs.active(connection, dataset_id=dataset["id"]):
        raise ConflictError(f"Job {using[0]} is using dataset `{name}`. Cancel it, or wait until it ends.")
    return dataset

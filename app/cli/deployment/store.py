"""The store, for commands that use it directly."""

from collections.abc import Iterator
from contextlib import contextmanager

from app.services.auth.principal import Principal
from app.startup import running
from app.storage.database import Connection, Database
from app.storage.migrate import migrate

OPERATOR = Principal.operator("command line")


@contextmanager
def opened_store() -> Iterator[Connection]:
    """One transaction on the migrated store."""
    with running() as settings:
        database = Database(settings)
        migrate(database)
        with database.write() as connection:
            yield connection

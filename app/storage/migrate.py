"""Brings a store up to this release's schema."""

from functools import cache
from importlib.resources import files

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, func, select

from app.settings import SetupError
from app.storage.database import Database
from app.storage.requirements import check_database

_LOCK = 0x6661_6972  # any number that other users of the database are unlikely to lock


def migrate(database: Database) -> None:
    """Safe to run from several processes at once: one does the work, in one transaction, and the others wait."""
    check_database(database)
    with database.write() as connection:
        if not database.embedded:
            connection.execute(select(func.pg_advisory_xact_lock(_LOCK)))
        if MigrationContext.configure(connection).get_current_revision() not in (None, *_revisions()):
            raise SetupError("The store was made by a newer release of fairdiag, and is left as it is. Upgrade.")
        command.upgrade(_config(connection), "head")


def is_current(connection: Connection) -> bool:
    return bool(connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar() == _revisions()[0])


def _config(connection: Connection | None = None) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(files("migrations")).replace("%", "%%"))
    return config


@cache
def _revisions() -> list[str]:
    """The newest first."""
    return [script.revision for script in ScriptDirectory.from_config(_config()).walk_revisions()]

"""Brings a store up to this release's schema."""

from importlib.resources import files

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, func, select

from app.settings import SetupError
from app.storage.database import Database

_LOCK = 0x6661_6972  # any number that other users of the database are unlikely to lock


def alembic_config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(files("migrations")).replace("%", "%%"))
    return config


def migrate(database: Database) -> None:
    """Safe to run from several processes at once: one does the work, in one transaction, and the others wait."""
    with database.write() as connection:
        if not database.embedded:
            connection.execute(select(func.pg_advisory_xact_lock(_LOCK)))
        config = alembic_config(connection)
        known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
        if MigrationContext.configure(connection).get_current_revision() not in {None, *known}:
            raise SetupError("The store was made by a newer release of fairdiag, and is left as it is. Upgrade.")
        command.upgrade(config, "head")

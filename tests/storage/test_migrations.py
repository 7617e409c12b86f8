import subprocess

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from app.settings import SetupError
from app.storage.migrate import migrate
from app.storage.schema import metadata
from tests.support.service import COMMAND, environment


def test_migrations_build_the_schema(database):
    with database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_processes_that_start_together_all_succeed(new_database, tmp_path):
    env = environment(tmp_path, database_url=new_database())
    processes = [subprocess.Popen([COMMAND, "migrate"], env=env, stdout=subprocess.DEVNULL) for _ in range(3)]
    assert [process.wait() for process in processes] == [0, 0, 0]


def test_a_store_from_a_newer_release_is_refused(database):
    with database.write() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(SetupError, match="newer release"):
        migrate(database)

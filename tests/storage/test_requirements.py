"""Databases that cannot be used, and one that is only slow."""

import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from sqlalchemy.exc import InternalError, OperationalError

from app.services.training.queue import Queue
from app.settings import Settings, SetupError
from app.storage import watchdog
from app.storage.database import Database
from app.storage.faults import write_fault
from app.storage.migrate import migrate


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1"])
def test_a_database_in_another_encoding_is_refused(postgres, encoding):
    url = postgres.new_database(options=f"ENCODING {encoding} TEMPLATE template0")
    with pytest.raises(SetupError, match=f"encoding is {encoding}"):
        migrate(Database(Settings(database_url=url)))


def test_a_read_only_database_is_named_at_the_start_and_later(postgres):
    database = Database(Settings(database_url=f"{postgres.url}/postgres?options=-cdefault_transaction_read_only=on"))
    with pytest.raises(SetupError, match="read-only"):
        migrate(database)
    with pytest.raises(InternalError) as raised, database.write() as connection:
        connection.exec_driver_sql("CREATE TABLE t ()")
    assert "read-only" in str(write_fault(raised.value))


@pytest.mark.parametrize("name", ["", "fairdiag.db", "broker.db"])
def test_a_read_only_home_or_file_is_named(tmp_path, monkeypatch, name):
    def start():
        migrate(Database(Settings(home=tmp_path)))
        Queue(Settings(home=tmp_path)).prepare()

    start()
    monkeypatch.setattr(os, "access", lambda path, _: path != tmp_path / name)  # root can write whatever the mode
    with pytest.raises(SetupError, match=f"{tmp_path / name} is read-only"):
        start()


def test_an_old_sqlite_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(SetupError, match=r"needs 3\.35"):
        migrate(Database(Settings(home=tmp_path)))


def test_a_slow_statement_goes_on_even_when_the_server_takes_no_more_clients(postgres, monkeypatch):
    monkeypatch.setattr(watchdog, "QUIET_SECONDS", 0)
    url = postgres.new_database()
    with Database(Settings(database_url=url)).read() as connection:
        assert connection.exec_driver_sql("SELECT 1, pg_sleep(0.3)").scalar() == 1
        with psycopg.connect(f"{postgres.url}/postgres") as other:
            other.execute(f"ALTER DATABASE {url.rpartition('/')[2]} ALLOW_CONNECTIONS false")
        assert connection.exec_driver_sql("SELECT 2, pg_sleep(0.3)").scalar() == 2


def test_a_statement_and_a_new_connection_are_given_up_when_the_server_is_frozen(postgres):
    settings = Settings(database_url=f"{postgres.url}/postgres?connect_timeout=2")
    with ThreadPoolExecutor() as pool, Database(settings).read() as connection, postgres.frozen():
        for call in (pool.submit(connection.exec_driver_sql, "SELECT 1"), pool.submit(Database(settings).read)):
            assert isinstance(call.exception(timeout=5), OperationalError)

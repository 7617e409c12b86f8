"""Connections and transactions, on SQLite or PostgreSQL."""

import shutil
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from itertools import chain
from typing import Any, TypeVar

import sqlalchemy
from sqlalchemy import URL, Engine, Executable, Table, create_engine, event, make_url
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, OperationalError

from app.problems import UnavailableError
from app.settings import Settings, SetupError

T = TypeVar("T")
Connection = sqlalchemy.Connection
Row = sqlalchemy.RowMapping

BUSY_SECONDS = 60
POSTGRESQL_TIMEOUTS = {"connect_timeout": 3, "keepalives_idle": 10, "keepalives_interval": 5, "keepalives_count": 3}
SQLITE_PRAGMAS = (
    "page_size = 16384",
    "journal_mode = WAL",
    "foreign_keys = ON",
    "secure_delete = ON",
    "journal_size_limit = 67108864",
)
LEAST_FREE_BYTES = 1 << 20
MAX_PARAMETERS = 10_000


class Database:
    """Readers never wait. Writers on SQLite take its one lock at the start, so that no update is lost."""

    def __init__(self, settings: Settings) -> None:
        url = _url(settings)
        self.embedded = url.get_backend_name() == "sqlite"
        self.engine = create_engine(
            url,
            connect_args={"timeout": BUSY_SECONDS} if self.embedded else {},
            pool_pre_ping=not self.embedded,
            pool_size=10,
            max_overflow=10,
            hide_parameters=True,  # they hold learners' ids, and errors are logged
        )
        if self.embedded:
            event.listen(self.engine, "connect", _prepare_sqlite)
        else:
            _watch(self.engine)
            event.listen(self.engine, "connect", partial(_prepare_postgresql, max(10, settings.lease_seconds)))
        self._reader = self.engine if self.embedded else self.engine.execution_options(isolation_level="AUTOCOMMIT")

    def read(self) -> AbstractContextManager[Connection]:
        """A connection on which each statement sees all that is committed."""
        return self._reader.connect()

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """One transaction, committed unless the block raises."""
        with self.engine.begin() as connection:
            if self.embedded:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def close(self) -> None:
        self.engine.dispose()

    def is_full(self) -> bool:
        """Only the embedded store's disk can be seen from here."""
        return self.embedded and shutil.disk_usage(self.engine.url.database or ".").free < LEAST_FREE_BYTES

    def scrub(self) -> None:
        """Leaves no deleted bytes in the embedded store's files. `secure_delete` alone misses some in index pages."""
        if not self.embedded:
            return
        with self.read() as connection:
            connection.exec_driver_sql("VACUUM")
        self.empty_log()

    def empty_log(self) -> None:
        """Empties the embedded store's write-ahead log, which holds earlier forms of the pages that were changed."""
        if not self.embedded:
            return
        with self.read() as connection:
            deadline = time.monotonic() + BUSY_SECONDS
            while connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                if time.monotonic() > deadline:
                    raise UnavailableError("The rows are gone, but a reader kept their bytes in the log. Call again.")
                time.sleep(0.05)  # another checkpoint is running, and SQLite does not wait for that


def _url(settings: Settings) -> URL:
    if settings.database_url is None:
        path = settings.file("fairdiag.db")
        if not path.exists():
            path.touch(mode=0o600)
        return URL.create("sqlite", database=str(path))
    try:
        url = make_url(settings.database_url.get_secret_value())
        driver = {"postgres": "postgresql+psycopg", "postgresql": "postgresql+psycopg", "sqlite": "sqlite"}
        return url.set(drivername=driver[url.get_backend_name()])
    except (ArgumentError, KeyError, ValueError):
        raise SetupError("FAIRDIAG_DATABASE_URL must look like postgresql://USER:PASSWORD@HOST/DATABASE.") from None


def _watch(engine: Engine) -> None:
    """Has a watchdog make the engine's connections."""
    from app.storage.watchdog import Watchdog  # psycopg is slow to import, and the embedded store never needs it

    _, parameters = engine.dialect.create_connect_args(engine.url)
    watchdog = Watchdog({**POSTGRESQL_TIMEOUTS, **parameters, "client_encoding": "UTF8"})
    event.listen(engine, "do_connect", lambda *_: watchdog.connect())


def _prepare_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # `Database.write` begins transactions, not the driver
    for pragma in SQLITE_PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")


def _prepare_postgresql(seconds: float, connection: Any, _: object) -> None:
    """A process that freezes in a transaction must not keep its locks for ever."""
    connection.execute(f"SET idle_in_transaction_session_timeout = {int(seconds * 1000)}")
    connection.commit()


def first_row(connection: Connection, statement: Executable, parameters: Mapping[str, Any] | None = None) -> Row | None:
    return connection.execute(statement, parameters).mappings().first()


def insert_into(connection: Connection, table: Table) -> sqlite.Insert | postgresql.Insert:
    """An insert that can say what to do on a conflict."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


def insert_missing(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Inserts the rows that break no unique constraint."""
    if rows:
        connection.execute(insert_into(connection, table).on_conflict_do_nothing(), rows)


def insert_many(connection: Connection, table: Table, rows: Sequence[tuple[Any, ...]]) -> None:
    """Inserts whole rows of plain values by the driver's fastest way."""
    columns = ", ".join(table.columns.keys())
    if connection.dialect.name == "sqlite":
        marks = f"({', '.join('?' * len(table.columns))})"
        for some in batches(rows, 100):  # many rows a statement take a third less time than `executemany`
            statement = f"INSERT INTO {table.name} ({columns}) VALUES {', '.join([marks] * len(some))}"
            connection.exec_driver_sql(statement, tuple(chain.from_iterable(some)))
        return
    driver: Any = connection.connection.driver_connection
    try:
        with (
            driver.cursor() as cursor,
            cursor.copy(f"COPY {table.name} ({columns}) FROM STDIN (FORMAT BINARY)") as copy,
        ):
            copy.set_types([column.type.compile(connection.dialect).split()[0].lower() for column in table.columns])
            for row in rows:
                copy.write_row(row)
    except connection.dialect.loaded_dbapi.OperationalError as error:
        connection.invalidate()
        raise OperationalError("COPY", None, error) from None


def batches(items: Sequence[T], size: int = MAX_PARAMETERS) -> Iterator[Sequence[T]]:
    """Runs of `items`, by default as long as one statement can take."""
    return (items[start : start + size] for start in range(0, len(items), size))

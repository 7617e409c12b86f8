"""What fairdiag needs of a database, checked as a process starts."""

import os
import sqlite3
from pathlib import Path

from app.settings import SetupError
from app.storage.database import Database
from app.storage.faults import READ_ONLY

OLDEST_SQLITE = (3, 35)  # the first with RETURNING


def check_database(database: Database) -> None:
    if database.embedded:
        if sqlite3.sqlite_version_info < OLDEST_SQLITE:
            raise SetupError(
                f"This Python has SQLite {sqlite3.sqlite_version}, and the embedded store needs 3.35 or later. Use a "
                "newer Python, or PostgreSQL."
            )
        check_writable(Path(database.engine.url.database or ""))
        return
    with database.read() as connection:
        if (encoding := connection.exec_driver_sql("SHOW server_encoding").scalar()) != "UTF8":
            raise SetupError(
                f"The database's encoding is {encoding}, and fairdiag needs UTF8. Make one with "
                "`createdb --encoding=UTF8 --template=template0`, and restore a dump into it if this one has data."
            )
        if connection.exec_driver_sql("SHOW transaction_read_only").scalar() == "on":
            raise SetupError(READ_ONLY)


def check_writable(file: Path) -> None:
    """SQLite opens a file that it cannot write to without a word. It also keeps a journal beside it."""
    for path in (file.parent, file):
        if path.exists() and not os.access(path, os.W_OK):
            raise SetupError(f"{path} is read-only for this user. Make it writable, or set FAIRDIAG_HOME.")

"""The database's faults, and why a write failed where the cause is a full disk or a store that is read-only."""

import errno
import sqlite3

from sqlalchemy.exc import (
    DBAPIError,
    InterfaceError,
    InternalError,
    OperationalError,
    SQLAlchemyError,
    StatementError,
    TimeoutError,
)

from app.problems import ProblemError, StorageFullError, UnavailableError

DatabaseError = SQLAlchemyError
UNREACHABLE = (OperationalError, InterfaceError, TimeoutError)
INTERRUPTED = (*UNREACHABLE, InternalError)  # which is also how PostgreSQL ends an idle transaction
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# SQLite reports a quota, and a full disk under its shared-memory file, as plain failures to write.
SQLITE_NO_ROOM = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE, sqlite3.SQLITE_IOERR_SHMSIZE)
POSTGRESQL_NO_ROOM, POSTGRESQL_READ_ONLY = "53100", "25006"
REMEDY = "Free some space, and try again."
READ_ONLY = "The database is read-only. Point fairdiag at one that it can write to, and not at a standby."


def write_fault(error: BaseException) -> ProblemError | None:
    """None if the error has another cause."""
    if isinstance(error, OSError) and (error.errno in NO_ROOM or "No usable temporary directory" in str(error)):
        return StorageFullError(f"The disk of the server's temporary folder (TMPDIR) is full. {REMEDY}")
    if isinstance(error, DBAPIError):
        code = getattr(error.orig, "sqlite_errorcode", None) or getattr(error.orig, "sqlstate", None)
        if code in SQLITE_NO_ROOM:
            return StorageFullError(f"The database's disk is full, or that of its temporary files (TMPDIR). {REMEDY}")
        if code == POSTGRESQL_NO_ROOM:
            return StorageFullError(f"The database's disk is full. {REMEDY}")
        if code in (sqlite3.SQLITE_READONLY, POSTGRESQL_READ_ONLY):
            return UnavailableError(READ_ONLY)
    return None


def without_parameters(error: Exception) -> Exception:
    """So that it can be pickled, which a blob among a statement's parameters cannot."""
    if isinstance(error, StatementError):
        error.params = None
    return error

"""What kind of fault a database error is, on SQLite, MariaDB and PostgreSQL."""

import enum
import sqlite3

import sqlalchemy as sa
from oslo_db import exception

from ironic_lite import errors


class Fault(enum.Enum):
    DEADLOCK = enum.auto()
    # No connection could be made, or the server takes no writes for now.
    UNAVAILABLE = enum.auto()
    # A connection was made, and then broke.
    CONNECTION_LOST = enum.auto()
    DISK = enum.auto()
    # Trying again would give the same error.
    PERMANENT = enum.auto()


class CannotConnect(exception.DBConnectionError):
    """The server did not take a connection, so no statement was sent."""


class Undone(errors.Conflict, exception.DBDeadlock):
    """The transaction gave way to another. `db.transaction` runs it again, and a caller that meets it gets 409."""

    def __init__(self, message: str = "Another request holds the same records. Try again.") -> None:
        super().__init__(message)


_SQLITE = {
    sqlite3.SQLITE_FULL: Fault.DISK,
    sqlite3.SQLITE_IOERR: Fault.DISK,
    sqlite3.SQLITE_CANTOPEN: Fault.DISK,
    sqlite3.SQLITE_READONLY: Fault.DISK,
    sqlite3.SQLITE_BUSY: Fault.UNAVAILABLE,
    sqlite3.SQLITE_LOCKED: Fault.UNAVAILABLE,
}
# By SQLSTATE.
_POSTGRESQL = {
    "53100": Fault.DISK,  # disk_full
    "58030": Fault.DISK,  # io_error
    "55P03": Fault.UNAVAILABLE,  # lock_not_available
    "25006": Fault.UNAVAILABLE,  # read_only_sql_transaction
    "25P03": Fault.CONNECTION_LOST,  # idle_in_transaction_session_timeout
}
_MARIADB = {
    1021: Fault.DISK,  # ER_DISK_FULL
    1114: Fault.DISK,  # ER_RECORD_FILE_FULL
    1153: Fault.PERMANENT,  # ER_NET_PACKET_TOO_LARGE
    1205: Fault.UNAVAILABLE,  # ER_LOCK_WAIT_TIMEOUT
    1290: Fault.UNAVAILABLE,  # ER_OPTION_PREVENTS_STATEMENT, which a read-only server gives
}


def classify(error: BaseException) -> Fault:
    if isinstance(error, exception.DBDeadlock):
        return Fault.DEADLOCK
    if isinstance(error, CannotConnect | sa.exc.TimeoutError):
        return Fault.UNAVAILABLE
    cause = _driver_error(error)
    if isinstance(cause, sqlite3.Error):
        # The low byte is the primary result code.
        return _SQLITE.get(getattr(cause, "sqlite_errorcode", 0) & 0xFF, Fault.PERMANENT)
    number = cause.args[0] if cause.args and isinstance(cause.args[0], int) else 0
    if known := _POSTGRESQL.get(getattr(cause, "sqlstate", "")) or _MARIADB.get(number):
        return known
    if isinstance(error, exception.DBConnectionError | sa.exc.OperationalError):
        return Fault.CONNECTION_LOST
    return Fault.PERMANENT


def summary(error: BaseException) -> str:
    """A name for the error that holds neither SQL nor data, and so is fit to show."""
    cause = _driver_error(error)
    code = getattr(cause, "sqlite_errorname", None) or getattr(cause, "sqlstate", None)
    if not code and cause.args and isinstance(cause.args[0], int):
        code = cause.args[0]
    return f"{type(cause).__name__} {code}" if code else type(cause).__name__


def _driver_error(error: BaseException) -> BaseException:
    """oslo.db wraps the error of SQLAlchemy, which wraps that of the driver."""
    inner = getattr(error, "inner_exception", None)
    if isinstance(inner, BaseException):
        error = inner
    return getattr(error, "orig", None) or error

"""Connections and transactions. Both nest: inner code joins what its thread has open."""

import itertools
import logging
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from oslo_context import context
from oslo_db import exception, options
from oslo_db.sqlalchemy import exc_filters

from ironic_lite import errors
from ironic_lite.conf import CONF
from ironic_lite.db import faults, limits, server_clock, sqlite_writer

LOG = logging.getLogger(__name__)

options.set_defaults(
    CONF, connection="sqlite:///$state_path/ironic-lite.db", max_pool_size=10, max_overflow=20, pool_timeout=10
)
# A mistake in the address is reported at once, unless the operator asks for patience.
CONF.set_default("max_retries", 0, "database")

DatabaseError = (exception.DBError, sa.exc.SQLAlchemyError)
REACHABILITY = limits.Reachability()
_SQLITE_READERS = 8


class OutcomeUnknown(errors.Error):
    """Contact was lost while a request was being carried out. Unlike a 503, this does not say that nothing was done."""

    status = 504


class _Open(threading.local):
    connection: Any = None
    waits_out_outages = False
    after_commit: list[Callable[[], None]] | None = None
    after_rollback: list[Callable[[], None]] | None = None


_open = _Open()
_sqlite_writer = cache(sqlite_writer.Writer)
_sqlite_writer_lock = threading.Lock()


@cache
def engine() -> sa.Engine:
    url = sa.make_url(CONF.database.connection)
    if url.get_backend_name() == "sqlite":
        return _sqlite_engine(url)
    is_mysql = url.get_backend_name() in ("mysql", "mariadb")
    url = url.update_query_string(CONF.database.connection_parameters, append=True)
    server = sa.create_engine(
        url.update_query_dict({"charset": "utf8mb4"} if is_mysql else {"client_encoding": "utf8"}),
        pool_size=CONF.database.max_pool_size,
        max_overflow=CONF.database.max_overflow,
        pool_timeout=CONF.database.pool_timeout,
        pool_recycle=CONF.database.connection_recycle_time,
        pool_pre_ping=True,
        # Closing a connection ends its transaction. oslo.db's pool would also send a rollback after each commit.
        pool_reset_on_return=None,
        hide_parameters=True,
    )

    # As an execution option, the level would be set at each use, and an error in that would not be translated.
    @sa.event.listens_for(server, "connect", insert=True)
    def configure(connection: Any, _record: Any) -> None:
        if is_mysql:
            connection.cursor().execute("SET SESSION sql_mode = %s", [CONF.database.mysql_sql_mode])
            _read_own_writes(connection.cursor())
        server.dialect.set_isolation_level(connection, "READ COMMITTED")

    _translate_errors(server)
    return server


def _translate_errors(of: sa.Engine) -> None:
    # oslo.db's register_engine would also listen to each commit, which slows every statement down.
    sa.event.listen(of, "handle_error", exc_filters.handler, retval=True)


def _read_own_writes(cursor: Any) -> None:
    """Unless it is told to wait, a member of a Galera cluster reads before it has applied the others' writes."""
    if CONF.database.mysql_wsrep_sync_wait is not None:
        cursor.execute("SET SESSION wsrep_sync_wait = %s", [CONF.database.mysql_wsrep_sync_wait])
    elif cursor.execute("SHOW VARIABLES WHERE Variable_name = 'wsrep_on' AND Value = 'ON'"):
        # 1 is for reads, 2 for updates and deletes, 4 for inserts.
        cursor.execute("SET SESSION wsrep_sync_wait = @@wsrep_sync_wait | 7")


def _sqlite_engine(url: sa.URL) -> sa.Engine:
    # oslo.db's engine would open the file anew for each query.
    if not url.database or url.database == ":memory:":
        raise errors.ConfigurationError("[database] connection must name a file: work is kept across restarts.")
    path = Path(url.database)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not path.exists():
        path.touch(mode=0o600)
    sqlite = sa.create_engine(
        url,
        pool_size=_SQLITE_READERS,
        max_overflow=-1,
        pool_use_lifo=True,
        pool_reset_on_return=None,
        hide_parameters=True,
        connect_args={"timeout": 30},
    )

    @sa.event.listens_for(sqlite, "connect")
    def configure(connection: Any, _record: Any) -> None:
        connection.isolation_level = None
        for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON"):
            connection.execute(f"PRAGMA {pragma}")

    _translate_errors(sqlite)
    return sqlite


def wait_for_server(stop: threading.Event) -> None:
    """At start: try the server again as often as [database] max_retries says, and for ever if it is -1."""
    most_retries, interval = CONF.database.max_retries, CONF.database.retry_interval
    for retries in itertools.count():
        if retries == most_retries:
            # The caller's first query is the last attempt.
            return
        try:
            engine().connect().close()
            return
        except exception.DBConnectionError as error:
            LOG.warning("The database does not answer, and is tried again in %s s: %s", interval, faults.summary(error))
            if stop.wait(interval):
                raise


def limit_waits() -> None:
    """For a service, once the schema is in place: a migration may take as long as it needs."""
    if engine().dialect.name != "sqlite":
        # A thread that waits out outages gets over a dead connection by itself.
        limits.apply(engine(), needs_ping=lambda: not _open.waits_out_outages)


def _connect() -> sa.Connection:
    connection = REACHABILITY.connect(engine())
    try:
        server_clock.follow(connection)
    except BaseException:
        connection.close()
        raise
    return connection


@contextmanager
def waiting_out_outages() -> Iterator[None]:
    """In this block, `db.transaction` and `db.query` wait for a database that is away or has a full disk."""
    before, _open.waits_out_outages = _open.waits_out_outages, True
    try:
        yield
    finally:
        _open.waits_out_outages = before


def waits_out_outages() -> bool:
    return _open.waits_out_outages


def in_transaction() -> bool:
    return _open.connection is not None


def open_connection() -> sa.Connection:
    assert _open.connection is not None, "no transaction is open"
    return _open.connection


@contextmanager
def reading() -> Iterator[sa.Connection]:
    if _open.connection is not None:
        yield _open.connection
    elif engine().dialect.name == "sqlite":
        idle = _idle_sqlite_readers(engine())
        try:
            connection = idle.pop()
        except IndexError:
            connection = _connect()
        try:
            yield connection
        except BaseException:
            connection.close()
            raise
        if len(idle) < _SQLITE_READERS:
            idle.append(connection)
        else:
            connection.close()
    else:
        with _connect() as connection:
            yield connection


@cache
def _idle_sqlite_readers(_of: sa.Engine) -> list[sa.Connection]:
    """Taking a connection from the pool costs more than reading a node. These have no transaction open in SQLite."""
    return []


def _sqlite_transaction() -> AbstractContextManager[sa.Connection]:
    # Two threads that come first at the same moment must not make a writer each.
    with _sqlite_writer_lock:
        return _sqlite_writer(engine()).transaction()


@contextmanager
def _server_transaction() -> Iterator[sa.Connection]:
    try:
        with _connect() as connection:
            yield connection
            with having_effect():
                connection.commit()
    except exception.DBDeadlock as error:
        LOG.info("A transaction gave way to another: %s", error)
        raise faults.Undone from None
    # The report of a failure is not the request taking effect.
    failure = sys.exception()
    if (request := context.get_current()) and (
        not isinstance(failure, DatabaseError) or isinstance(failure, faults.Undone)
    ):
        vars(request)["has_committed"] = True


@contextmanager
def writing() -> Iterator[sa.Connection]:
    """A transaction. Lock a row with `Record.get(lock=True)` before deciding anything from it."""
    if _open.connection is not None:
        yield _open.connection
        return
    committed: list[Callable[[], None]] = []
    undone: list[Callable[[], None]] = []
    try:
        with _sqlite_transaction() if engine().dialect.name == "sqlite" else _server_transaction() as connection:
            _open.connection, _open.after_commit, _open.after_rollback = connection, committed, undone
            try:
                yield connection
            finally:
                _open.connection = None
    except BaseException:
        for callback in reversed(undone):
            callback()
        raise
    finally:
        _open.after_commit = _open.after_rollback = None
    for callback in committed:
        callback()


@contextmanager
def having_effect() -> Iterator[None]:
    """A database error in this block does not show that nothing was done."""
    try:
        yield
    except DatabaseError as error:
        vars(error)["in_doubt"] = True
        raise


def unavailable(error: Exception) -> errors.Error:
    """What a caller is told of a database error. The details, which may hold SQL, go to the log."""
    LOG.error("The database failed: %s", error)
    in_doubt = vars(error).get("in_doubt") or getattr(context.get_current(), "has_committed", False)
    if faults.classify(error) is faults.Fault.DISK:
        cause = "The database's disk is full, or cannot be written to."
        if in_doubt:
            return OutcomeUnknown(f"{cause} See whether the request took effect before repeating it.")
        return errors.Unavailable(f"{cause} Free some space on it, and try again.")
    if in_doubt:
        return OutcomeUnknown(
            "The database was lost during the request. See whether it took effect before repeating it."
        )
    return errors.Unavailable("The database is not available. Try again shortly.")


def after_commit(callback: Callable[[], None]) -> None:
    """Run `callback` once the open transaction has been committed."""
    assert _open.after_commit is not None, "no transaction is open"
    _open.after_commit.append(callback)


def after_rollback(callback: Callable[[], None]) -> None:
    """Run `callback` if the open transaction fails. It undoes in memory what the database undoes in its rows."""
    assert _open.after_rollback is not None, "no transaction is open"
    _open.after_rollback.append(callback)

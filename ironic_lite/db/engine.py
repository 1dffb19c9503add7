"""Connections and transactions. Both nest: inner code joins what its thread has open."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from oslo_db import exception, options
from oslo_db.sqlalchemy import engines, exc_filters

from ironic_lite import errors
from ironic_lite.conf import CONF

LOG = logging.getLogger(__name__)

options.set_defaults(CONF, connection="sqlite:///$state_path/ironic-lite.db")

DatabaseError = (exception.DBError, sa.exc.SQLAlchemyError)


class _Open(threading.local):
    connection: sa.Connection | None = None
    callbacks: list[Callable[[], None]] | None = None


_open = _Open()
# SQLite has one writer. Queueing here is fairer and quicker than its sleeping busy handler.
_sqlite_writer = threading.Lock()


@cache
def engine() -> sa.Engine:
    url = sa.make_url(CONF.database.connection)
    if url.get_backend_name() == "sqlite":
        return _sqlite_engine(url)
    if url.get_backend_name() in ("mysql", "mariadb"):
        url = url.update_query_dict({"charset": "utf8mb4"})
    server = engines.create_engine(
        url.render_as_string(hide_password=False),
        mysql_sql_mode=CONF.database.mysql_sql_mode,
        connection_recycle_time=CONF.database.connection_recycle_time,
        max_pool_size=CONF.database.max_pool_size,
        max_overflow=CONF.database.max_overflow,
        pool_timeout=CONF.database.pool_timeout,
        connection_parameters=CONF.database.connection_parameters,
        thread_checkin=False,
        max_retries=0,
    )
    server.hide_parameters = True
    return server.execution_options(isolation_level="READ COMMITTED")


def _sqlite_engine(url: sa.URL) -> sa.Engine:
    # oslo.db would open the file anew for each query, so only its error translation is used here.
    if not url.database or url.database == ":memory:":
        raise errors.ConfigurationError("[database] connection must name a file: work is kept across restarts.")
    path = Path(url.database)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not path.exists():
        path.touch(mode=0o600)
    sqlite = sa.create_engine(
        url,
        pool_size=16,
        max_overflow=-1,
        pool_use_lifo=True,
        hide_parameters=True,
        connect_args={"timeout": 30},
    )

    @sa.event.listens_for(sqlite, "connect")
    def configure(connection: Any, _record: Any) -> None:
        connection.isolation_level = None
        for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON"):
            connection.execute(f"PRAGMA {pragma}")

    exc_filters.register_engine(sqlite)
    return sqlite


@contextmanager
def reading() -> Iterator[sa.Connection]:
    if _open.connection is not None:
        yield _open.connection
        return
    with engine().connect() as connection:
        yield connection


@contextmanager
def writing() -> Iterator[sa.Connection]:
    """A transaction. Lock a row with `Record.get(lock=True)` before deciding anything from it."""
    if _open.connection is not None:
        yield _open.connection
        return
    is_sqlite = engine().dialect.name == "sqlite"
    callbacks: list[Callable[[], None]] = []
    with _sqlite_writer if is_sqlite else nullcontext(), engine().begin() as connection:
        if is_sqlite:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        _open.connection, _open.callbacks = connection, callbacks
        try:
            yield connection
        finally:
            _open.connection = _open.callbacks = None
    for callback in callbacks:
        callback()


def unavailable(error: Exception) -> errors.Unavailable:
    """What a caller is told of a database error. The details, which may hold SQL, go to the log."""
    LOG.error("The database failed: %s", error)
    return errors.Unavailable("The database is not available. Try again shortly.")


def after_commit(callback: Callable[[], None]) -> None:
    """Run `callback` once the open transaction has been committed."""
    assert _open.callbacks is not None, "no transaction is open"
    _open.callbacks.append(callback)

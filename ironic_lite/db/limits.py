"""Limits on waiting for MariaDB and PostgreSQL, so that a server or a client that hangs holds nobody up for long."""

import ssl
import threading
import time
from collections.abc import Callable, Generator
from functools import cache
from typing import Any, ClassVar

import sqlalchemy as sa
from oslo_db.exception import DBConnectionError

from ironic_lite.db.faults import CannotConnect

# Seconds. A frozen client loses its row locks before those who wait for them give up.
_IDLE_IN_TRANSACTION = 5
_LOCK_WAIT = 8
_READ_TIMEOUT = 10
_PING_TIMEOUT = 1
_CONNECT_TIMEOUT = 3

_SESSION_SETTINGS = {
    "postgresql": f"SET idle_in_transaction_session_timeout = '{_IDLE_IN_TRANSACTION}s'; "
    f"SET lock_timeout = '{_LOCK_WAIT}s'",
    "mysql": f"SET innodb_lock_wait_timeout = {_LOCK_WAIT} /*M!, idle_transaction_timeout = {_IDLE_IN_TRANSACTION} */",
}


class Reachability:
    """While the server is down, one thread at a time tries it, and the others are refused."""

    def __init__(self) -> None:
        self.outages = 0
        self._is_down = False
        self._probe_lock = threading.Lock()

    def connect(self, engine: sa.Engine) -> sa.Connection:
        if self._is_down:
            if not self._probe_lock.acquire(timeout=0.5):
                raise CannotConnect("The server has not answered since the last attempt.")
            try:
                if self._is_down:
                    connection = self._connect(engine)
                    self._is_down = False
                    self.outages += 1
                    return connection
            finally:
                self._probe_lock.release()
        return self._connect(engine)

    def _connect(self, engine: sa.Engine) -> sa.Connection:
        try:
            return engine.connect()
        except (DBConnectionError, sa.exc.OperationalError) as error:
            self._is_down = True
            raise CannotConnect(error) from None


@cache
def _psycopg_connection() -> Any:
    import psycopg

    class Connection(psycopg.Connection[Any]):
        """Adds the read time-out that psycopg lacks, under the attribute name that PyMySQL uses."""

        _read_timeout: float = _READ_TIMEOUT

        def wait(self, gen: Any, *arguments: Any, **options: Any) -> Any:
            return super().wait(self._with_timeout(gen), *arguments, **options)

        def _with_timeout(self, exchange: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
            last_activity, ready = time.monotonic(), None
            try:
                while True:
                    ready = yield exchange.send(ready)
                    if ready:
                        last_activity = time.monotonic()
                    elif time.monotonic() - last_activity > self._read_timeout:
                        self.pgconn.finish()
                        raise psycopg.OperationalError("the server did not answer in time")
            except StopIteration as end:
                return end.value

    return Connection


@cache
def _pymysql_connection() -> Any:
    import pymysql

    class Connection(pymysql.Connection):
        """Without TLS options, PyMySQL would load all the system's certificates for each connection, in 40 ms."""

        _default_context: ClassVar[ssl.SSLContext | None] = None

        def _create_ssl_ctx(self, options: Any) -> Any:
            create = super()._create_ssl_ctx
            if options:
                return create(options)
            Connection._default_context = Connection._default_context or create(options)
            return Connection._default_context

    return Connection


def apply(engine: sa.Engine, needs_ping: Callable[[], bool]) -> None:
    dialect = engine.dialect
    knows_driver = dialect.driver in ("pymysql", "psycopg")

    @sa.event.listens_for(engine, "do_connect")
    def open_connection(_dialect: Any, _record: Any, arguments: Any, options: dict[str, Any]) -> Any:
        options = {"connect_timeout": _CONNECT_TIMEOUT} | options
        if dialect.driver == "pymysql":
            options |= {"read_timeout": _CONNECT_TIMEOUT, "write_timeout": _READ_TIMEOUT}
            connect = _pymysql_connection()
        else:
            connect = _psycopg_connection().connect if dialect.driver == "psycopg" else dialect.connect
        connection = connect(*arguments, **options)
        connection.cursor().execute(_SESSION_SETTINGS.get(dialect.name, _SESSION_SETTINGS["mysql"]))
        connection.commit()
        if knows_driver:
            connection._read_timeout = _READ_TIMEOUT
        return connection

    def ping(connection: Any, do_ping: Any = dialect.do_ping) -> Any:
        connection._read_timeout = _PING_TIMEOUT
        try:
            return not needs_ping() or do_ping(connection)
        finally:
            connection._read_timeout = _READ_TIMEOUT

    if knows_driver:
        dialect.do_ping = ping  # type: ignore[method-assign,assignment]
    engine.dispose()

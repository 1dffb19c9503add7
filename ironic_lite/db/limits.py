"""Limits on waiting for MariaDB and PostgreSQL, so that a server or a client that hangs holds nobody up for long."""

import threading
import time
from collections.abc import Callable, Generator
from functools import cache
from typing import Any

import sqlalchemy as sa
from oslo_db.exception import DBConnectionError

from ironic_lite.db.faults import CannotConnect

# Seconds. A frozen client loses its row locks before those who wait for them give up.
_IDLE_IN_TRANSACTION = 5
_LOCK_WAIT = 8
_ANSWER = 10
_PING = 1
_CONNECT = 3

_SESSION = {
    "postgresql": f"SET idle_in_transaction_session_timeout = '{_IDLE_IN_TRANSACTION}s'; "
    f"SET lock_timeout = '{_LOCK_WAIT}s'",
    "mysql": f"SET innodb_lock_wait_timeout = {_LOCK_WAIT} /*M!, idle_transaction_timeout = {_IDLE_IN_TRANSACTION} */",
}


class Reachability:
    """While the server is away, one thread at a time tries it, and the others are refused."""

    def __init__(self) -> None:
        self.outages = 0
        self._away = False
        self._trying = threading.Lock()

    def connect(self, engine: sa.Engine) -> sa.Connection:
        if self._away:
            if not self._trying.acquire(timeout=0.5):
                raise CannotConnect("The server has not answered since the last attempt.")
            try:
                if self._away:
                    connection = self._connect(engine)
                    self._away = False
                    self.outages += 1
                    return connection
            finally:
                self._trying.release()
        return self._connect(engine)

    def _connect(self, engine: sa.Engine) -> sa.Connection:
        try:
            return engine.connect()
        except (DBConnectionError, sa.exc.OperationalError) as error:
            self._away = True
            raise CannotConnect(error) from None


@cache
def _psycopg_connection() -> Any:
    import psycopg

    class Connection(psycopg.Connection[Any]):
        """psycopg has no read time-out. This one has the name of PyMySQL's."""

        _read_timeout: float = _ANSWER

        def wait(self, gen: Any, *arguments: Any, **options: Any) -> Any:
            return super().wait(self._bounded(gen), *arguments, **options)

        def _bounded(self, exchange: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
            heard_at, ready = time.monotonic(), None
            try:
                while True:
                    ready = yield exchange.send(ready)
                    if ready:
                        heard_at = time.monotonic()
                    elif time.monotonic() - heard_at > self._read_timeout:
                        self.pgconn.finish()
                        raise psycopg.OperationalError("the server did not answer in time")
            except StopIteration as end:
                return end.value

    return Connection


def apply(engine: sa.Engine, needs_ping: Callable[[], bool]) -> None:
    dialect = engine.dialect
    knows_driver = dialect.driver in ("pymysql", "psycopg")

    @sa.event.listens_for(engine, "do_connect")
    def connect(_dialect: Any, _record: Any, arguments: Any, options: dict[str, Any]) -> Any:
        options = {"connect_timeout": _CONNECT} | options
        if dialect.driver == "pymysql":
            options |= {"read_timeout": _CONNECT, "write_timeout": _ANSWER}
        opener: Any = _psycopg_connection() if dialect.driver == "psycopg" else dialect
        connection = opener.connect(*arguments, **options)
        connection.cursor().execute(_SESSION.get(dialect.name, _SESSION["mysql"]))
        connection.commit()
        if knows_driver:
            connection._read_timeout = _ANSWER
        return connection

    def ping(connection: Any, do_ping: Any = dialect.do_ping) -> Any:
        connection._read_timeout = _PING
        try:
            return not needs_ping() or do_ping(connection)
        finally:
            connection._read_timeout = _ANSWER

    if knows_driver:
        dialect.do_ping = ping  # type: ignore[method-assign,assignment]
    engine.dispose()

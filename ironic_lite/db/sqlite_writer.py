"""SQLite's one writer. Transactions that queue for it share a commit, and so a flush to disk.

Each runs in a savepoint, so one that fails undoes only itself. None returns before the commit is on the disk.
"""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa

from ironic_lite.db.faults import Undone

# A batch that is this many seconds old takes no further transaction, so that its first one does not wait long.
_LONGEST_BATCH = 0.02


class _Batch:
    """The transactions of one commit."""

    def __init__(self) -> None:
        self.closes_at = time.monotonic() + _LONGEST_BATCH
        self.has_ended = threading.Event()
        self.is_committed = False


class Writer:
    """Writers take turns on one connection. That is fairer than SQLite's sleeping busy handler, and keeps its cache."""

    def __init__(self, engine: sa.Engine) -> None:
        self._connection = engine.connect()
        # What a savepoint must remember would otherwise go to a temporary file.
        self._connection.exec_driver_sql("PRAGMA temp_store=MEMORY")
        self._turn = threading.Lock()
        self._queued: set[int] = set()
        self._batch: _Batch | None = None

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        """Raises Undone if a fault in another transaction of the batch took this one with it."""
        self._queued.add(threading.get_ident())
        failure = None
        with self._turn:
            self._queued.discard(threading.get_ident())
            is_first = self._batch is None
            batch = self._batch = self._batch or _Batch()
            try:
                self._connection.exec_driver_sql("BEGIN IMMEDIATE" if is_first else "SAVEPOINT member")
                try:
                    yield self._connection
                except BaseException as error:
                    if is_first or not self._undo_last():
                        raise
                    failure = error
                # Whoever is queued will get the turn, and then ends the batch or leaves that to the next.
                if not self._queued or time.monotonic() > batch.closes_at or not self._driver.in_transaction:
                    self._commit(batch)
            except BaseException:
                self._roll_back(batch)
                raise
        # A failure waits too: it may rest on what the others wrote, such as a name that is now taken.
        batch.has_ended.wait()
        if not batch.is_committed:
            raise Undone
        if failure:
            raise failure

    @property
    def _driver(self) -> sqlite3.Connection:
        driver = self._connection.connection.dbapi_connection
        assert isinstance(driver, sqlite3.Connection)
        return driver

    def _undo_last(self) -> bool:
        """False if SQLite has undone the whole batch already, as it may when the disk is full."""
        if self._connection.invalidated or not self._driver.in_transaction:
            return False
        self._connection.exec_driver_sql("ROLLBACK TO member")
        return True

    def _commit(self, batch: _Batch) -> None:
        # The driver's commit would say nothing if SQLite had undone the transaction. This statement fails then.
        self._connection.exec_driver_sql("COMMIT")
        self._batch, batch.is_committed = None, True
        batch.has_ended.set()

    def _roll_back(self, batch: _Batch) -> None:
        self._batch = None
        batch.has_ended.set()
        self._connection.rollback()

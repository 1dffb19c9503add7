"""Transactions that outlast an outage or a deadlock, for code that cannot be run again: a step on real hardware."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import sqlalchemy as sa
import tenacity
from oslo_db import exception

LOG = logging.getLogger(__name__)

_PASSING = (exception.DBConnectionError, exception.DBDeadlock, sa.exc.OperationalError, sa.exc.TimeoutError)

# Locks a row again and writes it anew. It is told whether a commit was sent, and says whether that took effect.
Redo = Callable[[bool], bool]


class _Committed(Exception):
    """The commit whose answer was lost had taken effect."""


class PatientConnection:
    """Stands in for a connection. If its transaction is lost, it waits, and makes the same writes in a new one.

    What was decided from a locked row holds only if someone vouches for the row, with `cover`.
    Otherwise the error is raised after all.
    """

    def __init__(self, connect: Callable[[], sa.Connection]) -> None:
        self._connect = connect
        self._connection: sa.Connection | None = None
        self._writes: list[tuple[Any, Any]] = []
        self._covers: list[tuple[sa.Table, Redo]] = []
        self._locks = 0
        self._redoing = self._commit_sent = False

    def cover(self, table: sa.Table, redo: Redo) -> None:
        """For the row of `table` that was just locked."""
        self._covers.append((table, redo))

    def execute(self, statement: Any, parameters: Any = None) -> Any:
        if self._redoing and self._connection:
            return self._connection.execute(statement, parameters)
        covered = statement.is_update and any(statement.table is table for table, _ in self._covers)

        def attempt(connection: sa.Connection, is_new: bool) -> Any:
            # A new transaction has had the covered row written already, merged with what others wrote.
            return None if covered and is_new else connection.execute(statement, parameters)

        result = self._persist(attempt)
        if statement.is_dml and not covered:
            self._writes.append((statement, parameters))
        self._locks += getattr(statement, "_for_update_arg", None) is not None
        return result

    def scalar(self, statement: Any, parameters: Any = None) -> Any:
        return self.execute(statement, parameters).scalar()

    def scalars(self, statement: Any, parameters: Any = None) -> Any:
        return self.execute(statement, parameters).scalars()

    def commit(self) -> None:
        def attempt(connection: sa.Connection, _is_new: bool) -> None:
            self._commit_sent = True
            connection.commit()

        with suppress(_Committed):
            self._persist(attempt)

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            with suppress(*_PASSING):
                connection.close()

    def _persist(self, action: Callable[[sa.Connection, bool], Any]) -> Any:
        is_new = self._connection is None

        def attempt() -> Any:
            try:
                return action(self._connection or self._reopen(), is_new)
            except _PASSING:
                self.close()
                raise

        def may_repeat(error: BaseException) -> bool:
            nonlocal is_new
            if not isinstance(error, _PASSING) or self._locks > len(self._covers):
                return False
            if not is_new:
                LOG.warning("A transaction was cut short, and will be made again: %s", error)
            is_new = True
            return True

        try:
            return attempt()
        except _PASSING as error:
            if not may_repeat(error):
                raise
        pauses = tenacity.wait_random_exponential(multiplier=0.02, max=1)
        return tenacity.Retrying(retry=tenacity.retry_if_exception(may_repeat), wait=pauses)(attempt)

    def _reopen(self) -> sa.Connection:
        connection = self._connection = self._connect()
        self._redoing = True
        try:
            if any(redo(self._commit_sent) for _, redo in self._covers):
                raise _Committed
            for statement, parameters in self._writes:
                connection.execute(statement, parameters)
        except exception.DBDuplicateEntry:
            if self._commit_sent:
                raise _Committed from None
            raise
        finally:
            self._redoing = False
        return connection

"""Transactions as short functions, which are run again after a fault that passes."""

import logging
import random
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import sqlalchemy as sa
from oslo_db.exception import DBDuplicateEntry, DBReferenceError

from ironic_lite import errors
from ironic_lite.db import engine, faults
from ironic_lite.db.faults import Fault
from ironic_lite.db.watching import current_watcher

LOG = logging.getLogger(__name__)

T = TypeVar("T")

# Seconds for which a request tries again after deadlocks. A conductor's worker has no such limit.
_DEADLOCK_RETRY_SECONDS = 5
# A server hangs up on a statement that it will never take, such as one that is too large.
# So a transaction that loses this many fresh connections in a row is itself the cause.
_MOST_LOST_CONNECTIONS = 12
_MOST_PREPARATIONS = 20
_LONGEST_PAUSE = 1.0


class NeedsPreparation(Exception):
    """Raised inside a transaction that has met slow work, which would hold up other writers.

    The transaction is undone, `prepare` is called outside it, and the transaction is run again.
    """

    def __init__(self, prepare: Callable[[], object]) -> None:
        super().__init__("This transaction must be run by db.transaction, which can prepare it and run it again.")
        self.prepare = prepare


class WriteRefused(errors.Error):
    """The database is there, but will never take this transaction."""


class _Preparations(threading.local):
    left = 0


_preparations = _Preparations()


def prepare_outside(prepare: Callable[[], object]) -> None:
    """Call `prepare`, which is slow and keeps its result. An open transaction is undone first, and then run again.

    Other writers may keep changing the rows that `prepare` works on. So on a transaction's last run it is called
    inside after all, and the transaction ends.
    """
    if _preparations.left:
        raise NeedsPreparation(prepare)
    prepare()


def transaction(work: Callable[[], T]) -> T:
    """Run `work` in a transaction, or in the one that this thread has open.

    `work` is run again after a deadlock. Inside `waiting_out_outages` it is also run again after a lost connection or
    a full disk, and then the first run may have been committed. So it must be safe to run twice, and must do no I/O.
    Lock a row with `Record.get(lock=True)` before deciding anything from it.
    """
    if engine.in_transaction():
        return work()
    watcher = current_watcher()

    def attempt(run: int) -> T:
        with engine.writing():
            _preparations.left = _MOST_PREPARATIONS - run
            try:
                return watcher.around(work) if watcher else work()
            finally:
                _preparations.left = 0

    for run in range(1, _MOST_PREPARATIONS + 1):
        try:
            return _with_retries(partial(attempt, run))
        except NeedsPreparation as needed:
            prepare = needed.prepare
        prepare()
    raise errors.Conflict("Other requests keep changing the same records. Try again.")


def execute(statement: Any, parameters: Any = None) -> sa.CursorResult[Any]:
    """Run one statement that writes, as a transaction of its own or as a part of the open one."""
    if engine.in_transaction():
        if watcher := current_watcher():
            watcher.on_statement(statement)
        return engine.open_connection().execute(statement, parameters)
    return transaction(lambda: execute(statement, parameters))


def query(statement: Any, parameters: Any = None) -> Sequence[sa.Row[*tuple[Any, ...]]]:
    """The rows of one statement that reads. Inside a transaction it sees that transaction's writes."""
    return read(lambda connection: connection.execute(statement, parameters).all())


def read(fetch: Callable[[sa.Connection], T]) -> T:
    """Call `fetch` with the connection of the open transaction, or else with one of its own."""
    if engine.in_transaction():
        return fetch(engine.open_connection())

    def attempt() -> T:
        with engine.reading() as connection:
            return fetch(connection)

    return _with_retries(attempt)


def _with_retries(attempt: Callable[[], T]) -> T:
    began, failures, lost_connections = time.monotonic(), 0, 0
    while True:
        try:
            return attempt()
        except engine.DatabaseError as error:
            fault = faults.classify(error)
            if isinstance(error, DBDuplicateEntry | DBReferenceError):
                # The caller knows what these mean for its records.
                raise
            if not engine.waits_out_outages():
                if fault is not Fault.DEADLOCK or time.monotonic() > began + _DEADLOCK_RETRY_SECONDS:
                    raise
            else:
                lost_connections = lost_connections + 1 if fault is Fault.CONNECTION_LOST else 0
                if fault is Fault.PERMANENT or lost_connections >= _MOST_LOST_CONNECTIONS:
                    LOG.error("The database refuses a transaction: %s", error)
                    raise WriteRefused(f"The database refuses the change ({faults.summary(error)}).") from None
                if not failures:
                    LOG.warning("A transaction was cut short, and will be made again: %s", error)
        failures += 1
        time.sleep(random.uniform(0, min(0.01 * 2 ** min(failures, 10), _LONGEST_PAUSE)))

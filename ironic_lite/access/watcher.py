"""Watching the transactions of one request, in the API and in the conductor that it calls.

The transaction that accepts the request begins with the check of If-Match, and ends with the audit record.
So no route has to do anything for either.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import msgspec
from oslo_context.context import RequestContext

from ironic_lite import db
from ironic_lite.access import audit, changes
from ironic_lite.access.etags import Precondition
from ironic_lite.db.tables.outbox import outbox
from ironic_lite.db.tables.rpc_values import rpc_values
from ironic_lite.db.watching import Action
from ironic_lite.objects import Record

T = TypeVar("T")


class _Handover(msgspec.Struct):
    entry: audit.Entry | None = None
    precondition: Precondition | None = None


class RequestWatcher:
    """Implements `db.watching.Watcher`."""

    def __init__(
        self, entry: audit.Entry | None, precondition: Precondition | None, *, is_shared: bool = False
    ) -> None:
        self.entry, self.precondition = entry, precondition
        # Whether another process has the request too, and may write its record.
        self._is_shared = is_shared
        self._is_accepted = self._has_written = False
        self._changes: list[bytes] = []

    def around(self, work: Callable[[], T]) -> T:
        self._has_written = False
        if self.precondition:
            self.precondition.lock_and_check()
        result = work()
        if self._has_written:
            if self.entry and (self._changes or not self._is_accepted):
                audit.store(self.entry, self._changes, may_exist=self._is_shared or self._is_accepted)
            db.after_commit(self._on_commit)
        return result

    def _on_commit(self) -> None:
        # From here on, the request's own change would make its tag stale.
        self._is_accepted, self.precondition = True, None
        self._changes.clear()

    def on_statement(self, statement: Any) -> None:
        # Neither of these accepts the request: a large argument is stored to send a call, and a failure has events too.
        if getattr(statement, "table", None) not in (rpc_values, outbox):
            self._has_written = True

    def on_record(self, record: Record, action: Action) -> None:
        if self.entry and len(self._changes) < audit.MOST_CHANGES and (change := changes.describe(record, action)):
            self.entry.is_about(record)
            self._changes.append(change)
            db.after_rollback(self._changes.pop)  # type: ignore[arg-type]

    def finish(self, status: int, *, must_record: bool) -> None:
        """Give the record the status that the request has ended with. The watcher must be off the context by now."""
        if not (entry := self.entry):
            return
        stored = entry.status if self._is_accepted else audit.stored_status(entry) if self._is_shared else None
        if self._changes or (must_record if stored is None else stored != status):
            entry.status = status
            db.transaction(lambda: audit.store(entry, self._changes, may_exist=True, is_final=True))

    def hand_over(self) -> Any:
        self._is_shared = True
        return msgspec.to_builtins(_Handover(self.entry, self.precondition))


def attach(caller: RequestContext, watcher: RequestWatcher | None) -> None:
    vars(caller)["watcher"] = watcher


def for_message(caller: RequestContext) -> dict[str, Any]:
    """What a call to a conductor carries, so that the conductor's transactions are watched too."""
    watcher: RequestWatcher | None = getattr(caller, "watcher", None)
    return {"watcher": watcher.hand_over()} if watcher else {}


def from_message(caller: RequestContext, message: dict[str, Any]) -> None:
    if "watcher" in message:
        given = msgspec.convert(message["watcher"], _Handover)
        attach(caller, RequestWatcher(given.entry, given.precondition, is_shared=True))

"""How the transactions of a request are watched, for its If-Match and its audit record.

The watcher is an attribute of the request's context, so whatever the request writes is covered, in whichever process.
"""

from collections.abc import Callable
from typing import Any, Literal, Protocol, TypeVar

from oslo_context import context

T = TypeVar("T")

Action = Literal["create", "update", "delete"]


class Watcher(Protocol):
    def around(self, work: Callable[[], T]) -> T:
        """Run the work of a transaction that has just begun."""

    def on_statement(self, statement: Any) -> None:
        """A statement that writes is about to run."""

    def on_record(self, record: Any, action: Action) -> None:
        """A Record is about to be written. It still knows its stored values."""


def current_watcher() -> Watcher | None:
    return getattr(context.get_current(), "watcher", None)

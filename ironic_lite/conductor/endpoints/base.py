"""What all endpoints share."""

import functools
import typing
from collections.abc import Callable
from typing import Any, TypeVar, cast

import msgspec
import oslo_messaging as messaging

from ironic_lite import db, errors, redaction
from ironic_lite.conductor.scheduler import Scheduler
from ironic_lite.pause import HARMLESS_CALLS, PAUSE
from ironic_lite.rpc import transport

Method = TypeVar("Method", bound=Callable[..., Any])


class Endpoint:
    """A subclass implements one of the protocols of `rpc.calls`, with `@rpc` on each method."""

    target = messaging.Target(version=transport.VERSION)

    def __init__(self, scheduler: Scheduler) -> None:
        self.scheduler = scheduler
        self.tasks = scheduler.tasks
        self.drivers = scheduler.tasks.drivers

    def start(self) -> None:
        """The conductor is registered, and about to take calls."""


def rpc(method: Method) -> Method:
    """Offer a method over RPC. It gets its arguments in their declared types, and its errors reach the API's caller."""
    types = typing.get_type_hints(method)

    @functools.wraps(method)
    def endpoint(self: Endpoint, call: transport.Call, **arguments: Any) -> Any:
        try:
            try:
                if method.__name__ not in HARMLESS_CALLS:
                    PAUSE.require_off()
                if call.is_stale:
                    raise errors.Unavailable("The request waited too long for its conductor. Try again.")
                return method(self, **{name: msgspec.convert(value, types[name]) for name, value in arguments.items()})
            except db.DatabaseError as error:
                raise db.unavailable(error) from None
            except errors.Error as error:
                raise errors.portable(error, redaction.text(str(error), arguments)) from None
        except errors.Error:
            raise messaging.ExpectedException from None

    return cast(Method, messaging.expose(endpoint))

"""What all endpoints share."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import oslo_messaging as messaging

from ironic_lite import db, errors, redaction
from ironic_lite.conductor.scheduler import Scheduler
from ironic_lite.rpc import transport

Method = TypeVar("Method", bound=Callable[..., Any])


class Part:
    """It may have `@rpc` methods, and futurist's `@periodic` ones."""

    target = messaging.Target(version=transport.VERSION)

    def __init__(self, scheduler: Scheduler) -> None:
        self.scheduler = scheduler
        self.leases = scheduler.leases
        self.drivers = scheduler.leases.drivers

    def start(self) -> None:
        """The conductor is registered, and about to take calls."""

    def stop(self) -> None:
        """The conductor's nodes are at rest."""


def rpc(method: Method) -> Method:
    """Offer a method over RPC. Its errors reach the API's caller, without secrets."""

    @functools.wraps(method)
    def endpoint(self: Part, call: transport.Call, **arguments: Any) -> Any:
        try:
            try:
                if call.is_stale:
                    raise errors.Unavailable("The request waited too long for its conductor. Try again.")
                return method(self, **arguments)
            except db.DatabaseError as error:
                raise db.unavailable(error) from None
            except errors.Error as error:
                raise errors.portable(error, redaction.text(str(error), arguments)) from None
        except errors.Error:
            raise messaging.ExpectedException from None

    return cast(Method, messaging.expose(endpoint))

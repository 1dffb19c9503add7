"""Writing events to the outbox."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from oslo_context import context

from ironic_lite import clock, db, errors
from ironic_lite.conf import CONF
from ironic_lite.db.tables.outbox import outbox
from ironic_lite.notifications import payloads
from ironic_lite.objects import Node, Record

API = "ironic-api"
CONDUCTOR = "ironic-conductor"

_INSERT = outbox.insert()


def emit(record: Record, action: str, status: str, *, service: str = CONDUCTOR, **extras: Any) -> None:
    """Write baremetal.<resource>.<action>.<status>, in the open transaction if there is one."""
    _write([_event(record, action, status, service, extras)])


@contextmanager
def change(action: str, *, service: str = API) -> Iterator[Callable[[Record], None]]:
    """A transaction that is reported by `start` and `end`, or by `start` and `error`.

    Call the function that it yields with the record, as it is meant to become, before writing it.
    Both events are written together, so that a change costs one commit.
    """
    started: list[tuple[Record, dict[str, Any]]] = []

    def start(record: Record) -> None:
        started.append((record, _event(record, action, "start", service, {})))

    try:
        with db.writing():
            yield start
            for record, event in started:
                _write([event, _event(record, action, "end", service, {})])
    except (errors.Error, *db.DatabaseError):
        for record, event in started:
            _write([event, _event(record, action, "error", service, {})])
        raise


def _event(record: Record, action: str, status: str, service: str, extras: dict[str, Any]) -> dict[str, Any]:
    resource, payload = payloads.for_event(record, action)
    caller = context.get_current()
    return {
        "created_at": clock.now(),
        "message_id": str(uuid.uuid4()),
        "event_type": f"baremetal.{resource}.{action}.{status}",
        "priority": "ERROR" if status == "error" else "INFO",
        "publisher_id": f"{service}.{CONF.host}",
        "request_id": caller and caller.request_id,
        "node_uuid": record.uuid if isinstance(record, Node) else getattr(record, "node_uuid", None),
        "owner": getattr(record, "owner", None),
        "lessee": getattr(record, "lessee", None),
        "payload": payload.primitive(record, extras),
    }


def _write(events: list[dict[str, Any]]) -> None:
    with db.writing() as connection:
        connection.execute(_INSERT, events)

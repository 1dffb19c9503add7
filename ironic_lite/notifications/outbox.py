"""Writing events to the outbox."""

import uuid
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, TypeVar

import sqlalchemy as sa
from oslo_context import context

from ironic_lite import clock, db, errors
from ironic_lite.conf import CONF
from ironic_lite.db import engine
from ironic_lite.db.tables.nodes import nodes
from ironic_lite.db.tables.outbox import outbox
from ironic_lite.notifications import bus, feed, payloads
from ironic_lite.objects import Node, Record

API = "ironic-api"
CONDUCTOR = "ironic-conductor"

Event = dict[str, Any]
# Takes a record as it is meant to become, before it is written.
Start = Callable[[Record], None]
T = TypeVar("T")

_INSERT = db.PreparedWrite(outbox.insert().inline())
_TENANTS = db.PreparedSelect(sa.select(nodes.c.owner, nodes.c.lessee).where(nodes.c.uuid == sa.bindparam("uuid")))


def emit(record: Record, action: str, status: str, *, service: str = CONDUCTOR, **extras: Any) -> None:
    """Write baremetal.<resource>.<action>.<status>, in the open transaction if there is one."""
    events = [_event(record, action, status, service, extras)]
    with ExitStack() as stack:
        try:
            stack.enter_context(db.writing())
        except db.DatabaseError:
            # No transaction was open, so no change is undone.
            if status not in ("start", "error"):
                raise
            bus.send_unstored(events)
        else:
            _write(record, events)


def report_change(action: str, work: Callable[[Start], T], *, service: str = API, about: Record | None = None) -> T:
    """Run `work(start)` with `db.transaction`, and report it by a `start` event and then an `end` or `error` event.

    `work` calls `start` with each record before it writes that record. It must be safe to run twice, and only its last
    run is reported. The `start` and `end` events are stored with the change, so that all three cost one commit.
    `about` is the record to report if the database fails before `start` is called.
    """
    started: list[tuple[Record, Event]] = []

    def start(record: Record) -> None:
        if record.has_notifications:
            started.append((record, _event(record, action, "start", service, {})))

    def attempt() -> T:
        started.clear()
        result = work(start)
        for record, event in started:
            _write(record, [event, _event(record, action, "end", service, {})])
        return result

    if engine.in_transaction():
        # A failure undoes the outer transaction, and is reported by whoever opened that.
        return attempt()
    try:
        return db.transaction(attempt)
    except errors.NodeLocked:
        # Nothing has begun: the caller waits for the lock and tries again.
        raise
    except Exception as error:
        if about and not started and isinstance(error, db.DatabaseError):
            start(about)
        for record, event in started:
            _report_failure(record, [event, _event(record, action, "error", service, {})])
        raise


def _report_failure(record: Record, events: list[Event]) -> None:
    try:
        db.transaction(lambda: _write(record, events, failed=True))
    except (*db.DatabaseError, db.WriteRefused):
        bus.send_unstored(events)


def _event(record: Record, action: str, status: str, service: str, extras: dict[str, Any]) -> Event:
    payload = payloads.for_event(record, action)
    caller = context.get_current()
    priority = "ERROR" if status == "error" else "INFO"
    return {
        "created_at": clock.now(),
        "message_id": str(uuid.uuid4()),
        "event_type": f"baremetal.{payload.resource}.{action}.{status}",
        "priority": priority,
        "publisher_id": f"{service}.{CONF.host}",
        "request_id": caller and caller.request_id,
        "payload": payload.primitive(record, extras),
        "for_bus": bus.takes(priority),
    }


def _write(record: Record, events: list[Event], *, failed: bool = False) -> None:
    node_uuid = record.uuid if isinstance(record, Node) else getattr(record, "node_uuid", None)
    # A change that failed has given the node to nobody, so the stored tenants count.
    if isinstance(record, Node) and (record.is_new or not failed):
        owner, lessee = record.owner, record.lessee
    else:
        owner, lessee = next(iter(_TENANTS.rows({"uuid": node_uuid}) if node_uuid else ()), (None, None))
    _INSERT.run(*(event | {"node_uuid": node_uuid, "owner": owner, "lessee": lessee} for event in events))
    db.after_commit(feed.COMMITS.announce)

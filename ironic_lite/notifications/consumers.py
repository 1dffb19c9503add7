"""The named consumers of the outbox, and their stored cursors."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa
from oslo_db.exception import DBDuplicateEntry

from ironic_lite import clock, db
from ironic_lite.db.tables.jobs import job_leases
from ironic_lite.db.tables.outbox import consumers, outbox, relay
from ironic_lite.db.tables.webhooks import webhooks
from ironic_lite.notifications import feed


@dataclass(frozen=True, eq=False)
class Consumer:
    name: str
    # Selects the rows of the outbox that are for this consumer.
    wants: sa.ColumnElement[bool]
    # Seconds for which its events are still kept once no conductor runs it. None means for ever.
    inactive_after: float | None = None


# An event is marked for the bus only while a bus is configured, so nothing piles up without one.
BUS = Consumer("bus", outbox.c.for_bus == sa.true())
NOVA = Consumer(
    "nova",
    outbox.c.event_type.in_(("baremetal.node.power_set.end", "baremetal.node.power_state_corrected.success")),
    inactive_after=24 * 3600,
)
CONSUMERS = (BUS, NOVA)

# Seconds between two writes that say that a consumer is still being run.
_RENEWAL_INTERVAL = 600
_CURSOR = consumers.select().where(consumers.c.name == sa.bindparam("name"))


@dataclass(frozen=True)
class Cursor:
    consumer: Consumer
    # The consumer is owed no event up to this sequence number.
    delivered: int
    is_active: bool
    # How many events were removed before the consumer had taken them.
    dropped: int


def of_webhook(uuid: str, patterns: Iterable[str]) -> Consumer:
    return Consumer(f"webhook {uuid}", sa.or_(*map(feed.of_type, patterns)))


def _webhooks(*conditions: sa.ColumnElement[bool]) -> list[Consumer]:
    rows = db.query(sa.select(webhooks.c.uuid, webhooks.c.events).where(*conditions))
    return [of_webhook(row.uuid, row.events) for row in rows]


def _cursors_of(chosen: Iterable[Consumer]) -> list[Cursor]:
    return [
        Cursor(consumer, row.delivered, row.active_until is None or row.active_until > clock.now(), row.dropped)
        for consumer in chosen
        for row in db.query(_CURSOR, {"name": consumer.name})
    ]


def cursors() -> list[Cursor]:
    """Of the consumers that have ever been run."""
    return _cursors_of([*CONSUMERS, *_webhooks()])


def webhook_cursor(uuid: str) -> Cursor | None:
    """None if the webhook has been deleted."""
    return next(iter(_cursors_of(_webhooks(webhooks.c.uuid == uuid))), None)


def add(consumer: Consumer) -> None:
    """Inside a transaction: start a cursor after the last event that has a number."""
    newest = db.query(sa.select(sa.func.max(feed.sequence())))[0][0]
    db.execute(consumers.insert().values(name=consumer.name, delivered=newest or 0))


def remove(consumer: Consumer) -> None:
    """Inside a transaction: forget its cursor, and the lease of its job."""
    db.execute(job_leases.delete().where(job_leases.c.name == consumer.name))
    db.execute(consumers.delete().where(consumers.c.name == consumer.name))


def record_drop(consumer: Consumer, count: int, last: int) -> None:
    """Inside a transaction: it will never get `count` events, up to the number `last`."""
    db.execute(consumers.update().where(consumers.c.name == consumer.name).values(dropped=consumers.c.dropped + count))
    advance(consumer, last)


def activate(consumer: Consumer) -> int:
    """Record that the consumer is being run, and return its cursor. A new one starts at the oldest event."""
    until = None if consumer.inactive_after is None else clock.after(consumer.inactive_after)
    for row in db.query(_CURSOR, {"name": consumer.name}):
        if until and (until - row.active_until).total_seconds() > _RENEWAL_INTERVAL:
            db.execute(consumers.update().where(consumers.c.name == consumer.name).values(active_until=until))
        return int(row.delivered)
    with suppress(DBDuplicateEntry):
        db.execute(consumers.insert().values(name=consumer.name, delivered=0, active_until=until))
    return 0


def advance(consumer: Consumer, sequence: int) -> None:
    """Inside a transaction. A cursor never moves back."""
    behind = (consumers.c.name == consumer.name, consumers.c.delivered < sequence)
    db.execute(consumers.update().where(*behind).values(delivered=sequence))
    if consumer is BUS:
        db.execute(relay.update().where(relay.c.delivered < sequence).values(delivered=sequence))


def first_owed(cursor: Cursor, last: int) -> tuple[int, datetime] | None:
    """The number and time of the oldest event that the consumer has not taken, up to the number `last`."""
    sequence = feed.sequence()
    owed = sa.select(sequence, outbox.c.created_at).where(
        cursor.consumer.wants, sequence.between(cursor.delivered + 1, last)
    )
    rows = db.query(owed.order_by(sequence).limit(1))
    return (rows[0][0], rows[0][1]) if rows else None


def count_owed(cursor: Cursor, last: int) -> int:
    in_range = feed.sequence().between(cursor.delivered + 1, last)
    return int(db.query(sa.select(sa.func.count()).where(cursor.consumer.wants, in_range))[0][0])


def backlogs() -> dict[str, int]:
    """How many events each active consumer has not taken."""
    newest = feed.bounds()[1]
    return {cursor.consumer.name: count_owed(cursor, newest) for cursor in cursors() if cursor.is_active}

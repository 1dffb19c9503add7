"""The named consumers of the outbox, and their stored cursors."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa
from oslo_db.exception import DBDuplicateEntry

from ironic_lite import clock, db
from ironic_lite.db.tables.outbox import consumers, outbox, relay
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
_CURSOR = sa.select(consumers.c.delivered, consumers.c.active_until).where(consumers.c.name == sa.bindparam("name"))


@dataclass(frozen=True)
class Cursor:
    consumer: Consumer
    # The consumer is owed no event up to this sequence number.
    delivered: int
    is_active: bool


def cursors() -> list[Cursor]:
    """Of the consumers that have ever been run."""
    return [
        Cursor(consumer, delivered, active_until is None or active_until > clock.now())
        for consumer in CONSUMERS
        for delivered, active_until in db.query(_CURSOR, {"name": consumer.name})
    ]


def activate(consumer: Consumer) -> int:
    """Record that the consumer is being run, and return its cursor. A new one starts at the oldest event."""
    until = None if consumer.inactive_after is None else clock.after(consumer.inactive_after)
    for delivered, stored_until in db.query(_CURSOR, {"name": consumer.name}):
        if until and (until - stored_until).total_seconds() > _RENEWAL_INTERVAL:
            db.execute(consumers.update().where(consumers.c.name == consumer.name).values(active_until=until))
        return int(delivered)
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

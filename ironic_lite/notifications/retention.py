"""Keeping the outbox within bounds."""

import logging

import sqlalchemy as sa

from ironic_lite import clock, db
from ironic_lite.conf import CONF
from ironic_lite.db.tables.outbox import outbox
from ironic_lite.notifications import feed, relay

LOG = logging.getLogger(__name__)

_REMOVED_AT_ONCE = 1000
_USUAL_DELAY = 5


def trim() -> None:
    """Remove the oldest events. The newest always stays, so that its number is not given again."""
    limits, sequence = CONF.notifications, feed.sequence()
    removed, newest = feed.bounds()
    young = sa.select(sequence).where(sequence > removed, outbox.c.created_at > clock.after(-limits.max_age))
    with db.reading() as connection:
        first_young = connection.scalar(young.order_by(sequence).limit(1))
    expired = max(newest - limits.max_count, min(first_young or newest, newest) - 1)
    settled = _review_backlog(newest)
    last = min(expired, max(settled, newest - limits.max_backlog))
    for start in range(removed, last, _REMOVED_AT_ONCE):
        end = min(start + _REMOVED_AT_ONCE, last)
        if end > settled and (lost := _owed(max(start, relay.delivered()), end).waiting):
            LOG.error("%s notifications up to number %s are dropped unsent: max_backlog is exceeded", lost, end)
        with feed.autocommit() as connection:
            connection.execute(outbox.delete().where(sequence <= end))


def _owed(after: int, last: int) -> sa.Row:
    sequence = feed.sequence()
    query = sa.select(
        sa.func.count().label("waiting"),
        sa.func.min(sequence).label("first"),
        sa.func.min(outbox.c.created_at).label("since"),
    )
    with db.reading() as connection:
        return connection.execute(query.where(sequence > after, sequence <= last, outbox.c.for_bus)).one()


def _review_backlog(newest: int) -> int:
    """The number up to which the bus is owed nothing."""
    delivered = relay.delivered()
    backlog = _owed(delivered, newest)
    if backlog.waiting and backlog.since < clock.after(-_USUAL_DELAY):
        LOG.warning("%s notifications wait for the bus, the oldest since %s UTC", backlog.waiting, backlog.since)
    settled = backlog.first - 1 if backlog.waiting else newest
    if settled > delivered:
        # Without a bus nobody else moves the mark, and each review would read the whole outbox.
        relay.mark_delivered(settled)
    return int(settled)

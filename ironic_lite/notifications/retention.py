"""Keeping the outbox within bounds."""

import logging
from dataclasses import replace
from functools import partial

import sqlalchemy as sa

from ironic_lite import clock, db
from ironic_lite.conf import CONF
from ironic_lite.db.job_leases import JobLease
from ironic_lite.db.tables.outbox import outbox
from ironic_lite.notifications import consumers, feed, sizes
from ironic_lite.notifications.consumers import Cursor

LOG = logging.getLogger(__name__)

# Seconds that an event may wait for a consumer before that is worth a warning.
_USUAL_DELAY = 5


def trim(lease: JobLease) -> None:
    """Remove the oldest events. The newest always stays, so that its number is not given again."""
    limits = CONF.notifications
    removed, newest = feed.bounds()
    if not newest:
        return
    sizes.measure_new_events(lease, newest)
    cursors = [_pass_unwanted_events(lease, cursor, newest) for cursor in consumers.cursors()]
    active = [cursor for cursor in cursors if cursor.is_active]

    # Each of these is the number up to which a rule lets events go.
    expired = max(_last_too_old(newest), newest - limits.max_count, sizes.last_beyond(limits.max_size_mib * sizes.MIB))
    taken_by_all = min((cursor.delivered for cursor in active), default=newest)
    beyond_backlog = 0
    if taken_by_all < expired:
        beyond_backlog = max(newest - limits.max_backlog, sizes.last_beyond(limits.max_backlog_mib * sizes.MIB))
    last = min(expired, max(taken_by_all, beyond_backlog), newest - 1)
    if last <= removed:
        return

    for cursor in active:
        if lost := consumers.count_owed(cursor, last):
            LOG.error(
                "%s notifications up to number %s are dropped unsent: "
                "the consumer %s is behind by more than max_backlog or max_backlog_mib",
                *(lost, last, cursor.consumer.name),
            )
            lease.transaction(partial(consumers.record_drop, cursor.consumer, lost, last))
    for segment in sizes.oldest_first():
        lease.transaction(partial(_remove_up_to, min(segment.last_sequence, last)))
        if segment.last_sequence >= last:
            return


def _last_too_old(newest: int) -> int:
    sequence = feed.sequence()
    young = sa.select(sequence).where(sequence > 0, outbox.c.created_at > clock.after(-CONF.notifications.max_age))
    rows = db.query(young.order_by(sequence).limit(1))
    return int(rows[0][0]) - 1 if rows else newest


def _pass_unwanted_events(lease: JobLease, cursor: Cursor, newest: int) -> Cursor:
    """Move the cursor up to the first event that its consumer is owed, and warn if that has waited long.

    A consumer stores its cursor only after a delivery, so without this a quiet one would hold events back.
    """
    reached = newest
    if owed := consumers.first_owed(cursor, newest):
        sequence, since = owed
        reached = sequence - 1
        if cursor.is_active and since < clock.after(-_USUAL_DELAY):
            waiting = consumers.count_owed(cursor, newest)
            LOG.warning(
                "%s notifications wait for the %s consumer, the oldest since %s UTC",
                waiting,
                cursor.consumer.name,
                since,
            )
    if reached <= cursor.delivered:
        return cursor
    lease.transaction(lambda: consumers.advance(cursor.consumer, reached))
    return replace(cursor, delivered=reached)


def _remove_up_to(last: int) -> None:
    db.execute(outbox.delete().where(feed.sequence() <= last))
    sizes.forget(last)

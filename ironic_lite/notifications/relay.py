"""Sending the outbox to the bus. One conductor does it at a time, so that the order holds."""

import logging
import threading
import time

import sqlalchemy as sa

from ironic_lite import clock, db
from ironic_lite.conf import CONF
from ironic_lite.db.tables.conductors import conductors
from ironic_lite.db.tables.outbox import outbox, relay
from ironic_lite.notifications import bus, feed

LOG = logging.getLogger(__name__)

_BATCH = 200
# Seconds of sending after which progress is stored, and the relay checks that it is still the one.
_LONGEST_TURN = 1.0
# Under load, events gather for this long: storing progress costs a commit.
_SHORTEST_TURN = 0.02
_LONGEST_BACK_OFF = 2.0


def delivered() -> int:
    with db.reading() as connection:
        return int(connection.execute(sa.select(relay.c.delivered)).scalar_one())


def mark_delivered(sequence: int) -> None:
    with feed.autocommit() as connection:
        connection.execute(relay.update().where(relay.c.delivered < sequence).values(delivered=sequence))


def _claim() -> int | None:
    """Where to go on from, if this conductor is the relay or can become it."""
    alive = sa.select(conductors.c.hostname).where(conductors.c.alive_until > clock.now())
    vacant = relay.c.holder.is_(None) | relay.c.holder.not_in(alive)
    with db.reading() as connection:
        holder, position, is_vacant = connection.execute(sa.select(relay.c.holder, relay.c.delivered, vacant)).one()
    if holder == CONF.host:
        return int(position)
    if is_vacant:
        with feed.autocommit() as connection:
            taken = connection.execute(relay.update().where(vacant).values(holder=CONF.host)).rowcount
        if taken:
            LOG.debug("This conductor now relays notifications")
            return delivered()
    return None


def _resign() -> None:
    with feed.autocommit() as connection:
        connection.execute(relay.update().where(relay.c.holder == CONF.host).values(holder=None))


class Relay(threading.Thread):
    def __init__(self) -> None:
        super().__init__(name="relay", daemon=True)
        self._stopping = threading.Event()

    def stop(self) -> None:
        """What is not sent within a moment stays for the next relay."""
        self._stopping.set()
        feed.COMMITS.announce()
        self.join(2 * _LONGEST_TURN)

    def run(self) -> None:
        back_off = 0.0
        while not self._stopping.is_set():
            seen = feed.COMMITS.count
            try:
                more = self._take_turn()
            except Exception as error:
                if not back_off:
                    LOG.warning("Notifications cannot be sent, and wait in the outbox: %s", error)
                back_off = min(back_off * 2 or 0.1, _LONGEST_BACK_OFF)
                self._stopping.wait(back_off)
                continue
            if back_off:
                LOG.info("The relay of notifications goes on")
                back_off = 0
            if not more:
                self._stopping.wait(_SHORTEST_TURN)
                feed.COMMITS.wait(seen)

    def _take_turn(self) -> bool:
        """True if more events are waiting."""
        turn_ends = time.monotonic() + _LONGEST_TURN
        if (start := _claim()) is None or start == (newest := feed.bounds()[1]):
            return False
        events, cursor = feed.page(start, newest, _BATCH, outbox.c.for_bus)
        reached = start
        try:
            for event in events:
                bus.send(event)
                reached = event["sequence"]
                if time.monotonic() > turn_ends:
                    break
            else:
                reached = cursor
        except Exception:
            mark_delivered(reached)
            # Another conductor may still reach the broker.
            _resign()
            raise
        mark_delivered(reached)
        return reached < newest

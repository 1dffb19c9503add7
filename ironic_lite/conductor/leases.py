"""This conductor's leases on nodes. They hold for as long as it renews its own record."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable
from datetime import datetime
from functools import partial

import sqlalchemy as sa

from ironic_lite import clock, db
from ironic_lite.conf import CONF
from ironic_lite.db.conductors import lateness
from ironic_lite.db.tables.conductors import conductors
from ironic_lite.db.tables.nodes import nodes

LOG = logging.getLogger(__name__)

_RECLAIMED_AT_ONCE = 500


def break_lease(node_id: int, fence: int, wake_at: datetime) -> bool:
    """End a lease whose holder is gone, and have the node looked at in case work was interrupted."""
    still_held = (nodes.c.id == node_id, nodes.c.fence == fence, nodes.c.reservation.is_not(None))
    freed = {"reservation": None, "fence": fence + 1, "wake_at": wake_at}
    return bool(db.execute(nodes.update().where(*still_held).values(freed)).rowcount)


class Leases:
    def __init__(self, wake_by: Callable[[datetime], None]) -> None:
        self._wake_by = wake_by
        # The nodes that a thread of this process holds, or is about to take.
        self._held: Counter[str] = Counter()
        self._lock = threading.Lock()
        self.renewed_at = time.monotonic()

    @property
    def are_fresh(self) -> bool:
        """If not, this conductor or the database has been away, and others' silence proves nothing."""
        return time.monotonic() - self.renewed_at < lateness()

    def add(self, node_uuid: str) -> None:
        with self._lock:
            self._held[node_uuid] += 1

    def remove(self, node_uuid: str, wake_at: datetime | None = None) -> None:
        with self._lock:
            self._held[node_uuid] -= 1
            if not self._held[node_uuid]:
                del self._held[node_uuid]
        if wake_at:
            self._wake_by(wake_at)

    def reclaim(self) -> None:
        """Free the nodes of dead conductors, and those of this one that no thread is working on."""
        alive = sa.select(conductors.c.hostname).where(
            conductors.c.alive_until > clock.now(), conductors.c.hostname != CONF.host
        )
        locked = sa.select(nodes.c.id, nodes.c.uuid, nodes.c.fence, nodes.c.reservation).where(
            nodes.c.reservation > "", nodes.c.reservation.not_in(alive)
        )
        # The rows are few: a conductor holds no more nodes than its pools and their queues take.
        orphans = [row for row in db.query(locked) if row.reservation != CONF.host or row.uuid not in self._held]
        if not orphans or not self.are_fresh:
            return
        for start in range(0, len(orphans), _RECLAIMED_AT_ONCE):
            for row in db.transaction(partial(_break_leases, orphans[start : start + _RECLAIMED_AT_ONCE])):
                LOG.warning("Node %s was left locked by %s; its work goes on", row.uuid, row.reservation)
        self._wake_by(clock.now())


def _break_leases(rows: list[sa.Row]) -> list[sa.Row]:
    return [row for row in rows if break_lease(row.id, row.fence, clock.now())]

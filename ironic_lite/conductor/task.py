"""A node under a lease. Every write and every action first checks the lease's fencing number."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import cached_property, partial
from typing import Any

import orjson
import sqlalchemy as sa

from ironic_lite import clock, db, errors, notifications, states
from ironic_lite.conf import CONF
from ironic_lite.db.conductors import lateness
from ironic_lite.db.engine import cover, having_effect
from ironic_lite.db.tables.conductors import conductors
from ironic_lite.db.tables.nodes import nodes
from ironic_lite.drivers.loader import Drivers
from ironic_lite.objects import Node, Port
from ironic_lite.objects.nodes import when_unlocked

LOG = logging.getLogger(__name__)

_FENCE = sa.select(nodes.c.fence).where(nodes.c.id == sa.bindparam("id"))
# Every write changes one of these.
_TELLTALES = ("updated_at", *sorted(Node.internal))
_LOCK = sa.select(*nodes.c[_TELLTALES]).where(nodes.c.uuid == sa.bindparam("uuid")).with_for_update()
# Only the holder of a lease writes these.
_OWN_COLUMNS = ("work", "power_request", "provision_state", "reservation")


class Task:
    """Implements `drivers.task.Task`. One that holds no lease may read, and write only if nobody has had one since."""

    def __init__(self, node: Node, leases: "Leases", *, exclusive: bool) -> None:
        self.node = node
        self.driver = leases.drivers.compose(node.driver, node)
        self.exclusive = exclusive
        self.leases = leases
        self._fence = node.fence
        self._editing = False
        self._released = False
        self._lent: tuple[dict[str, Any], Callable[[], None]] | None = None

    @cached_property
    def ports(self) -> list[Port]:
        return Port.find(node_uuid=self.node.uuid)

    @property
    def progress(self) -> dict[str, Any]:
        return self._lent[0] if self._lent else self.node.work.setdefault("progress", {})

    def keep_progress_in(self, notes: dict[str, Any], save: Callable[[], None]) -> None:
        """For a step of another node's flow."""
        self._lent = (notes, save)

    def _lost(self) -> errors.LeaseLost:
        return errors.LeaseLost(f"Node {self.node.label} has passed to other work. Try again.")

    def check_lease(self) -> None:
        if self.exclusive:
            with db.reading() as connection:
                if self._released or connection.scalar(_FENCE, {"id": self.node.id}) != self._fence:
                    raise self._lost()

    @contextmanager
    def editing(self) -> Iterator[Node]:
        if self._editing:
            yield self.node
            return
        with db.writing() as connection:
            if not self._lock_if_unchanged(connection):
                self._catch_up(self._locked_row())
            cover(nodes, partial(self._redo, self.node._stored))
            self._editing = True
            try:
                yield self.node
            finally:
                self._editing = False
            self.node.save()
            if self._lent:
                self._lent[1]()

    def _lock_if_unchanged(self, connection: sa.Connection) -> bool:
        """Usually nobody else has written, and a few columns are much cheaper to read than all."""
        stored = self.node._stored
        row = connection.execute(_LOCK, {"uuid": self.node.uuid}).first()
        if row and (stored["fence"], bool(stored["reservation"])) == (self._fence, self.exclusive):
            seen = (orjson.dumps(value) if name in Node._json else value for name, value in row._mapping.items())
            if all(value == stored[name] for name, value in zip(_TELLTALES, seen, strict=True)):
                return True
        # Nothing was decided from this read.
        cover(nodes, lambda _: False)
        return False

    def _locked_row(self) -> Node:
        # By UUID, as every writer locks it: MariaDB deadlocks if two indexes lead to one row.
        for current in Node.find(uuid=self.node.uuid, lock=True):
            if current.id == self.node.id and current.fence == self._fence:
                return current
        raise self._lost()

    def _catch_up(self, current: Node) -> None:
        if bool(current.reservation) != self.exclusive:
            raise self._lost()
        self.node.catch_up(current)

    def _redo(self, before: dict[str, Any], commit_sent: bool) -> bool:
        """Write the node again after a lost transaction, unless that was committed after all."""
        current = self._locked_row()
        if commit_sent and any(_plain(current._stored[name]) != _plain(before[name]) for name in _OWN_COLUMNS):
            return True
        self.node._stored = before
        self._catch_up(current)
        self.node.save()
        return False

    def save(self) -> None:
        with self.editing():
            pass

    def transition(self, event: str, *, target: str | None = None, reason: str | None = None) -> None:
        """The only way that a provision state changes: state, reason, history and notification, in one commit."""
        with self.editing() as node:
            before, target_before = node.provision_state, node.target_provision_state
            seconds = (clock.now() - (node.provision_updated_at or node.created_at)).total_seconds()
            after = node.provision_state = states.follow(before, event)
            node.target_provision_state = None if after in states.STABLE else target or target_before
            node.provision_updated_at = clock.now()
            if reason is not None:
                node.last_error = node.scrub(reason)
            node.save()
            summary = f"{before} -> {after} ({event})" + (f": {reason}" if reason else "")
            node.note("provisioning", summary, "ERROR" if reason else "INFO", seconds)
            notifications.emit(
                node,
                "provision_set",
                "error" if reason else _status(before, after),
                event=event,
                previous_provision_state=before,
                previous_target_provision_state=target_before,
            )
        LOG.log(
            logging.ERROR if reason else logging.INFO,
            "Node %s: %s",
            node.label,
            node.scrub(summary) if reason else summary,
        )

    def release(self, wake_at: datetime | None = None) -> None:
        """Save, and give the lease up. A wake-up that somebody stored meanwhile is kept."""
        with self.editing() as node:
            node.reservation = None
            pending = node.work or node.power_request
            node.wake_at = min(filter(None, (wake_at, node.wake_at)), default=None) if pending else None
            db.after_commit(self._mark_released)

    def _mark_released(self) -> None:
        self._released = True
        self.leases.forget(self.node)

    def abandon(self) -> None:
        """Give the lease up without saving, if that has not been done. If this fails too, `reclaim` does it."""
        if self.exclusive and not self._released:
            with suppress(*db.DatabaseError):
                _free(self.node.id, self._fence, clock.after(1))
            self._mark_released()


def _plain(stored: Any) -> Any:
    return orjson.loads(stored) if isinstance(stored, bytes) else stored


def _status(before: str, after: str) -> str:
    if before not in states.BUSY:
        return "start" if after in states.BUSY else "success"
    return "end" if after in states.STABLE else "success"


def _free(node_id: int, fence: int, wake_at: datetime) -> bool:
    """Break a lease, and have the node looked at in case work was interrupted."""
    still_held = (nodes.c.id == node_id, nodes.c.fence == fence, nodes.c.reservation.is_not(None))
    freed = {"reservation": None, "fence": fence + 1, "wake_at": wake_at}
    with db.writing() as connection:
        return bool(connection.execute(nodes.update().where(*still_held).values(freed)).rowcount)


class Leases:
    """This conductor's leases. They hold for as long as it renews its own record."""

    def __init__(self, drivers: Drivers, wake_by: Callable[[datetime], None]) -> None:
        self.drivers = drivers
        self._wake_by = wake_by
        self._held: Counter[str] = Counter()
        self._lock = threading.Lock()
        self.renewed_at = time.monotonic()

    @property
    def are_fresh(self) -> bool:
        """If not, this conductor or the database has been away, and others' silence proves nothing."""
        return time.monotonic() - self.renewed_at < lateness()

    def shared(self, node_uuid: str) -> Task:
        return Task(Node.get(uuid=node_uuid), self, exclusive=False)

    def acquire(self, node_uuid: str, *, waking: bool = False) -> Task:
        """Raises NodeLocked at once. `waking` takes the node's stored wake-up along."""
        with self._lock:
            self._held[node_uuid] += 1
        try:
            with db.writing():
                node = Node.get(uuid=node_uuid, lock=True)
                node.require_unlocked()
                node.reservation, node.fence = CONF.host, node.fence + 1
                if waking:
                    node.wake_at = None
                task = Task(node, self, exclusive=True)
                node.save()
        except BaseException:
            self._drop(node_uuid)
            raise
        return task

    def wait_for(self, node_uuid: str) -> Task:
        return when_unlocked(lambda: self.acquire(node_uuid))

    @contextmanager
    def exclusive(self, node_uuid: str) -> Iterator[Task]:
        """A lease for the length of a block. Changes are saved unless it raises."""
        task = self.wait_for(node_uuid)
        try:
            with having_effect():
                yield task
                task.release()
        finally:
            task.abandon()

    def forget(self, node: Node) -> None:
        self._drop(node.uuid)
        if node.wake_at:
            self._wake_by(node.wake_at)

    def _drop(self, node_uuid: str) -> None:
        with self._lock:
            self._held[node_uuid] -= 1
            if not self._held[node_uuid]:
                del self._held[node_uuid]

    def reclaim(self) -> None:
        """Free the nodes of dead conductors, and those of this one that no thread is working on."""
        alive = sa.select(conductors.c.hostname).where(
            conductors.c.alive_until > clock.now(), conductors.c.hostname != CONF.host
        )
        query = sa.select(nodes.c.id, nodes.c.uuid, nodes.c.fence, nodes.c.reservation).where(
            nodes.c.reservation > "", nodes.c.reservation.not_in(alive)
        )
        with db.reading() as connection:
            found = connection.execute(query).all()
        orphans = [row for row in found if row.reservation != CONF.host or row.uuid not in self._held]
        if not orphans or not self.are_fresh:
            return
        with db.writing():
            freed = [row for row in orphans if _free(row.id, row.fence, clock.now())]
        for row in freed:
            LOG.warning("Node %s was left locked by %s; its work goes on", row.uuid, row.reservation)
        self._wake_by(clock.now())

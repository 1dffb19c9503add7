"""A node in a conductor's hands. Every write and every action first checks the lease's fencing number."""

import logging
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar

import msgspec
import sqlalchemy as sa

from ironic_lite import clock, db, errors, guard, notifications, redaction, states
from ironic_lite.caching import cached_property
from ironic_lite.conductor.leases import Leases, break_lease
from ironic_lite.conf import CONF
from ironic_lite.db.tables.nodes import nodes
from ironic_lite.drivers.loader import Drivers
from ironic_lite.kinds import DRIVER_FIELDS
from ironic_lite.objects import Node, Port
from ironic_lite.objects.nodes import when_unlocked
from ironic_lite.objects.runs import FlowName, Run, RunRequest, StepList
from ironic_lite.objects.steps import RequestedStep

LOG = logging.getLogger(__name__)

T = TypeVar("T")

_FENCE = db.PreparedSelect(sa.select(nodes.c.fence).where(nodes.c.id == sa.bindparam("id")))
# Every write changes one of these, and they are much cheaper to read than the whole row.
_CHANGE_MARKER_COLUMNS = ("updated_at", *sorted(Node.internal))
# By UUID, as every writer locks the row: MariaDB deadlocks if two indexes lead to it.
_LOCK = db.PreparedSelect(
    sa.select(*nodes.c[_CHANGE_MARKER_COLUMNS]).where(nodes.c.uuid == sa.bindparam("uuid")).with_for_update()
)
# A request is validated against these before its transaction begins. The first one stands for the node's runs.
_VALIDATED_FIELDS = (
    "last_commit_id",
    *DRIVER_FIELDS,
    *("driver_info", "instance_info", "properties", "traits", "network_data", "target_raid_config"),
    *("conductor_group", "disable_power_off", "owner", "lessee"),
)


@dataclass(frozen=True)
class ParentStep:
    """A step of the parent's run that is running on this node."""

    task: "Task"
    step: RequestedStep
    # This node's part of the step's notes, which are stored with the parent's run.
    progress: dict[str, Any]


@dataclass(frozen=True)
class _Snapshot:
    node: dict[str, Any]
    runs: list[tuple[Run, dict[str, Any]]]
    current_run: Run | None


class Task:
    """Implements `drivers.task.Task`.

    A task starts without the lease. It may then read, and may write only if nobody has had the lease since.
    """

    def __init__(self, node: Node, runs: list[Run], tasks: "Tasks") -> None:
        self.node = node
        # The unfinished runs, and the one that is being worked on.
        self.runs = runs
        self.run: Run | None = None
        self.driver = tasks.drivers.compose(node.driver, node)
        self.tasks = tasks
        self.parent_step: ParentStep | None = None
        self._fence = node.fence
        self._has_lease = self._was_released = self._in_transaction = False
        self._progress_without_run: dict[str, Any] = {}

    # What drivers see

    @cached_property
    def ports(self) -> list[Port]:
        return Port.find(node_uuid=self.node.uuid)

    @property
    def flow(self) -> str:
        if self.parent_step:
            return self.parent_step.task.flow
        return self.run.flow if self.run else ""

    @property
    def requested_steps(self) -> list[RequestedStep]:
        if self.parent_step:
            return [self.parent_step.step]
        request = self.run.state.request if self.run else None
        return request.requested if isinstance(request, StepList) else []

    @property
    def progress(self) -> dict[str, Any]:
        if self.parent_step:
            return self.parent_step.progress
        return self.run.state.progress if self.run else self._progress_without_run

    def check_lease(self) -> None:
        if self._was_released:
            raise self._lost()
        if self._has_lease and _FENCE.rows({"id": self.node.id}) != [[self._fence]]:
            raise self._lost()

    def before_power_cut(self) -> None:
        guard.require(guard.Situation.with_family(self.node, self.runs), guard.requests.PowerCutByRun())

    def save(self) -> None:
        self.transaction(lambda: None)

    @contextmanager
    def editing(self) -> Iterator[Node]:
        if not self._in_transaction:
            self._catch_up(self._current_row(lock=False))
        yield self.node
        self.save()

    def transaction(self, work: Callable[[], T]) -> T:
        if self._in_transaction:
            return work()
        if self._was_released or (self.node.reservation and not self._has_lease):
            raise self._lost()
        result = _Transaction(self, work).run()
        if self._has_lease and self.node.reservation is None:
            self._forget_lease()
        return result

    # Runs

    @property
    def provisioning_run(self) -> Run | None:
        return next((run for run in self.runs if not run.is_operation and not run.finished_at), None)

    @property
    def operation(self) -> Run | None:
        return next((run for run in self.runs if run.is_operation and not run.finished_at), None)

    def begin_run(self, flow: FlowName, request: RunRequest | None = None, summary: str | None = None) -> Run:
        """It is stored with the next transaction."""
        self.run = Run.for_caller(self.node, flow, request, summary)
        self.runs.append(self.run)
        return self.run

    def scrub(self, message: str) -> str:
        """`message` without the secrets of the node or of what it was asked."""
        requests = msgspec.to_builtins([run.state.request for run in self.runs])
        return self.node.scrub(redaction.text(message, requests))

    def transition(self, event: str, *, target: str | None = None, reason: str | None = None) -> None:
        """The only way that a provision state changes: state, reason, history and notification, in one commit."""

        def move() -> None:
            node = self.node
            before, target_before = node.provision_state, node.target_provision_state
            seconds = (clock.now() - (node.provision_updated_at or node.created_at)).total_seconds()
            after = node.provision_state = states.follow(before, event)
            node.target_provision_state = None if after in states.STABLE else target or target_before
            node.provision_updated_at = node.updated_at = clock.now()
            summary = f"{before} -> {after} ({event})"
            if reason is not None:
                node.last_error = self.scrub(reason)
                summary += f": {node.last_error}"
            node.note("provisioning", summary, "ERROR" if reason else "INFO", seconds)
            notifications.emit(
                node,
                "provision_set",
                "error" if reason else _notification_status(before, after),
                event=event,
                previous_provision_state=before,
                previous_target_provision_state=target_before,
            )
            level = logging.ERROR if reason else logging.INFO
            db.after_commit(lambda: LOG.log(level, "Node %s: %s", node.label, summary))

        self.transaction(move)

    # The lease

    def precheck(self, request: guard.requests.Request | None) -> None:
        """Refuse early, before a request is validated or waits for the lock. `take_lease` has the last word."""
        if request and self.node.reservation:
            guard.require(guard.Situation.with_family(self.node, self.runs), request)
        elif request:
            guard.require(guard.Situation(self.node, self.runs), request)
        self.node.require_unlocked()

    def take_lease(
        self,
        request: guard.requests.Request | None = None,
        store: Callable[[], None] = lambda: None,
        *,
        force: bool = False,
    ) -> None:
        """In one transaction: have the guard admit `request`, take the lease, and call `store`.

        Raises NodeLocked if anybody has had the lease since this task was made, or if the node was edited in a way
        that validation must see. `force` takes the lease from its holder.
        """
        if not force:
            self.node.require_unlocked()
        validated = [self.node.stored_form(name) for name in _VALIDATED_FIELDS]

        def accept() -> None:
            if validated != [self.node.stored_form(name) for name in _VALIDATED_FIELDS]:
                raise errors.NodeLocked(f"Node {self.node.label} is being edited. Try again.")
            if request:
                guard.require(guard.Situation.with_family(self.node, self._stored_runs()), request)
            self.node.reservation, self.node.fence = CONF.host, self._fence + 1
            store()

        self.tasks.leases.add(self.node.uuid)
        try:
            _Transaction(self, accept).run()
        except BaseException as error:
            self.tasks.leases.remove(self.node.uuid)
            if isinstance(error, errors.LeaseLost):
                raise errors.NodeLocked(f"Node {self.node.label} is busy with another request. Try again.") from None
            raise
        self._fence, self._has_lease = self.node.fence, True
        if self.node.reservation is None:
            self._forget_lease()

    @property
    def has_lease(self) -> bool:
        return self._has_lease

    def release(self, wake_at: datetime | None = None) -> None:
        """Save, and give the lease up. A wake-up that somebody stored meanwhile is kept."""

        def unlock() -> None:
            node = self.node
            node.reservation = None
            has_work = any(not run.finished_at for run in self.runs)
            node.wake_at = min(filter(None, (wake_at, node.wake_at)), default=None) if has_work else None

        self.transaction(unlock)

    def abandon(self) -> None:
        """Give the lease up without saving, if that has not been done. If this fails too, `reclaim` does it."""
        if self._has_lease:
            with suppress(*db.DatabaseError):
                break_lease(self.node.id, self._fence, clock.after(1))
            self._forget_lease()

    def discard_changes(self) -> None:
        """Go back to what is stored."""
        self.node = self._current_row(lock=False)
        self.runs, self.run = Run.active_on(self.node), None

    def _forget_lease(self) -> None:
        self._has_lease, self._was_released = False, True
        self.tasks.leases.remove(self.node.uuid, self.node.wake_at)

    def _stored_runs(self) -> list[Run]:
        return [run for run in self.runs if not run.is_new]

    def _lost(self) -> errors.LeaseLost:
        return errors.LeaseLost(f"Node {self.node.label} has passed to other work. Try again.")

    def _current_row(self, *, lock: bool) -> Node:
        for current in Node.find(uuid=self.node.uuid, lock=lock):
            if current.id == self.node.id and current.fence == self._fence:
                return current
        raise self._lost()

    def _catch_up(self, current: Node) -> None:
        if current.reservation != self.node.stored("reservation"):
            raise self._lost()
        self.node.catch_up(current)


class _Transaction:
    """One call of `Task.transaction`, which the database may make us run several times."""

    def __init__(self, task: Task, work: Callable[[], Any]) -> None:
        self._task, self._work = task, work
        # Written to the node's row, so that the next attempt can tell whether this one was committed.
        self._commit_id = secrets.randbits(62)
        self._before: _Snapshot | None = None
        self._result: Any = None

    def run(self) -> Any:
        task = self._task
        task._in_transaction = True
        try:
            db.transaction(self._attempt)
        except BaseException:
            self._undo()
            raise
        finally:
            task._in_transaction = False
        task.runs = [run for run in task.runs if not run.finished_at]
        return self._result

    def _attempt(self) -> None:
        task, node = self._task, self._task.node
        rows = _LOCK.rows({"uuid": node.uuid})
        markers = dict(zip(_CHANGE_MARKER_COLUMNS, rows[0], strict=True)) if rows else None
        if markers and markers["last_commit_id"] == self._commit_id:
            self._adopt_lost_commit()
            return
        self._undo()
        if not markers or not node.matches_row(markers):
            task._catch_up(task._current_row(lock=True))
        self._before = _Snapshot(node.snapshot(), [(run, run.snapshot()) for run in task.runs], task.run)
        self._result = self._work()
        for run in task.runs:
            if run.is_new:
                run.create()
            else:
                run.save()
        node.active_runs = " ".join(run.uuid for run in task.runs if not run.finished_at)
        node.last_commit_id = self._commit_id
        node.save()
        if task.parent_step:
            task.parent_step.task.save()

    def _adopt_lost_commit(self) -> None:
        """The previous attempt was committed, and only the answer was lost."""
        parent_step = self._task.parent_step
        for task in (self._task, parent_step.task) if parent_step else (self._task,):
            task.node.catch_up(Node.get(uuid=task.node.uuid))
            for run in task.runs:
                run.catch_up(Run.get(uuid=run.uuid))

    def _undo(self) -> None:
        """Take back in memory what a failed attempt did."""
        if before := self._before:
            self._task.node.restore(before.node)
            self._task.runs, self._task.run = [run for run, _ in before.runs], before.current_run
            for run, snapshot in before.runs:
                run.restore(snapshot)
            self._before = None


def _notification_status(before: str, after: str) -> str:
    if before not in states.BUSY:
        return "start" if after in states.BUSY else "success"
    return "end" if after in states.STABLE else "success"


class Tasks:
    """Makes this conductor's tasks."""

    def __init__(self, drivers: Drivers, leases: Leases) -> None:
        self.drivers, self.leases = drivers, leases

    def shared(self, node_uuid: str) -> Task:
        """A task without the lease."""
        node = Node.get(uuid=node_uuid)
        return Task(node, Run.active_on(node), self)

    def acquire(self, node_uuid: str, request: guard.requests.Request | None = None) -> Task:
        """A task with the lease. Raises NodeLocked at once."""
        task = self.shared(node_uuid)
        task.precheck(request)
        task.take_lease(request)
        return task

    @contextmanager
    def exclusive(self, node_uuid: str, request: guard.requests.Request | None = None) -> Iterator[Task]:
        """A lease for the length of a block, which waits for a brief lock. Changes are saved unless it raises."""
        task = when_unlocked(node_uuid, lambda: self.acquire(node_uuid, request))
        try:
            with db.having_effect():
                yield task
                task.release()
        finally:
            task.abandon()

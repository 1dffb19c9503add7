"""Keeps this conductor's consoles in step with the nodes' console_enabled flags."""

import logging
import threading
from contextlib import suppress

import sqlalchemy as sa

from ironic_lite import db, errors, notifications
from ironic_lite.conductor.endpoints.base import Endpoint, rpc
from ironic_lite.conductor.scheduler import Scheduler
from ironic_lite.conductor.task import Task
from ironic_lite.conf import CONF
from ironic_lite.db.tables.nodes import nodes
from ironic_lite.drivers.noop import Absent
from ironic_lite.rpc import calls
from ironic_lite.rpc.ring import Ring

LOG = logging.getLogger(__name__)

_ENABLED = sa.select(nodes.c.uuid, nodes.c.driver, nodes.c.conductor_group).where(nodes.c.console_enabled)


class Consoles(Endpoint, calls.ConsoleCalls):
    def __init__(self, scheduler: Scheduler) -> None:
        super().__init__(scheduler)
        # By node, the task that started its console: a deleted node can have no new one.
        self._started: dict[str, Task] = {}
        self._lock = threading.Lock()

    @rpc
    def set_console(self, *, node_uuid: str, enabled: bool) -> None:
        with self.tasks.exclusive(node_uuid) as task:
            # A console can be stopped whatever has become of its settings.
            if enabled or isinstance(task.driver.console, Absent):
                _validate(task)
            if enabled != task.node.console_enabled:
                task.node.last_error = None
                self._switch(task, "console_set", enabled)

    @rpc
    def get_console(self, *, node_uuid: str) -> calls.ConsoleReply:
        task = self.tasks.shared(node_uuid)
        if task.node.console_enabled and not self._is_running(node_uuid):
            with self.tasks.exclusive(node_uuid) as task:
                self._restore(task)
        enabled = task.node.console_enabled
        return {"console_enabled": enabled, "console_info": task.driver.console.get_console(task) if enabled else None}

    def _is_running(self, node_uuid: str) -> bool:
        task = self._started.get(node_uuid)
        return task is not None and task.driver.console.is_running(task)

    def _restore(self, task: Task) -> None:
        if task.node.console_enabled and not self._is_running(task.node.uuid):
            self._switch(task, "console_restore", True)

    def _switch(self, task: Task, action: str, enabled: bool) -> None:
        with self._lock:
            self._started.pop(task.node.uuid, None)
        task.save()
        node, failure = task.node, None
        try:
            if enabled:
                _validate(task)
                task.driver.console.start_console(task)
            elif task.driver.console:
                task.driver.console.stop_console(task)
        except (errors.LeaseLost, *db.DatabaseError):
            raise
        except Exception as error:
            failure = node.scrub(f"The console could not be {'started' if enabled else 'stopped'}: {error}")
            LOG.error("Node %s: %s", node.label, failure, exc_info=not isinstance(error, errors.Error))
        running = not enabled if failure else enabled

        def store() -> None:
            # Written with its outcome, so that a crash leaves no `start` open.
            notifications.emit(node, action, "start")
            node.console_enabled, node.last_error = running, failure or node.last_error
            node.stamp()
            if failure:
                node.note("console", failure, "ERROR")
            notifications.emit(node, action, "error" if failure else "end")

        try:
            task.transaction(store)
        finally:
            # Even if the flag was not stored: the next sweep then stops the console.
            if running:
                self._started[node.uuid] = task

    def sweep(self) -> None:
        if not self.scheduler.leases.are_fresh:
            return
        before = dict(self._started)
        mine = {
            row.uuid
            for row in db.query(_ENABLED)
            if Ring.current().host_of(row.uuid, row.driver, row.conductor_group) == CONF.host
        }
        for node_uuid in before.keys() - mine:
            with self._lock:
                if self._started.get(node_uuid) is before[node_uuid]:
                    task = self._started.pop(node_uuid)
                    task.driver.console.stop_console(task)
        for node_uuid in mine:
            if not self._is_running(node_uuid) and not self.scheduler.stopping.is_set():
                # A node that is locked has its turn in the next sweep.
                with suppress(errors.NodeLocked, errors.NotFound, errors.LeaseLost):
                    task = self.tasks.acquire(node_uuid)
                    try:
                        self._restore(task)
                        task.release()
                    finally:
                        task.abandon()


def _validate(task: Task) -> None:
    task.driver.require("console")
    task.driver.console.validate(task)

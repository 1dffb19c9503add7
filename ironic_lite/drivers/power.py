"""Changing a server's power state: the one way to do it, which waits, records and notifies."""

import time

import tenacity

from ironic_lite import db, errors, notifications, states
from ironic_lite.conf import CONF
from ironic_lite.drivers.steps import Waiting
from ironic_lite.drivers.task import Task
from ironic_lite.objects import Node


def change(task: Task, target: str, timeout: float | None = None) -> None:
    """Bring the server to POWER_ON or POWER_OFF, or REBOOT it. One that is there already is left alone."""
    with task.editing() as node:
        node.work["powering"] = target
        announce(task, target, "start")
    began = time.monotonic()
    try:
        switched = switch(task, target, timeout)
    except (errors.LeaseLost, *db.DatabaseError):
        raise
    except Exception:
        settle(task, "error")
        raise
    with task.editing():
        if switched:
            node.note("bmc", f'The BMC carried out "{target}".', seconds=time.monotonic() - began)
        settle(task, "end")


def settle(task: Task, status: str) -> None:
    """Report the outcome of the `change` that has begun, if one has."""
    if "powering" in task.node.work:
        with task.editing() as node:
            announce(task, node.work.pop("powering"), status)


def announce(task: Task, target: str, status: str) -> None:
    with task.editing() as node:
        node.save()
        notifications.emit(node, "power_set", status, to_power=target)


def switch(task: Task, target: str, timeout: float | None = None) -> bool:
    """`change`, for a caller that notifies and saves by itself. False if there was nothing to do."""
    timeout = timeout or CONF.conductor.power_state_change_timeout
    if target == states.REBOOT and task.node.disable_power_off:
        is_on = task.driver.power.get_power_state(task) == states.POWER_ON
        _send(task, states.REBOOT if is_on else states.POWER_ON)
        if task.node.ramdisk.get("booted_by"):
            forget_boot(task)
        _await(task, states.POWER_ON, timeout)
        return True
    switched = False
    for state in (states.POWER_OFF, states.POWER_ON) if target == states.REBOOT else (target,):
        if task.driver.power.get_power_state(task) != state:
            _send(task, state)
            _await(task, state, timeout)
            switched = True
        record(task, state)
    return switched


def shut_down(task: Task, notes: dict[str, float], patience: float) -> Waiting | None:
    """Ask the operating system to shut down, once; wait until the power is off or `patience` seconds are over."""
    if task.driver.power.get_power_state(task) != states.POWER_OFF and "shutdown_by" not in notes:
        _send(task, states.SOFT_POWER_OFF)
        notes["shutdown_by"] = time.time() + patience
        task.node.note("bmc", "The BMC asked the operating system to shut down.")
    state = task.driver.power.get_power_state(task) or states.POWER_ON
    record(task, state)
    if state != states.POWER_OFF and time.time() < notes.get("shutdown_by", 0):
        return Waiting("the operating system to shut down", poll=2, alive_at=time.time(), quiet=True)
    return None


def note_boot_device(task: Task, device: str, persistent: bool) -> None:
    task.node.note("bmc", f"The BMC set the boot device to {device}, for {'every' if persistent else 'one'} boot.")


def record(task: Task, state: str) -> None:
    task.node.power_state = state
    if state == states.POWER_OFF and (task.node.agent or task.node.ramdisk.get("booted_by")):
        forget_boot(task)


def forget_boot(task: Task) -> None:
    with task.editing() as node:
        forget_agent(node)


def forget_agent(node: Node) -> None:
    """The ramdisk is gone, and with it the token: the next boot gets its own."""
    node.agent = {}
    node.ramdisk.pop("booted_by", None)
    node.driver_internal_info.pop("agent_url", None)


def _send(task: Task, command: str) -> None:
    task.check_lease()
    task.driver.power.set_power_state(task, command)


def _await(task: Task, state: str, timeout: float) -> None:
    try:
        tenacity.Retrying(
            # Some BMCs fall silent for a moment while the host changes state.
            retry=tenacity.retry_if_result(lambda found: found != state)
            | tenacity.retry_if_exception_type(errors.BMCError),
            wait=tenacity.wait_exponential(multiplier=0.05, max=1),
            stop=tenacity.stop_after_delay(timeout),
            reraise=True,
        )(task.driver.power.get_power_state, task)
    except tenacity.RetryError:
        raise errors.BMCError(f'The BMC took the command, but did not report "{state}" within {timeout} s.') from None
    task.node.power_state = state

"""Changing a server's power state: the one way to do it, which waits, records and notifies."""

import time
from typing import Any

import tenacity

from ironic_lite import db, errors, notifications, states
from ironic_lite.conf import CONF
from ironic_lite.drivers.steps import Waiting
from ironic_lite.drivers.task import Task
from ironic_lite.objects import Node
from ironic_lite.objects.ramdisk_state import AgentSession
from ironic_lite.objects.runs import WaitKind
from ironic_lite.workers import waiting_for_hardware


def change(task: Task, target: str, timeout: float | None = None) -> None:
    """Bring the server to POWER_ON or POWER_OFF, or REBOOT it. One that is there already is left alone."""

    def begin() -> None:
        # After BMCBusy the same change is tried again, and has been announced already.
        if task.node.power_change != target:
            report_outcome(task, "error")
            task.node.power_change = target
            announce(task.node, target, "start")

    task.transaction(begin)
    began = time.monotonic()
    try:
        switched = switch(task, target, timeout)
    except (errors.LeaseLost, errors.BMCBusy, *db.DatabaseError):
        raise
    except Exception:
        report_outcome(task, "error")
        raise

    def end() -> None:
        if switched:
            task.node.note("bmc", f'The BMC carried out "{target}".', seconds=time.monotonic() - began)
        report_outcome(task, "end")

    task.transaction(end)


def report_outcome(task: Task, status: str) -> None:
    """Notify the end of the `change` that has begun, if one has."""

    def report() -> None:
        target, task.node.power_change = task.node.power_change, None
        announce(task.node, str(target), status)

    if task.node.power_change:
        task.transaction(report)


def announce(node: Node, target: str, status: str) -> None:
    """Inside the transaction that saves `node`."""
    node.stamp()
    notifications.emit(node, "power_set", status, to_power=target)


def read(task: Task) -> str | None:
    with waiting_for_hardware():
        return task.driver.power.get_power_state(task)


def must_stay_on(task: Task) -> bool:
    """Whether the server's power may not be cut, or cannot be."""
    return bool(task.node.disable_power_off or task.driver.power.is_in_band)


def is_reset(task: Task, target: str) -> bool:
    """Whether `target` is a reboot by one command. Other reboots switch the server off and on."""
    return target in (states.REBOOT, states.SOFT_REBOOT) and must_stay_on(task)


def require_support(task: Task, target: str) -> None:
    interface = task.driver.power
    if is_reset(task, target):
        if target == states.SOFT_REBOOT and not interface.supports_soft_reboot:
            interface.unsupported(task, f'do "{target}" without a power-off, which disable_power_off rules out')
    elif (target in states.SOFT_POWER_TARGETS and not interface.supports_soft_power) or (
        target in states.POWER_OFF_TARGETS and interface.is_in_band
    ):
        interface.unsupported(task, f'do "{target}"')


def switch(task: Task, target: str, timeout: float | None = None) -> bool:
    """`change`, for a caller that notifies and saves by itself. False if there was nothing to do."""
    timeout = timeout or CONF.conductor.power_state_change_timeout
    if is_reset(task, target):
        if task.driver.power.is_in_band:
            _send(task, target)
            # The agent goes down with the server, so nobody is left to confirm it.
            forget_boot(task)
            task.node.power_state = states.POWER_ON
            return True
        is_on = read(task) == states.POWER_ON
        _send(task, target if is_on else states.POWER_ON)
        if task.node.ramdisk.booted_by:
            forget_boot(task)
        _await(task, states.POWER_ON, timeout)
        return True
    if target != states.REBOOT:
        return _reach(task, target, timeout)
    # If the BMC is busy from here on, the next attempt must not switch the server off again.
    if not task.progress.get("reboot_is_off"):
        _reach(task, states.POWER_OFF, timeout)
        task.progress["reboot_is_off"] = True
    _reach(task, states.POWER_ON, timeout)
    del task.progress["reboot_is_off"]
    return True


def _reach(task: Task, state: str, timeout: float) -> bool:
    must_switch = read(task) != state
    if must_switch:
        _send(task, state)
        _await(task, state, timeout)
    record(task, state)
    return must_switch


def shut_down(task: Task, notes: dict[str, Any], timeout: float) -> Waiting | None:
    """Ask the operating system to shut down, once; wait until the power is off or `timeout` seconds are over."""
    if read(task) != states.POWER_OFF and "shutdown_by" not in notes:
        # What the run has learnt so far, such as that the server was on, cannot be learnt again after this.
        task.save()
        # Sent before it is noted. After a crash, asking twice is harmless, and cutting the power unasked is not.
        _send(task, states.SOFT_POWER_OFF)
        notes["shutdown_by"] = time.time() + timeout
        task.transaction(lambda: task.node.note("bmc", "The BMC asked the operating system to shut down."))
    state = read(task) or states.POWER_ON
    record(task, state)
    if state == states.POWER_OFF:
        # If the server is started again, it must be asked again.
        notes.pop("shutdown_by", None)
    elif time.time() < notes.get("shutdown_by", 0):
        return Waiting(
            "the operating system to shut down", poll=2, alive_at=time.time(), quiet=True, kind=WaitKind.SHUTDOWN
        )
    return None


def note_boot_device(task: Task, device: str, persistent: bool) -> None:
    task.node.note("bmc", f"The BMC set the boot device to {device}, for {'every' if persistent else 'one'} boot.")


def record(task: Task, state: str) -> None:
    task.node.power_state = state
    if state == states.POWER_OFF and (task.node.agent != AgentSession() or task.node.ramdisk.booted_by):
        forget_boot(task)


def forget_boot(task: Task) -> None:
    # On the locked row, so that a heartbeat which has just come in is forgotten too.
    task.transaction(lambda: forget_agent(task.node))


def forget_agent(node: Node) -> None:
    """The ramdisk is gone, and with it the token: the next boot gets its own."""
    node.agent = AgentSession()
    node.ramdisk.booted_by, node.ramdisk.prepared = None, False
    node.driver_internal_info.pop("agent_url", None)


def _send(task: Task, command: str) -> None:
    if command != states.POWER_ON:
        task.before_power_cut()
    task.check_lease()
    with waiting_for_hardware():
        task.driver.power.set_power_state(task, command)


@waiting_for_hardware()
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
    except errors.BMCBusy as error:
        # It has had its time, and the command must not be sent again.
        raise errors.BMCError(f'The BMC took the command, but did not report "{state}". {error}') from None
    task.node.power_state = state

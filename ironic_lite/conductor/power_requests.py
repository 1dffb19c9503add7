"""A user's power request: stored before it is acknowledged, then carried out."""

import logging

from ironic_lite import clock, db, errors, states
from ironic_lite.conductor.task import Task
from ironic_lite.conf import CONF
from ironic_lite.drivers import power

LOG = logging.getLogger(__name__)

_SOFT = (states.SOFT_POWER_OFF, states.SOFT_REBOOT)
_ENDS_OFF = (states.POWER_OFF, states.SOFT_POWER_OFF)


def accept(task: Task, target: str, timeout: int | None, *, by_user: bool = True) -> None:
    node = task.node
    task.driver.require("power")
    task.driver.power.validate(task)
    if target in _SOFT and not task.driver.power.supports_soft_power:
        task.driver.power.unsupported(task, f'do "{target}"')
    if node.disable_power_off and (target in _ENDS_OFF or target in _SOFT):
        raise errors.Conflict(f'Node {node.label} has disable_power_off set, which rules out "{target}".')
    if node.provision_state in (states.CLEANING, states.CLEAN_WAIT):
        raise errors.Invalid(f"Node {node.label} is being cleaned, which a power change would break. Abort that first.")
    with task.editing():
        if node.power_request:
            # A shutdown that is still awaited gives way.
            power.announce(task, node.power_request["target"], "error")
        node.power_request = {"target": target, "timeout": timeout}
        node.target_power_state = states.POWER_OFF if target in _ENDS_OFF else states.POWER_ON
        if by_user:
            node.last_error = None
        power.announce(task, target, "start")


def carry_out(task: Task) -> None:
    node, failure = task.node, None
    target = node.power_request["target"]
    try:
        if not _switch(task):
            return task.release(clock.after(0.5))
    except (errors.LeaseLost, *db.DatabaseError):
        raise
    except Exception as error:
        failure = node.scrub(f'The power request "{target}" failed: {error}')
        LOG.error("Node %s: %s", node.label, failure, exc_info=not isinstance(error, errors.Error))
    with task.editing():
        node.update({"power_request": {}, "target_power_state": None, "last_error": failure or node.last_error})
        node.note("power", failure or f'The power request "{target}" is done.', "ERROR" if failure else "INFO")
        power.announce(task, target, "error" if failure else "end")
        # Any flow that was waiting finds out what became of its ramdisk.
        return task.release(clock.now())


def _switch(task: Task) -> bool:
    """False while the operating system is still shutting down."""
    request = task.node.power_request
    target = request["target"]
    task.driver.require("power")
    if target not in _SOFT:
        power.switch(task, target, request["timeout"])
        return True
    if not request.get("down"):
        patience = request["timeout"] or CONF.conductor.soft_power_off_timeout
        if power.shut_down(task, request, patience):
            return False
        if task.node.power_state != states.POWER_OFF:
            raise errors.BMCError(f"The operating system did not shut down within {patience} s.")
        request["down"] = True
        task.save()
    if target == states.SOFT_REBOOT:
        power.switch(task, states.POWER_ON)
    return True

"""Secure boot for an instance that asks for it: on before its first boot, and off again when it is deleted."""

import time

from oslo_utils import strutils

from ironic_lite import errors
from ironic_lite.drivers import power
from ironic_lite.drivers.interfaces import ManagementInterface
from ironic_lite.drivers.steps import Waiting
from ironic_lite.drivers.task import Task
from ironic_lite.objects import Node
from ironic_lite.objects.nodes import parse_capabilities
from ironic_lite.objects.runs import WaitKind

# In driver_internal_info, since the instance's capabilities may be changed or removed later.
_TURNED_ON = "secure_boot_for_instance"
# Many BMCs hand the change to the firmware, which applies it at its next start. That can take minutes.
_PATIENCE = 900


def is_requested(node: Node) -> bool:
    """The same capability in the node's properties says only that the server is able to."""
    value = parse_capabilities(node.instance_info.get("capabilities"), "instance_info").get("secure_boot", "false")
    try:
        return strutils.bool_from_string(value, strict=True)
    except ValueError:
        raise errors.Invalid(f"The secure_boot capability of node {node.label} must be true or false.") from None


def validate(task: Task) -> None:
    """Refuse what is known to be impossible without asking the BMC."""
    node = task.node
    if not is_requested(node):
        return
    if node.capabilities().get("boot_mode", "uefi").lower() != "uefi":
        raise errors.Invalid(f"Secure boot needs UEFI, but the boot_mode capability of node {node.label} is not uefi.")
    setter = getattr(type(task.driver.management), "set_secure_boot_state", None)
    if setter in (None, ManagementInterface.set_secure_boot_state):
        raise errors.Unsupported(
            f"The instance of node {node.label} asks for secure boot, which its management interface cannot switch. "
            "Use Redfish, or remove the secure_boot capability from instance_info."
        )


def check_bmc(task: Task) -> None:
    """Find out before the disk is written whether the BMC has the setting."""
    validate(task)
    if not is_requested(task.node):
        return
    if _read(task) is None:
        raise errors.Unsupported(
            f"The instance of node {task.node.label} asks for secure boot, but its BMC does not report that setting."
        )
    if task.node.boot_mode == "bios" and task.node.ramdisk.booted_by:
        # An agent that was left running in BIOS mode could not add the UEFI boot entry.
        power.forget_boot(task)


def apply(task: Task) -> None:
    """Before the instance of a deployment boots. A rebuild may no longer ask for what the last instance did."""
    if not is_requested(task.node):
        if _TURNED_ON in task.node.driver_internal_info:
            withdraw(task)
        return
    task.transaction(lambda: task.node.driver_internal_info.update({_TURNED_ON: True}))
    if not _read(task):
        task.driver.management.set_secure_boot_state(task, True)
        task.node.note("bmc", "The BMC was asked to turn secure boot on.")


def confirm(task: Task) -> Waiting | None:
    """After power-on: wait until the BMC reports that secure boot is on. Call it again for as long as it waits."""
    if not is_requested(task.node) or _read(task):
        return None
    if time.time() > task.progress.setdefault("secure_boot_by", time.time() + _PATIENCE):
        raise errors.StepFailed(f"The BMC took the request for secure boot, but it is still off after {_PATIENCE} s.")
    return Waiting("the firmware to turn secure boot on", poll=2, alive_at=time.time(), quiet=True, kind=WaitKind.BMC)


def withdraw(task: Task) -> None:
    """The next ramdisk and the next instance may not be signed. The server is off."""
    node = task.node
    if _TURNED_ON not in node.driver_internal_info:
        return
    # Sent whatever the BMC reports, since it may hold a request to turn it on for the next start.
    task.driver.management.set_secure_boot_state(task, False)

    def forget() -> None:
        node.secure_boot = False
        node.driver_internal_info.pop(_TURNED_ON, None)
        node.note("bmc", "The BMC was asked to turn secure boot off.")

    task.transaction(forget)


def _read(task: Task) -> bool | None:
    state = task.node.secure_boot = task.driver.management.get_secure_boot_state(task)
    return state

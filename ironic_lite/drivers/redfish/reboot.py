"""The reboot that makes a server's firmware act on a change, in stages that are not repeated."""

import dataclasses
from collections.abc import Callable

from ironic_lite.conf import CONF
from ironic_lite.drivers import power
from ironic_lite.drivers.agent import ramdisk
from ironic_lite.drivers.redfish import faults
from ironic_lite.drivers.redfish.bmc import BMC
from ironic_lite.drivers.redfish.boot_override import ENABLED, TARGET, BootOverride
from ironic_lite.drivers.redfish.documents import Document, text
from ironic_lite.drivers.redfish.power import can_shut_down, reset_time
from ironic_lite.drivers.redfish.progress import Reboot
from ironic_lite.drivers.steps import Waiting


def prepare(bmc: BMC) -> Reboot:
    system = bmc.system
    reboot = Reboot(
        was_off=text(system, "PowerState") == "Off",
        old_stage=bmc.vendor.boot_stage(system),
        old_stage_time=text(system, "BootProgress", "LastStateTime"),
        old_reset_time=reset_time(system),
    )
    # Otherwise it would start whatever is on its disks, only to have the power cut.
    if reboot.was_off or bmc.task.node.ramdisk.purpose:
        override = BootOverride(bmc)
        reboot.override = {key: override.requested(key) for key in (TARGET, ENABLED)}
    ramdisk.flush(bmc.task)
    return reboot


def carry_out(bmc: BMC, reboot: Reboot, save: Callable[[], None]) -> Waiting | None:
    """Call it again for as long as it waits for the operating system to shut down."""
    task, node = bmc.task, bmc.task.node
    if not reboot.stopped:
        patience = CONF.conductor.workload_shutdown_timeout
        runs_workload = reboot.override is None and task.flow == "service"
        may_ask = runs_workload and patience and not node.disable_power_off and can_shut_down(bmc)
        if may_ask and (stopping := power.shut_down(task, reboot.shutdown, patience)):
            return dataclasses.replace(stopping, quiet=False)
        ramdisk.turn_off(task)
        watch(bmc, reboot, bmc.follow(bmc.system))
        if reboot.override is not None:
            _set_override(bmc, {TARGET: "BiosSetup", ENABLED: "Once"})
        reboot.stopped = True
        save()
    ramdisk.turn_on(task)
    return None


def watch(bmc: BMC, reboot: Reboot, system: Document) -> None:
    """Note when the boot progress is no longer what the boot before has left."""
    stage_time = text(system, "BootProgress", "LastStateTime")
    if (bmc.vendor.boot_stage(system), stage_time) != (reboot.old_stage, reboot.old_stage_time):
        reboot.stage_has_moved = True


def undo(bmc: BMC, reboot: Reboot) -> None:
    """Take a server out of firmware setup, and put its boot override back."""
    if reboot.override is None:
        return
    # First, because an iLO takes no boot device while the server is in setup.
    ramdisk.turn_off(bmc.task)
    target, enabled = reboot.override.get(TARGET), reboot.override.get(ENABLED)
    was_set = target and enabled in ("Once", "Continuous")
    _set_override(bmc, {TARGET: str(target), ENABLED: str(enabled)} if was_set else {ENABLED: "Disabled"})


def _set_override(bmc: BMC, values: dict[str, str]) -> None:
    override = BootOverride(bmc)
    override.reload()
    if all(override.requested(name) == value for name, value in values.items()) or not override.supported_devices():
        return
    try:
        if not all(override.allows(name, value) for name, value in values.items()):
            raise faults.Refused(f"{bmc.name} does not allow {' with '.join(values.values())}.")
        override.write_keeping_mode(values)
    except faults.Refused as error:
        bmc.task.node.note("boot", f"The boot device around the reboot was not set. {error}", "WARNING")

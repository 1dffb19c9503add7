"""What will work on an IPMI BMC. IPMI does not say which writes it takes, so less is known than over Redfish."""

from collections.abc import Callable, Sequence
from typing import Any

from ironic_lite import errors, states
from ironic_lite.cli.bmc import dry_run
from ironic_lite.cli.bmc.dry_run import SystemReport, Verdict, Works, WouldWrite, first_write, try_each
from ironic_lite.drivers.interfaces import Identity
from ironic_lite.drivers.ipmi import identity, session
from ironic_lite.drivers.ipmi.bmc import PRIVILEGES, Ipmi
from ironic_lite.drivers.ipmi.management import NativeManagement
from ironic_lite.drivers.ipmi.power import NativePower
from ironic_lite.drivers.task import Task
from ironic_lite.objects import Node

# Network function and command. Nothing else is sent.
_READS = {
    (0x00, 0x01),  # Get Chassis Status
    (0x00, 0x09),  # Get System Boot Options
    (0x04, 0x2D),  # Get Sensor Reading
    (0x06, 0x01),  # Get Device ID
    (0x0A, 0x10),  # Get FRU Inventory Area Info
    (0x0A, 0x11),  # Read FRU Data
    (0x0A, 0x22),  # Reserve SDR Repository, without which a record cannot be read in parts
    (0x0A, 0x23),  # Get SDR
}
_NOT_ANNOUNCED = "IPMI does not say beforehand whether the BMC takes it."


class _ReadOnly(Ipmi):
    def transmit(self, node: Node, netfn: int, command: int, data: Sequence[int]) -> bytes:
        if (netfn, command) in _READS:
            return super().transmit(node, netfn, command, data)
        if self.login(node).privilege < PRIVILEGES["operator"]:
            raise errors.Unsupported("IPMI takes no change at the privilege level USER.")
        raise WouldWrite


class _Power(_ReadOnly, NativePower):
    pass


class _Management(_ReadOnly, NativeManagement):
    pass


def validate(driver_info: dict[str, Any]) -> None:
    _Power().validate(dry_run.new_task(dry_run.new_node("ipmi", driver_info)))


def read_identity(driver_info: dict[str, Any]) -> Identity:
    """The session stays open until `session.close_all`."""
    return _Management().get_identity(dry_run.new_task(dry_run.new_node("ipmi", driver_info)))


def check(driver_info: dict[str, Any]) -> SystemReport:
    try:
        return _report(driver_info)
    finally:
        session.close_all()


def _report(driver_info: dict[str, Any]) -> SystemReport:
    power, management = _Power(), _Management()

    def task() -> Task:
        return dry_run.new_task(dry_run.new_node("ipmi", driver_info))

    def sent(reason: str, *operations: Callable[[], object]) -> Callable[[], Verdict]:
        def run() -> Verdict:
            for operation in operations:
                first_write(operation)
            return Verdict(Works.YES, reason)

        return run

    def boot_device() -> Verdict:
        management.get_boot_device(task())
        devices, reasons = try_each(
            management.get_supported_boot_devices(task()), lambda device: management.set_boot_device(task(), device)
        )
        if not devices:
            return Verdict(Works.NO, reasons[0])
        return Verdict(Works.YES, f"The BMC has boot options. The driver sends: {', '.join(devices)}.", devices)

    def boot_mode() -> Verdict:
        refusal = dry_run.judge(sent("It can be switched.", lambda: management.set_boot_mode(task(), "uefi")))
        return Verdict(refusal.works, f"{refusal.reason} The node's mode is sent with each boot device.")

    # A wrong login or a silent BMC ends the check here.
    state = power.get_power_state(task())
    checks = {
        "power": sent(f"It is {state.removeprefix('power ')}.", lambda: power.set_power_state(task(), states.POWER_ON)),
        "soft_power": sent(_NOT_ANNOUNCED, lambda: power.set_power_state(task(), states.SOFT_POWER_OFF)),
        "nmi": sent(_NOT_ANNOUNCED, lambda: management.inject_nmi(task())),
        "boot_device": boot_device,
        "persistent_boot": sent(
            f"{_NOT_ANNOUNCED} If it forgets the device, set ipmi_force_boot_device.",
            lambda: management.get_boot_device(task()),
            lambda: management.set_boot_device(task(), "disk", persistent=True),
        ),
        "boot_mode": boot_mode,
        "secure_boot": sent(_NOT_ANNOUNCED, lambda: management.set_secure_boot_state(task(), True)),
        "virtual_media": sent(_NOT_ANNOUNCED, lambda: management.attach_virtual_media(task(), "cdrom", "")),
        "sensors": lambda: dry_run.of_sensors(management.get_sensors_data(task())),
    }
    # For the rest, the hardware type has no interface that talks to the BMC.
    in_band = {"raid": " The agent can build software RAID.", "inspection": " The agent can inspect the server."}
    return SystemReport(
        path=None,
        identity=management.get_identity(task()),
        recognised_as=identity.maker_of_bmc(management.sender(task())),
        driver="ipmi",
        driver_info=driver_info,
        operations={
            name: dry_run.judge(checks[name])
            if name in checks
            else Verdict(Works.NO, f"IPMI has no command for this.{in_band.get(name, '')}")
            for name in dry_run.OPERATIONS
        },
    )

"""What will work on a Redfish BMC. Each verdict is what the driver does when it is asked for the operation."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ironic_lite import images, states
from ironic_lite.cli.bmc import dry_run
from ironic_lite.cli.bmc.dry_run import SystemReport, Verdict, Works, first_write, try_each
from ironic_lite.cli.bmc.read_only import ReadOnlySession, require_read_only
from ironic_lite.drivers.redfish import (
    boot_override,
    firmware_components,
    firmware_transfer,
    identity,
    raid_plan,
    transport,
)
from ironic_lite.drivers.redfish.bios import RedfishBIOS
from ironic_lite.drivers.redfish.bmc import BMC, login_of
from ironic_lite.drivers.redfish.client import Client
from ironic_lite.drivers.redfish.documents import ROOT, text
from ironic_lite.drivers.redfish.inspect import Survey
from ironic_lite.drivers.redfish.management import RedfishManagement
from ironic_lite.drivers.redfish.power import RedfishPower
from ironic_lite.drivers.redfish.vendors.base import Vendor
from ironic_lite.drivers.redfish.vendors.dell import Dell
from ironic_lite.drivers.task import Task

# These are only put into requests that are never sent.
_ISO = "conductor.invalid/boot.iso"
_FIRMWARE = images.Source("http://conductor.invalid/firmware.bin")
_FIRMWARE_COPY = images.Image("", Path(os.devnull), size=1, format="raw", virtual_size=1)
_RAID_LEVELS = ("0", "1", "5", "6", "1+0", "5+0", "6+0")


def system_paths(session: ReadOnlySession, driver_info: dict[str, Any]) -> list[str]:
    """The system that was named, or else all of them. A wrong login is raised here."""
    if "redfish_system_id" in driver_info:
        return [BMC(dry_run.new_task(dry_run.new_node("redfish", driver_info))).system["@odata.id"]]
    client = Client(session.login)
    found = client.paths(client.root or client.get(ROOT), "Systems") or client.lacks("any system")
    # A link may be a whole URL, and driver_info takes only a path.
    return [transport.target_of(session.login.origin, path).rstrip("/") for path in found]


def driver_for(bmc: BMC) -> str:
    return "idrac" if isinstance(bmc.vendor, Dell) else "redfish"


def check(session: ReadOnlySession, driver_info: dict[str, Any]) -> Iterator[SystemReport]:
    for path in system_paths(session, driver_info):
        yield _System(session, driver_info | {"redfish_system_id": path}).report()


class _System:
    def __init__(self, session: ReadOnlySession, driver_info: dict[str, Any]) -> None:
        self._session, self._driver_info = session, driver_info
        self._bmc = BMC(self._task())
        self._management = RedfishManagement()

    def _task(self, **more_info: str) -> Task:
        """A new one for each operation, so that none sees what another has left on the node."""
        node = dry_run.new_node("redfish", self._driver_info | more_info)
        return dry_run.new_task(node, before_write=lambda: require_read_only(login_of(node)))

    def report(self) -> SystemReport:
        vendor, server = self._bmc.vendor, identity.read(self._bmc)
        checks = {
            "power": self._power,
            "soft_power": self._soft_power,
            "nmi": self._nmi,
            "boot_device": self._boot_device,
            "persistent_boot": self._persistent_boot,
            "boot_mode": self._boot_mode,
            "secure_boot": self._secure_boot,
            "virtual_media": self._virtual_media,
            "bios_settings": self._bios_settings,
            "bios_reset": self._bios_reset,
            "firmware_by_url": lambda: self._firmware("url"),
            "firmware_by_upload": lambda: self._firmware("upload"),
            "raid": self._raid,
            "sensors": lambda: dry_run.of_sensors(self._management.get_sensors_data(self._task())),
            "inspection": self._inspection,
        }
        return SystemReport(
            path=self._driver_info["redfish_system_id"],
            identity=server,
            recognised_as=None if type(vendor) is Vendor else type(vendor).__name__,
            driver=driver_for(self._bmc),
            driver_info=self._driver_info,
            operations={name: dry_run.judge(each) for name, each in checks.items()},
        )

    def _reset_type(self, target: str) -> str:
        # The driver sends nothing to a server that is in the wanted state already.
        before = "Off" if target == states.POWER_ON else "On"
        with self._session.pretending(self._bmc.system["@odata.id"], {"PowerState": before}):
            return str(first_write(lambda: RedfishPower().set_power_state(self._task(), target)).get("ResetType"))

    def _power(self) -> Verdict:
        state = RedfishPower().get_power_state(self._task())
        on, off = self._reset_type(states.POWER_ON), self._reset_type(states.POWER_OFF)
        if state is None:
            shown = text(self._bmc.system, "PowerState") or "missing"
            return Verdict(Works.UNKNOWN, f"Its PowerState is {shown[:50]}, which is neither on nor off.")
        return Verdict(Works.YES, f"It is {state.removeprefix('power ')}, and is switched with {on} and {off}.")

    def _soft_power(self) -> Verdict:
        return Verdict(Works.YES, f"It is shut down with {self._reset_type(states.SOFT_POWER_OFF)}.")

    def _nmi(self) -> Verdict:
        first_write(lambda: self._management.inject_nmi(self._task()))
        return Verdict(Works.YES, "The BMC allows the reset type Nmi.")

    def _boot_device(self) -> Verdict:
        devices, reasons = try_each(
            dict.fromkeys(boot_override.DEVICES.values()),
            lambda device: self._management.set_boot_device(self._task(), device),
        )
        if not devices:
            return Verdict(Works.NO, reasons[0])
        return Verdict(Works.YES, " ".join([f"It can be sent to: {', '.join(devices)}.", *reasons]), devices)

    def _persistent_boot(self) -> Verdict:
        first_write(lambda: self._management.set_boot_device(self._task(), "disk", persistent=True))
        # Not the disk, because some makes leave that to the boot order.
        body = first_write(lambda: self._management.set_boot_device(self._task(), "pxe", persistent=True))
        if text(body, "Boot", boot_override.ENABLED) == "Continuous":
            return Verdict(Works.YES, "The BMC is asked to keep the boot device.")
        return Verdict(Works.YES, "The BMC keeps a device for one boot, so it is set again at each power-on.")

    def _boot_mode(self) -> Verdict:
        current = self._management.get_boot_mode(self._task())
        modes, reasons = try_each(("uefi", "bios"), lambda mode: self._management.set_boot_mode(self._task(), mode))
        now = f"It is in {current} mode." if current else "The mode is not shown."
        if reasons:
            return Verdict(Works.NO, f"{now} {reasons[0]}", modes)
        return Verdict(Works.YES, f"{now} It can be switched.", modes)

    def _secure_boot(self) -> Verdict:
        management = self._management
        state = {True: "on", False: "off", None: "not shown"}[management.get_secure_boot_state(self._task())]
        if management.get_boot_mode(self._task()) != "bios":
            first_write(lambda: management.set_secure_boot_state(self._task(), True))
            return Verdict(Works.YES, f"It is {state}, and can be switched.")
        first_write(lambda: management.set_boot_mode(self._task(), "uefi"))
        return Verdict(Works.YES, f"It is {state}, and can be switched once the boot mode is uefi.")

    def _virtual_media(self) -> Verdict:
        schemes, reasons = try_each(
            ("http", "https"),
            lambda scheme: self._management.attach_virtual_media(self._task(), "cdrom", f"{scheme}://{_ISO}"),
        )
        if not schemes:
            return Verdict(Works.NO, reasons[0])
        advice = "" if "http" in schemes else " Set [provisioning] tls_port, or an external_http_url with https."
        return Verdict(Works.YES, f"A virtual CD drive takes an ISO over {' or '.join(schemes)}.{advice}", schemes)

    def _bios_settings(self) -> Verdict:
        bios = RedfishBIOS()
        if not (settings := bios.read_settings(self._task())):
            return Verdict(Works.NO, "The BMC shows no BIOS setting.")
        changes = {each["name"]: value for each in settings if (value := _another_value(each)) is not None}
        # One is enough. The driver may refuse a few, for what the registry says of them.
        accepted, reasons = try_each(
            list(changes)[:5],
            lambda name: bios.apply_configuration(self._task(), settings=[{"name": name, "value": changes[name]}]),
        )
        if not accepted:
            return Verdict(Works.NO, " ".join([f"None of its {len(settings)} settings can be changed.", *reasons[:1]]))
        return Verdict(Works.YES, f"It has {len(settings)} settings, and takes changes.")

    def _bios_reset(self) -> Verdict:
        first_write(lambda: RedfishBIOS().factory_reset(self._task()))
        return Verdict(Works.YES, "The BMC offers Bios.ResetBios.")

    def _firmware(self, way: str) -> Verdict:
        bmc = BMC(self._task(redfish_firmware_transfer=way))
        service, components = firmware_transfer.update_service(bmc), firmware_components.read_all(bmc)
        if not components:
            return Verdict(Works.NO, "The BMC shows the firmware version of no component.")
        copy = _FIRMWARE_COPY if way == "upload" else None
        names, reasons = try_each(
            components, lambda name: firmware_transfer.plan(bmc, service, components[name], _FIRMWARE, copy)
        )
        reasons = [reason.replace(f"Image {_FIRMWARE}", "An image") for reason in reasons]
        if not names:
            return Verdict(Works.NO, reasons[0])
        versions = ", ".join(f"{name} ({components[name].version})" for name in names)
        return Verdict(Works.YES, " ".join([f"It can update: {versions}.", *reasons]), names)

    def _raid(self) -> Verdict:
        # Where volumes cannot be deleted, new ones may still be built on the free drives.
        for delete_existing in (True, False):
            levels, reasons = self._raid_levels(delete_existing)
            if levels:
                drives = "all its drives" if delete_existing else "its free drives, since it deletes no volume"
                return Verdict(Works.YES, f"It can build the levels {', '.join(levels)} on {drives}.", levels)
        return Verdict(Works.NO, reasons[0])

    def _raid_levels(self, delete_existing: bool) -> tuple[list[str], list[str]]:
        return try_each(
            _RAID_LEVELS,
            lambda level: raid_plan.build(self._bmc, [{"raid_level": level, "size_gb": "MAX"}], delete_existing),
        )

    def _inspection(self) -> Verdict:
        survey = Survey(self._bmc)
        cpu, memory, disks, nics = survey.cpu(), survey.memory(), survey.disks(), survey.interfaces()
        reason = (
            f"It finds CPU threads ({cpu['count'] or 0}), memory ({memory['physical_mb']} MiB), "
            f"disks ({len(disks)}) and NICs ({len(nics)})."
        )
        reason += "" if nics else " Create its ports yourself, or inspect it with the agent."
        reason += f" The inventory has gaps ({len(survey.gaps)}). {survey.gaps[0]}" if survey.gaps else ""
        return Verdict(Works.YES, reason)


def _another_value(setting: dict[str, Any]) -> object:
    """A value that a BIOS setting does not have now, and might take."""
    value = setting["value"]
    if setting["read_only"] or value is None:
        return None
    if isinstance(value, bool):
        return not value
    if isinstance(value, int):
        return value - 1 if value == setting["upper_bound"] else value + 1
    return next((each for each in setting["allowable_values"] or ("Enabled", "Disabled") if each != value), None)

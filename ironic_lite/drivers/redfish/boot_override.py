"""The system's boot override: its device, for how long, and the boot mode."""

from collections.abc import Mapping

from ironic_lite import errors
from ironic_lite.drivers.redfish import faults
from ironic_lite.drivers.redfish.actions import ALLOWABLE
from ironic_lite.drivers.redfish.bmc import BMC
from ironic_lite.drivers.redfish.documents import Document, link, section, strings, text

TARGET, ENABLED, MODE = "BootSourceOverrideTarget", "BootSourceOverrideEnabled", "BootSourceOverrideMode"
DEVICES = {"Pxe": "pxe", "Hdd": "disk", "Cd": "cdrom", "UsbCd": "cdrom", "BiosSetup": "bios", "UefiHttp": "uefihttp"}
HTTP_URI = "HttpBootUri"
MODES = {"UEFI": "uefi", "Legacy": "bios"}

# In driver_internal_info: the lasting boot device of a BMC that cannot keep one.
_LASTING_DEVICE = "redfish_boot_device"
# In driver_internal_info: the boot mode from before a change of device that a fault has interrupted.
_MODE_TO_KEEP = "redfish_boot_mode"

_Values = Mapping[str, str | None]


class BootOverride:
    """Some BMCs take a boot property at the system, and others only at the system's settings resource."""

    def __init__(self, bmc: BMC) -> None:
        self.bmc = bmc
        self._load(bmc.system)

    def _load(self, system: Document) -> None:
        self._system = system
        self._settings = self.bmc.get_if_readable(link(system, "@Redfish.Settings", "SettingsObject"))

    def reload(self) -> None:
        self._load(self.bmc.follow(self._system))

    def _holder(self, name: str) -> Document:
        # Some BMCs take the URL only in one request with its target.
        name = TARGET if name == HTTP_URI else name
        return self._settings if name in section(self._settings, "Boot") else self._system

    def requested(self, name: str) -> str | None:
        """The value that the next boot will use."""
        return text(self._holder(name), "Boot", name) or text(self._system, "Boot", name)

    def allows(self, name: str, value: str) -> bool:
        lists = (strings(each, "Boot", name + ALLOWABLE) for each in (self._holder(name), self._system, self._settings))
        return value in next(filter(None, lists), [value])

    def write(self, values: _Values) -> None:
        for holder in filter(None, (self._settings, self._system)):
            if own := {name: value for name, value in values.items() if self._holder(name) is holder}:
                body: Document = {"Boot": own}
                times = strings(self._system, "@Redfish.Settings", "SupportedApplyTimes") or ()
                if holder is self._settings and MODE in own and "OnReset" in times:
                    # Without it, an iDRAC schedules no job for the change.
                    body["@Redfish.SettingsApplyTime"] = {"ApplyTime": "OnReset"}
                self.bmc.patch(holder, body)

    @property
    def mode(self) -> str | None:
        return text(self._system, "Boot", MODE) or text(self._settings, "Boot", MODE)

    @property
    def _lasting_device(self) -> str | None:
        return text(self.bmc.task.node.driver_internal_info, _LASTING_DEVICE)

    def _target_for(self, device: str) -> str | None:
        boot = section(self._system, "Boot")
        if boot and not any(key.startswith("BootSourceOverride") for key in (*boot, *section(self._settings, "Boot"))):
            return None
        if device != "cdrom":
            targets = [target for target, name in DEVICES.items() if name == device]
        elif self.allows(TARGET, "(any target)"):
            # UsbCd is not in the standard, so it is sent only to a BMC that lists it.
            targets = ["Cd"]
        else:
            targets = list(self.bmc.vendor.cd_targets)
        return next((target for target in targets if self.allows(TARGET, target)), None)

    def supported_devices(self) -> list[str]:
        found = [
            device
            for device in dict.fromkeys(DEVICES.values())
            if self._target_for(device) or self._has_no_target_but_boot_order(device)
        ]
        # Older BMCs have no HTTP boot, so one that lists no targets must at least have the property for its URL.
        is_unlisted = self.allows(TARGET, "(any target)") and HTTP_URI not in section(self._holder(TARGET), "Boot")
        return [device for device in found if not (device == "uefihttp" and is_unlisted)]

    def _has_no_target_but_boot_order(self, device: str) -> bool:
        """Whether `device` is reached by having no override, since the BMC has no target for it."""
        return device == "disk" and not self._target_for("disk") and bool(self._target_for("pxe"))

    def device(self) -> tuple[str | None, bool | None]:
        """The boot device, and whether it lasts."""
        holder = self._system if self.requested(ENABLED) == "Disabled" else self._holder(TARGET)
        enabled = text(holder, "Boot", ENABLED) or self.requested(ENABLED)
        device = None if enabled == "Disabled" else DEVICES.get(text(holder, "Boot", TARGET) or "")
        if self._lasting_device and device in (None, self._lasting_device):
            return self._lasting_device, True
        return device, None if enabled is None else enabled == "Continuous"

    def set_device(self, device: str, persistent: bool, url: str | None = None) -> None:
        """`url` is for the device uefihttp. Without one, the firmware boots what DHCP names."""
        is_kept_by_bmc = True
        if device == "cdrom" and self.bmc.vendor.boot_from_virtual_cd(persistent):
            pass
        elif self._is_left_to_boot_order(device):
            self._clear()
            is_kept_by_bmc = False
        else:
            target = self._target_for(device) or self.bmc.lacks(f'a boot override for the device "{device}"')
            has_url = device == "uefihttp" and (url or self.requested(HTTP_URI))
            is_kept_by_bmc = self._set_target(target, persistent, **({HTTP_URI: url} if has_url else {}))
        self._remember(_LASTING_DEVICE, device if persistent and not is_kept_by_bmc else None)

    def set_again_if_needed(self) -> None:
        """Before a boot: stand in for a lasting override, unless one for a single boot is waiting."""
        device = self._lasting_device or ""
        is_waiting = self.requested(ENABLED) == "Once" and self.requested(TARGET) not in (None, "None")
        if not is_waiting and not self._is_left_to_boot_order(device) and (target := self._target_for(device)):
            url = self.requested(HTTP_URI) if device == "uefihttp" else None
            self._set_target(target, persistent=False, **({HTTP_URI: url} if url else {}))

    def _is_left_to_boot_order(self, device: str) -> bool:
        if device != "disk":
            return False
        return self._has_no_target_but_boot_order(device) or (
            self.mode != "Legacy" and self.bmc.vendor.leaves_uefi_disk_to_boot_order
        )

    def _clear(self) -> None:
        if self.requested(ENABLED) != "Disabled":
            self.write({ENABLED: "Disabled"})

    def _set_target(self, target: str, persistent: bool, **more: str | None) -> bool:
        """True if the BMC keeps it for every boot."""
        if persistent and self.allows(ENABLED, "Continuous"):
            try:
                self.write_keeping_mode({TARGET: target, ENABLED: "Continuous", **more})
                return self.requested(ENABLED) != "Once"
            except faults.Unlicensed:
                raise
            except faults.Refused:
                # Many BMCs have dropped Continuous, and do not say so.
                pass
        if not self.allows(ENABLED, "Once"):
            self.bmc.lacks("a boot override for a single boot")
        self.write_keeping_mode({TARGET: target, ENABLED: "Once", **more})
        return False

    def write_keeping_mode(self, values: _Values) -> None:
        """Some BMCs fall back to Legacy when they get a target alone, and others refuse a mode beside a target."""
        mode = text(self.bmc.task.node.driver_internal_info, _MODE_TO_KEEP) or self.requested(MODE)
        if mode and self.bmc.vendor.needs_whole_boot_override:
            values = {**values, MODE: mode}
        try:
            self._write_override(values)
            self.reload()
            if mode and self.requested(MODE) not in (mode, None):
                self.write({**values, MODE: mode})
        except errors.BMCBusy:
            # The next call could not tell from the BMC what the mode had been.
            self._remember(_MODE_TO_KEEP, mode)
            raise
        self._remember(_MODE_TO_KEEP, None)

    def _write_override(self, values: _Values) -> None:
        try:
            self.write(values)
        except faults.Refused:
            if TARGET not in values or self.requested(ENABLED) != values[ENABLED]:
                raise
            # Some BMCs refuse a duration that they have already.
            self.write({name: value for name, value in values.items() if name != ENABLED})

    def set_mode(self, mode: str) -> None:
        wanted = next(value for value, name in MODES.items() if name == mode)
        if self.mode is None or not self.allows(MODE, wanted):
            self.bmc.lacks(f'the boot mode "{mode}" as a choice')
        if self.requested(MODE) != wanted:
            values = {MODE: wanted}
            if self.bmc.vendor.needs_whole_boot_override:
                values |= {TARGET: self.requested(TARGET) or "None", ENABLED: self.requested(ENABLED) or "Disabled"}
            self.write(values)
        self._remember(_MODE_TO_KEEP, None)

    def _remember(self, key: str, value: str | None) -> None:
        task = self.bmc.task
        if task.node.driver_internal_info.get(key) != value:
            task.node.driver_internal_info.pop(key, None)
            task.node.driver_internal_info.update({key: value} if value else {})
            task.save()


def before_boot(bmc: BMC) -> None:
    """A BMC that has only one-time overrides gets the lasting boot device again."""
    if _LASTING_DEVICE not in bmc.task.node.driver_internal_info:
        return
    try:
        BootOverride(bmc).set_again_if_needed()
    except (faults.Refused, errors.Unsupported) as error:
        bmc.task.node.note("boot", f"The boot device was not set again, so the boot order decides. {error}", "WARNING")

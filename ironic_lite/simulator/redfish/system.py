"""The computer system with its chassis: power, boot, lights and sensors."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from ironic_lite.simulator import inventory
from ironic_lite.simulator.redfish.protocol import (
    CHASSIS,
    MAKES,
    MANAGER,
    RAID_SERVICE,
    ROOT,
    SYSTEM,
    Document,
    Fault,
    Handlers,
    Period,
    Quirk,
    actions,
    choice,
    collection,
    ref,
)

if TYPE_CHECKING:
    from ironic_lite.simulator.server import Server

_TARGET, _ENABLED, _MODE = "BootSourceOverrideTarget", "BootSourceOverrideEnabled", "BootSourceOverrideMode"
_DEVICES = {"Pxe": "pxe", "Hdd": "disk", "Cd": "cdrom", "BiosSetup": "bios", "UefiHttp": "uefihttp", "None": "disk"}
_STAGES = {"off": "None", "firmware": "MemoryInitializationStarted", "setup": "SetupEntered"}
_HEALTHY = {"Status": {"State": "Enabled", "Health": "OK"}}
_SETTINGS, _RESET_INFO = f"{SYSTEM}/Settings", f"{SYSTEM}/ResetActionInfo"


class System:
    def __init__(self, server: "Server") -> None:
        self.server = server
        self.secure_boot = False
        self.light = "Off"
        self._has = server.options.has
        self._refuse_next_reset = False
        self._since_force_off, self._since_reset = Period(), Period()
        self._boots = 0
        self._old_progress: Document = {"LastState": "OSRunning"}

    @property
    def _devices(self) -> dict[str, str]:
        """With USB_CD, "Cd" is a drive that the server does not have."""
        return _DEVICES | {"Cd": "disk", "UsbCd": "cdrom"} if self._has(Quirk.USB_CD) else _DEVICES

    def documents(self, versions: dict[str, str]) -> dict[str, Document]:
        server, facts = self.server, inventory.collect(self.server)
        vendor, make = facts["system_vendor"], server.options.make
        system = {
            "Id": "1",
            "Manufacturer": MAKES[make].manufacturer if make else vendor["manufacturer"],
            "Model": vendor["product_name"],
            "SerialNumber": vendor["serial_number"],
            "BiosVersion": versions["bios"],
            "PowerState": "On" if server.power else "Off",
            "Status": {"State": "Enabled", "Health": server.options.health},
            "IndicatorLED": self.light,
            "MemorySummary": {"TotalSystemMemoryGiB": facts["memory"]["physical_mb"] / 1024},
            "BootProgress": self._boot_progress(),
            "Boot": self._boot(),
            "Links": {"ManagedBy": [ref(MANAGER)], "Chassis": [ref(CHASSIS)]},
            "Actions": actions(SYSTEM, "ComputerSystem.Reset"),
            **{
                key: ref(f"{SYSTEM}/{key}")
                for key in ("Bios", "SecureBoot", "Processors", "EthernetInterfaces", "Storage")
            },
        }
        reset, reset_types = system["Actions"]["#ComputerSystem.Reset"], list(self._resets())
        if self._has(Quirk.ACTION_INFO):
            reset["@Redfish.ActionInfo"] = _RESET_INFO
        elif self._has(Quirk.NO_SOFT_OFF):
            reset["ResetType@Redfish.AllowableValues"] = reset_types
        if self._has(Quirk.BOOT_IN_SETTINGS):
            system["@Redfish.Settings"] = {"SettingsObject": ref(_SETTINGS)}
        if make == "dell":
            system["SKU"] = f"TAG{server.serial[-4:]}"
            system["Links"]["Oem"] = {"Dell": {"DellRaidService": ref(RAID_SERVICE)}}
        cpu = {"Id": "CPU1", "ProcessorType": "CPU", "InstructionSet": "x86-64", "TotalThreads": facts["cpu"]["count"]}
        adapter = {"Id": "1", "Controllers": [{"FirmwarePackageVersion": versions["nic:1"]}]}
        return {
            **collection(f"{ROOT}/Systems", [system]),
            **collection(f"{SYSTEM}/Processors", [cpu]),
            **collection(f"{SYSTEM}/EthernetInterfaces", self._nics(facts)),
            **collection(f"{CHASSIS}/NetworkAdapters", [adapter]),
            **self._chassis(),
            f"{SYSTEM}/SecureBoot": {"SecureBootEnable": self.secure_boot},
            _SETTINGS: {"Boot": {key: system["Boot"][key] for key in (_TARGET, _ENABLED)}},
            _RESET_INFO: {"Parameters": [{"Name": "ResetType", "Required": True, "AllowableValues": reset_types}]},
        }

    def _boot_progress(self) -> Document:
        is_stale = not self.server.power or self._since_reset.is_running
        if self._has(Quirk.STALE_BOOT_PROGRESS) and is_stale:
            return self._old_progress
        stage = {"LastState": _STAGES.get(self.server.running, "OSRunning")}
        return stage | {"LastStateTime": f"2030-01-01T00:00:00.{self._boots:06}Z"}

    def _boot(self) -> Document:
        server = self.server
        boot: Document = {
            _TARGET: next(key for key, name in self._devices.items() if name == server.boot_device),
            _ENABLED: "Continuous" if server.boot_persistent else "Once",
            _MODE: "UEFI" if server.uefi else "Legacy",
            "HttpBootUri": server.http_boot_uri,
        }
        if server.boot_persistent and (self._has(Quirk.ONCE_ONLY) or self._has(Quirk.REFUSES_CONTINUOUS)):
            boot |= {_TARGET: "None", _ENABLED: "Disabled"}
        if self._has(Quirk.ONCE_ONLY):
            boot[f"{_ENABLED}@Redfish.AllowableValues"] = ["Once", "Disabled"]
        if self._has(Quirk.USB_CD):
            boot[f"{_TARGET}@Redfish.AllowableValues"] = list(self._devices)
        return boot

    def _nics(self, facts: Document) -> list[Document]:
        macs = [nic["mac_address"] for nic in facts["interfaces"]] + ([""] if self._has(Quirk.BLANK_MAC) else [])
        state = "Disabled" if self._has(Quirk.NICS_OFF_WITH_HOST) and not self.server.power else "Enabled"
        nics = [
            {"Id": f"NIC{number}", "MACAddress": mac.upper(), "LinkStatus": "LinkUp", "Status": {"State": state}}
            for number, mac in enumerate(macs, 1)
        ]
        if self._has(Quirk.HOST_INTERFACE):
            nics.append({"Id": "ToManager", "MACAddress": "0a" + self.server.mac[2:], **_HEALTHY})
        return nics

    def _chassis(self) -> dict[str, Document]:
        speed = 4200 if self.server.power else 0
        main: Document = {"Id": "1", "NetworkAdapters": ref(f"{CHASSIS}/NetworkAdapters")}
        if not self._has(Quirk.NEWER_SENSORS):
            thermal = {
                "Fans": [{"MemberId": "0", "Name": "Fan 1", "Reading": speed, "ReadingUnits": "RPM"} | _HEALTHY],
                "Temperatures": [{"MemberId": "0", "Name": "Inlet", "ReadingCelsius": 22} | _HEALTHY],
            }
            main["Thermal"] = ref(f"{CHASSIS}/Thermal")
            return {**collection(f"{ROOT}/Chassis", [main]), f"{CHASSIS}/Thermal": thermal}
        path = f"{ROOT}/Chassis/Board"
        board = {"Id": "Board", "Links": {"ComputerSystems": [ref(SYSTEM)]}}
        board |= {key: ref(f"{path}/{key}") for key in ("Sensors", "ThermalSubsystem")}
        return {
            **collection(f"{ROOT}/Chassis", [main, board]),
            **collection(f"{path}/Sensors", [{"Id": "Inlet", "ReadingType": "Temperature", "Reading": 22} | _HEALTHY]),
            f"{path}/ThermalSubsystem": {"Fans": ref(f"{path}/Fans")},
            **collection(f"{path}/Fans", [{"Id": "Fan1", "SpeedPercent": {"SpeedRPM": speed}} | _HEALTHY]),
        }

    def handlers(self) -> Handlers:
        return {
            ("PATCH", SYSTEM): self._patch,
            ("PATCH", _SETTINGS): lambda body: self._set_boot(body.get("Boot", {})),
            ("PATCH", f"{SYSTEM}/SecureBoot"): self._set_secure_boot,
            ("POST", f"{SYSTEM}/Actions/ComputerSystem.Reset"): self._reset,
        }

    def _patch(self, body: Document) -> None:
        self.light = choice("IndicatorLED", body.get("IndicatorLED", self.light), ("Lit", "Blinking", "Off"))
        if self._has(Quirk.BOOT_IN_SETTINGS) and body.get("Boot", {}).keys() & {_TARGET, _ENABLED}:
            raise Fault(400, "PropertyNotWritable", "The boot device is set at the settings resource.")
        if "Boot" in body:
            self._set_boot(body["Boot"])

    def _check_boot(self, boot: Document) -> None:
        if self._has(Quirk.BUSY_IN_POST) and self.server.running in ("firmware", "setup"):
            raise Fault(400, "iLO.2.15.UnableToModifyDuringSystemPOST", "The server is in POST.")
        if self._has(Quirk.WHOLE_OVERRIDE_ONLY) and boot.get(_ENABLED) != "Disabled" and len(boot) < 3:
            raise Fault(400, "PropertyMissing", "The target, its duration and the mode go together.")
        if self._has(Quirk.ONCE_ONLY) or self._has(Quirk.REFUSES_CONTINUOUS):
            choice(_ENABLED, boot.get(_ENABLED), ("Once", "Disabled", None))
        if self._has(Quirk.REFUSES_SAME_DURATION) and boot.get(_ENABLED) == self._boot()[_ENABLED]:
            raise Fault(400, "GeneralError", "The override has that duration already.")

    def _set_boot(self, boot: Document) -> None:
        self._check_boot(boot)
        server, enabled = self.server, boot.get(_ENABLED) or self._boot()[_ENABLED]
        server.http_boot_uri = boot.get("HttpBootUri", server.http_boot_uri)
        if _MODE in boot:
            server.uefi = choice("the mode", boot[_MODE], ("UEFI", "Legacy")) == "UEFI"
        elif self._has(Quirk.MODE_FALLS_BACK):
            server.uefi = False
        if boot.get(_ENABLED) == "Disabled":
            server.set_boot_device("disk", persistent=True)
        elif _TARGET in boot:
            device = self._devices[choice("the target", boot[_TARGET], self._devices)]
            # Redfish has one override, so one for a single boot replaces a lasting one.
            server.forget_boot_device()
            server.set_boot_device(device, persistent=enabled == "Continuous")

    def _set_secure_boot(self, body: Document) -> None:
        if self._has(Quirk.UNLICENSED):
            raise Fault(403, "SMC.1.0.OemLicenseNotPassed", "This feature is not activated.")
        self.secure_boot = choice("SecureBootEnable", body.get("SecureBootEnable"), (True, False))

    def _resets(self) -> dict[str, Callable[[], None]]:
        server = self.server
        return {
            "On": server.power_on,
            "ForceOff": server.power_off,
            "ForceRestart": server.reset,
            "GracefulRestart": server.reset,
            "Nmi": lambda: server.record("nmi"),
            **({} if self._has(Quirk.NO_SOFT_OFF) else {"GracefulShutdown": server.press_power_button}),
        }

    def _reset(self, body: Document) -> None:
        kind, seconds = choice("ResetType", body.get("ResetType"), self._resets()), self.server.options.busy_seconds
        if self._refuse_next_reset or (self._has(Quirk.POWER_SETTLES) and self._since_reset.is_running):
            self._refuse_next_reset = False
            raise Fault(400, "Vendor.1.0.InvalidOperationForSystemState", "That is not valid in this state.")
        if kind == "On" and self._has(Quirk.POWER_ON_CONFLICT) and self._since_force_off.is_running:
            raise Fault(409, "ActionParameterValueConflict", "The value conflicts with the server's state.")
        self._refuse_next_reset = self._has(Quirk.BUSY_AFTER_POWER)
        self._old_progress = self._boot_progress()
        self._boots += kind in ("On", "ForceRestart", "GracefulRestart")
        self._since_reset.start(seconds)
        if kind == "ForceOff":
            self._since_force_off.start(seconds)
        self._resets()[kind]()

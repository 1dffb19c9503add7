"""The computer system with its chassis and manager: power, boot, lights, sensors and the virtual CD."""

from typing import TYPE_CHECKING

from ironic_lite.simulator import inventory
from ironic_lite.simulator.redfish.protocol import (
    CHASSIS,
    MANAGER,
    ROOT,
    SYSTEM,
    Document,
    Fault,
    Handlers,
    Quirk,
    actions,
    choice,
    collection,
    ref,
)

if TYPE_CHECKING:
    from ironic_lite.simulator.server import Server

_DEVICES = {"Pxe": "pxe", "Hdd": "disk", "Cd": "cdrom", "BiosSetup": "bios", "None": "disk"}
_STAGES = {"off": "None", "firmware": "MemoryInitializationStarted", "setup": "SetupEntered"}
_HEALTHY = {"Status": {"State": "Enabled", "Health": "OK"}}


class System:
    def __init__(self, server: "Server") -> None:
        self.server = server
        self.secure_boot = False
        self.light = "Off"
        self._refuse_next_reset = False

    def _has(self, quirk: Quirk) -> bool:
        return quirk in self.server.options.quirks

    @property
    def _media_holder(self) -> str:
        return SYSTEM if self._has(Quirk.MEDIA_UNDER_SYSTEM) else MANAGER

    def documents(self, versions: dict[str, str]) -> dict[str, Document]:
        server, facts = self.server, inventory.collect(self.server)
        vendor, media = facts["system_vendor"], f"{self._media_holder}/VirtualMedia"
        macs = [nic["mac_address"] for nic in facts["interfaces"]] + ([""] if self._has(Quirk.BLANK_MAC) else [])
        nics = [{"Id": f"NIC{n}", "MACAddress": mac.upper(), "LinkStatus": "LinkUp"} for n, mac in enumerate(macs, 1)]
        system = {
            "Id": "1",
            "Manufacturer": vendor["manufacturer"],
            "Model": vendor["product_name"],
            "SerialNumber": vendor["serial_number"],
            "BiosVersion": versions["bios"],
            "PowerState": "On" if server.power else "Off",
            "IndicatorLED": self.light,
            "MemorySummary": {"TotalSystemMemoryGiB": facts["memory"]["physical_mb"] / 1024},
            "BootProgress": {"LastState": _STAGES.get(server.running, "OSRunning")},
            "Boot": {
                "BootSourceOverrideTarget": next(key for key, name in _DEVICES.items() if name == server.boot_device),
                "BootSourceOverrideEnabled": "Continuous" if server.boot_persistent else "Once",
                "BootSourceOverrideMode": "UEFI" if server.uefi else "Legacy",
            },
            "Links": {"ManagedBy": [ref(MANAGER)], "Chassis": [ref(CHASSIS)]},
            "Actions": actions(SYSTEM, "ComputerSystem.Reset"),
            **{
                key: ref(f"{SYSTEM}/{key}")
                for key in ("Bios", "SecureBoot", "Processors", "EthernetInterfaces", "Storage")
            },
        }
        cpu = {"Id": "CPU1", "ProcessorType": "CPU", "InstructionSet": "x86-64", "TotalThreads": facts["cpu"]["count"]}
        adapter = {"Id": "1", "Controllers": [{"FirmwarePackageVersion": versions["nic:1"]}]}
        cd = {
            "Id": "CD1",
            "MediaTypes": ["CD", "DVD"],
            "Image": server.cdrom,
            "Inserted": bool(server.cdrom),
            "Actions": actions(f"{media}/CD1", "VirtualMedia.InsertMedia", "VirtualMedia.EjectMedia"),
        }
        fan = {"MemberId": "0", "Name": "Fan 1", "Reading": 4200 if server.power else 0, "ReadingUnits": "RPM"}
        found = {
            **collection(f"{ROOT}/Systems", [system]),
            **collection(f"{SYSTEM}/Processors", [cpu]),
            **collection(f"{SYSTEM}/EthernetInterfaces", nics),
            **collection(f"{CHASSIS}/NetworkAdapters", [adapter]),
            **collection(media, [cd]),
            f"{SYSTEM}/SecureBoot": {"SecureBootEnable": self.secure_boot},
            MANAGER: {"FirmwareVersion": versions["bmc"], "Model": "Simulated BMC"},
            CHASSIS: {key: ref(f"{CHASSIS}/{key}") for key in ("Thermal", "NetworkAdapters")},
            f"{CHASSIS}/Thermal": {
                "Fans": [fan | _HEALTHY],
                "Temperatures": [{"MemberId": "0", "Name": "Inlet", "ReadingCelsius": 22} | _HEALTHY],
            },
        }
        found[self._media_holder]["VirtualMedia"] = ref(media)
        return found

    def handlers(self) -> Handlers:
        cd = f"{self._media_holder}/VirtualMedia/CD1/Actions/VirtualMedia"
        return {
            ("PATCH", SYSTEM): self._patch,
            ("PATCH", f"{SYSTEM}/SecureBoot"): self._set_secure_boot,
            ("POST", f"{SYSTEM}/Actions/ComputerSystem.Reset"): self._reset,
            ("POST", f"{cd}.InsertMedia"): self._insert,
            ("POST", f"{cd}.EjectMedia"): self._eject,
        }

    def _patch(self, body: Document) -> None:
        self.light = choice("IndicatorLED", body.get("IndicatorLED", self.light), ("Lit", "Blinking", "Off"))
        boot = body.get("Boot", {})
        if "BootSourceOverrideMode" in boot:
            self.server.uefi = choice("the mode", boot["BootSourceOverrideMode"], ("UEFI", "Legacy")) == "UEFI"
        if boot.get("BootSourceOverrideEnabled") == "Disabled":
            self.server.set_boot_device("disk", persistent=True)
        elif "BootSourceOverrideTarget" in boot:
            device = _DEVICES[choice("the target", boot["BootSourceOverrideTarget"], _DEVICES)]
            # Redfish has one override, so one for a single boot replaces a lasting one.
            self.server.forget_boot_device()
            self.server.set_boot_device(device, persistent=boot.get("BootSourceOverrideEnabled") == "Continuous")

    def _set_secure_boot(self, body: Document) -> None:
        self.secure_boot = choice("SecureBootEnable", body.get("SecureBootEnable"), (True, False))

    def _reset(self, body: Document) -> None:
        server = self.server
        effects = {
            "On": server.power_on,
            "ForceOff": server.power_off,
            "ForceRestart": server.reset,
            "GracefulShutdown": server.press_power_button,
            "Nmi": lambda: server.record("nmi"),
        }
        kind = choice("ResetType", body.get("ResetType"), effects)
        if self._refuse_next_reset:
            self._refuse_next_reset = False
            raise Fault(400, "Vendor.1.0.InvalidOperationForSystemState", "That is not valid in this state.")
        self._refuse_next_reset = self._has(Quirk.BUSY_AFTER_POWER)
        effects[kind]()

    def _insert(self, body: Document) -> None:
        if self._has(Quirk.MEDIA_REFUSES_FLAGS) and body.keys() & {"Inserted", "WriteProtected"}:
            raise Fault(400, "ActionParameterNotSupported", "Inserted and WriteProtected cannot be given.")
        for needed in ("Image", "TransferProtocolType") if self._has(Quirk.MEDIA_NEEDS_PROTOCOL) else ("Image",):
            if not body.get(needed):
                raise Fault(400, "ActionParameterMissing", f"InsertMedia needs {needed}.", "InsertMedia", needed)
        if self.server.cdrom:
            raise Fault(400, "ResourceAlreadyExists", "The drive is not empty.")
        self.server.cdrom = body["Image"]
        self.server.record("insert cdrom")

    def _eject(self, body: Document) -> None:
        if not self.server.cdrom and self._has(Quirk.MEDIA_EJECT_FAILS_IF_EMPTY):
            raise Fault(500, "GeneralError", "There is nothing to eject.")
        self.server.cdrom = None
        self.server.record("eject cdrom")

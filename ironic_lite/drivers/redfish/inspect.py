"""Inspection through the BMC alone: nothing is booted."""

from typing import Any

from ironic_lite import identifiers
from ironic_lite.conf import CONF
from ironic_lite.drivers import inventory, root_device
from ironic_lite.drivers.inspection import hooks
from ironic_lite.drivers.inspection.findings import Findings
from ironic_lite.drivers.inspection.server_hooks import usable_disks
from ironic_lite.drivers.interfaces import Identity, InspectInterface
from ironic_lite.drivers.redfish import boot_override, identity
from ironic_lite.drivers.redfish.bmc import BMC, Redfish
from ironic_lite.drivers.redfish.documents import (
    Document,
    canonical,
    identifier,
    is_present,
    link,
    number,
    objects,
    text,
)
from ironic_lite.drivers.redfish.raid_plan import is_array
from ironic_lite.drivers.task import Task

_ARCHITECTURES = {"x86-64": "x86_64", "ARM-A64": "aarch64", "PowerISA": "ppc64le", "x86": "x86_64", "ARM": "aarch64"}


def _count(document: Document, *keys: str) -> int:
    return int(number(document, *keys) or 0)


def _mac(nic: Document) -> str | None:
    found = (identifiers.mac_or_none(text(nic, key)) for key in ("MACAddress", "PermanentMACAddress"))
    return next((mac for mac in found if mac not in (None, "00:00:00:00:00:00")), None)


class Survey:
    """Reads what it can. A resource that is refused becomes a gap; a BMC that falls silent is a failure."""

    def __init__(self, bmc: BMC) -> None:
        self.bmc = bmc
        self.gaps: list[str] = []

    def members(self, document: Document, key: str) -> list[Document]:
        return list(filter(is_present, self.bmc.readable_members(document, key, gaps=self.gaps)))

    def cpu(self) -> dict[str, Any]:
        system = self.bmc.system
        sockets = [each for each in self.members(system, "Processors") if text(each, "ProcessorType") in ("CPU", None)]
        first = sockets[0] if sockets else {}
        threads = sum(_count(each, "TotalThreads") or _count(each, "TotalCores") for each in sockets)
        instruction_set = text(first, "InstructionSet") or text(first, "ProcessorArchitecture") or ""
        return {
            "count": _count(system, "ProcessorSummary", "LogicalProcessorCount") or threads or None,
            "socket_count": _count(system, "ProcessorSummary", "Count") or len(sockets) or None,
            "architecture": _ARCHITECTURES.get(instruction_set),
            "model_name": text(first, "Model") or text(system, "ProcessorSummary", "Model"),
            "frequency": str(_count(first, "MaxSpeedMHz") or ""),
            "flags": [],
        }

    def memory(self) -> dict[str, int]:
        size_mb = int((number(self.bmc.system, "MemorySummary", "TotalSystemMemoryGiB") or 0) * 1024)
        size_mb = size_mb or sum(_count(each, "CapacityMiB") for each in self.members(self.bmc.system, "Memory"))
        size_mb = size_mb if size_mb < 2**40 else 0
        return {"total": size_mb * 2**20, "physical_mb": size_mb}

    def disks(self) -> list[dict[str, Any]]:
        """As the operating system would see them: volumes, and the drives that are in none."""
        found = []
        for storage in self.members(self.bmc.system, "Storage"):
            volumes = list(filter(is_array, self.members(storage, "Volumes")))
            taken = {canonical(path) for volume in volumes for path in self.bmc.paths(volume, "Links", "Drives")}
            drives = self.members(storage, "Drives")
            found += volumes + [drive for drive in drives if canonical(drive["@odata.id"]) not in taken]
        if not found:
            simple = self.members(self.bmc.system, "SimpleStorage")
            found = [device for controller in simple for device in objects(controller, "Devices")]
        return [
            {
                "name": text(disk, "Name") or text(disk, "Id"),
                "size": _count(disk, "CapacityBytes"),
                "model": text(disk, "Model"),
                "vendor": text(disk, "Manufacturer"),
                "serial": text(disk, "SerialNumber"),
                "rotational": {"HDD": True, "SSD": False}.get(text(disk, "MediaType") or ""),
            }
            for disk in found
            if _count(disk, "CapacityBytes")
        ]

    def interfaces(self) -> list[dict[str, Any]]:
        system = self.bmc.system
        nics = self._without_links_to_bmc(self.members(system, "EthernetInterfaces")) or self._adapter_functions()
        # While the server is off, many BMCs call every NIC disabled.
        is_on = text(system, "PowerState") == "On"
        return [
            {
                "name": identifier(nic),
                "mac_address": mac,
                "has_carrier": text(nic, "LinkStatus") and nic["LinkStatus"] == "LinkUp",
                "speed_mbps": number(nic, "SpeedMbps"),
            }
            for nic in nics
            if (mac := _mac(nic)) and not (is_on and text(nic, "Status", "State") == "Disabled")
        ]

    def _without_links_to_bmc(self, nics: list[Document]) -> list[Document]:
        """The server's private link to its BMC is listed among the NICs, and is on no network."""
        bmc, listed = self.bmc, set()
        for manager in bmc.readable_members(bmc.system, "Links", "ManagedBy") if nics else ():
            for host_interface in bmc.readable_members(manager, "HostInterfaces"):
                listed |= {
                    *map(canonical, bmc.paths(host_interface, "HostEthernetInterfaces", read=bmc.get_if_readable))
                }
        # An iDRAC lists every NIC there.
        if listed >= {canonical(nic["@odata.id"]) for nic in nics}:
            listed = set()
        return [
            nic
            for nic in nics
            if canonical(nic["@odata.id"]) not in listed
            and not link(nic, "Links", "HostInterface")
            and identifier(nic).lower() != "tomanager"
        ]

    def _adapter_functions(self) -> list[Document]:
        """Some BMCs have the addresses only under the network adapters of the chassis."""
        return [
            function | function["Ethernet"]
            for chassis in self.bmc.chassis()
            for adapter in self.members(chassis, "NetworkAdapters")
            for function in self.members(adapter, "NetworkDeviceFunctions")
            if isinstance(function.get("Ethernet"), dict)
        ]


def mac_addresses(bmc: BMC) -> list[str]:
    return [nic["mac_address"] for nic in Survey(bmc).interfaces()]


class RedfishInspect(Redfish, InspectInterface):
    def __init__(self) -> None:
        hooks.warn_of_faults("[redfish] inspection_hooks", hooks.names_in(CONF.redfish.inspection_hooks))

    def read_identity(self, bmc: BMC) -> Identity:
        return identity.read(bmc)

    def read_pxe_nic(self, bmc: BMC) -> str | None:
        """The name of the NIC that the server boots from. The standard has no way to tell."""
        return None

    def inspect_hardware(self, task: Task) -> None:
        bmc, node = BMC(task), task.node
        survey, system = Survey(bmc), bmc.system
        server, interfaces, pxe_nic = self.read_identity(bmc), survey.interfaces(), self.read_pxe_nic(bmc)
        found: dict[str, Any] = {
            "cpu": survey.cpu(),
            "memory": survey.memory(),
            "disks": survey.disks(),
            "interfaces": interfaces,
            "system_vendor": {
                "manufacturer": server.make,
                "product_name": server.model,
                "serial_number": server.serial_number,
                "firmware": {"version": text(system, "BiosVersion")},
            },
            "boot": {
                "current_boot_mode": boot_override.MODES.get(text(system, "Boot", boot_override.MODE) or ""),
                "pxe_interface": next((nic["mac_address"] for nic in interfaces if nic["name"] == pxe_nic), None),
            },
            "hostname": text(system, "HostName"),
        }
        findings = Findings(node, found, {"unread": survey.gaps}, sees_every_nic=not survey.gaps)
        findings.warnings += [f"The inventory has a gap. {gap}" for gap in survey.gaps[:10]]
        # A BMC may not see the root disk, and knows no device names: that disproves neither hints nor local_gb.
        findings.sees_root_disk = bool(root_device.choose(usable_disks(node, found), root_device.hints_of(node)))
        if not findings.sees_root_disk:
            findings.warnings.append("The BMC shows no disk that could be the root disk, so its size is unknown.")
        inventory.apply(task, findings, hooks.names_in(CONF.redfish.inspection_hooks))

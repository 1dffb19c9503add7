"""Inspection through the BMC alone: nothing is booted."""

from typing import Any

from ironic_lite import identifiers
from ironic_lite.db import attachments
from ironic_lite.drivers import inventory, root_device
from ironic_lite.drivers.interfaces import InspectInterface
from ironic_lite.drivers.redfish.bmc import BMC, Document, Redfish, is_present
from ironic_lite.drivers.redfish.raid import is_array
from ironic_lite.drivers.redfish.session import Refused, dig
from ironic_lite.drivers.task import Task

_ARCHITECTURES = {"x86-64": "x86_64", "ARM-A64": "aarch64", "PowerISA": "ppc64le", "x86": "x86_64", "ARM": "aarch64"}


class _Survey:
    """Reads what it can. A resource that is refused becomes a gap; a BMC that falls silent is a failure."""

    def __init__(self, bmc: BMC) -> None:
        self.bmc = bmc
        self.gaps: list[str] = []

    def members(self, document: Document, key: str) -> list[Document]:
        found = []
        try:
            for path in self.bmc.paths(document, key):
                try:
                    found.append(self.bmc.get(path))
                except Refused as error:
                    self.gaps.append(str(error))
        except Refused as error:
            self.gaps.append(str(error))
        return list(filter(is_present, found))

    def cpu(self) -> dict[str, Any]:
        system = self.bmc.system
        sockets = [each for each in self.members(system, "Processors") if each.get("ProcessorType") in ("CPU", None)]
        first = sockets[0] if sockets else {}
        threads = sum(each.get("TotalThreads") or each.get("TotalCores") or 0 for each in sockets)
        return {
            "count": dig(system, "ProcessorSummary", "LogicalProcessorCount") or threads or None,
            "socket_count": dig(system, "ProcessorSummary", "Count") or len(sockets) or None,
            "architecture": _ARCHITECTURES.get(first.get("InstructionSet") or first.get("ProcessorArchitecture", "")),
            "model_name": first.get("Model") or dig(system, "ProcessorSummary", "Model"),
            "frequency": str(first.get("MaxSpeedMHz") or ""),
            "flags": [],
        }

    def disks(self) -> list[dict[str, Any]]:
        """As the operating system would see them: volumes, and the drives that are in none."""
        found = []
        for storage in self.members(self.bmc.system, "Storage"):
            volumes = list(filter(is_array, self.members(storage, "Volumes")))
            taken = {path for volume in volumes for path in self.bmc.paths(volume, "Links", "Drives")}
            found += volumes + [drive for drive in self.members(storage, "Drives") if drive["@odata.id"] not in taken]
        if not found:
            simple = self.members(self.bmc.system, "SimpleStorage")
            found = [device for controller in simple for device in controller.get("Devices") or ()]
        return [
            {
                "name": disk.get("Name") or disk.get("Id"),
                "size": disk["CapacityBytes"],
                "model": disk.get("Model"),
                "vendor": disk.get("Manufacturer"),
                "serial": disk.get("SerialNumber"),
                "rotational": {"HDD": True, "SSD": False}.get(disk.get("MediaType", "")),
            }
            for disk in found
            if disk.get("CapacityBytes")
        ]

    def interfaces(self) -> list[dict[str, Any]]:
        return [
            {
                "name": nic.get("Id"),
                "mac_address": mac,
                "has_carrier": nic.get("LinkStatus") and nic["LinkStatus"] == "LinkUp",
                "speed_mbps": nic.get("SpeedMbps"),
            }
            for nic in self.members(self.bmc.system, "EthernetInterfaces")
            if (mac := identifiers.mac_or_none(nic.get("MACAddress") or nic.get("PermanentMACAddress")))
            and dig(nic, "Status", "State") != "Disabled"
        ]


class RedfishInspect(Redfish, InspectInterface):
    def inspect_hardware(self, task: Task) -> None:
        survey, node = _Survey(BMC(task)), task.node
        system = survey.bmc.system
        memory_mb = int((dig(system, "MemorySummary", "TotalSystemMemoryGiB") or 0) * 1024)
        mode = {"UEFI": "uefi", "Legacy": "bios"}.get(dig(system, "Boot", "BootSourceOverrideMode"))
        found: dict[str, Any] = {
            "cpu": survey.cpu(),
            "memory": {"total": memory_mb * 2**20, "physical_mb": memory_mb},
            "disks": survey.disks(),
            "interfaces": survey.interfaces(),
            "system_vendor": {
                "manufacturer": system.get("Manufacturer"),
                "product_name": system.get("Model"),
                "serial_number": system.get("SerialNumber"),
                "firmware": {"version": system.get("BiosVersion")},
            },
            "boot": {"current_boot_mode": mode, "pxe_interface": None},
            "hostname": system.get("HostName"),
        }

        def store() -> None:
            attachments.put(node.uuid, "inventory", {"inventory": found, "plugin_data": {"unread": survey.gaps}})
            for gap in survey.gaps[:10]:
                node.note("inspect", f"The inventory has a gap. {gap}", "WARNING")

        task.transaction(store)
        # A BMC may not see the root disk, and knows no device names: that disproves neither hints nor local_gb.
        sees_root_disk = bool(root_device.choose(found["disks"], root_device.hints_of(node)))
        if not sees_root_disk:
            node.note(
                "inspect", "The BMC shows no disk that could be the root disk, so its size is unknown.", "WARNING"
            )
        inventory.apply(task, found, sees_root_disk=sees_root_disk)

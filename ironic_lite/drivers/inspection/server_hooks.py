"""The hooks about the server as a whole: its processors, memory and disks."""

from contextlib import suppress
from typing import Any

from ironic_lite import errors
from ironic_lite.conf import CONF
from ironic_lite.drivers import root_device
from ironic_lite.drivers.inspection.findings import Findings, objects_in, text_or_none
from ironic_lite.objects import Node

_MIB = 2**20


def ramdisk_error(findings: Findings) -> None:
    if failure := findings.plugin_data.get("error"):
        raise errors.AgentError(f"The agent could not collect the inventory: {str(failure)[:500]!r}")


def _set_if_known(findings: Findings, name: str, value: Any) -> None:
    if value:
        findings.properties[name] = value


def identity(findings: Findings) -> None:
    """It always runs: the boot interfaces depend on the vendor and the boot mode."""
    _set_if_known(findings, "vendor", findings.part("system_vendor").get("manufacturer"))
    if (mode := findings.part("boot").get("current_boot_mode")) in ("uefi", "bios"):
        findings.boot_mode = mode


def architecture(findings: Findings) -> None:
    _set_if_known(findings, "cpu_arch", findings.part("cpu").get("architecture"))


def cpus(findings: Findings) -> None:
    _set_if_known(findings, "cpus", findings.part("cpu").get("count"))


def memory(findings: Findings) -> None:
    found = findings.part("memory")
    _set_if_known(findings, "memory_mb", found.get("physical_mb") or (found.get("total") or 0) // _MIB)


def boot_mode(findings: Findings) -> None:
    if findings.boot_mode:
        findings.capabilities["boot_mode"] = findings.boot_mode


def cpu_capabilities(findings: Findings) -> None:
    flags = findings.part("cpu").get("flags")
    if isinstance(flags, list):
        mapping = CONF.inspector.cpu_capabilities
        findings.capabilities |= {name: "true" for flag, name in mapping.items() if flag in flags}


def raid_device(findings: Findings) -> None:
    """The one disk that has appeared since the last inspection is taken for a new RAID volume."""
    if findings.previous_inventory is None or findings.node.properties.get("root_device"):
        return
    new = _serial_numbers(findings.inventory) - _serial_numbers(findings.previous_inventory)
    if len(new) == 1:
        findings.properties["root_device"] = {"serial": new.pop()}
    elif new:
        findings.warnings.append(f"{len(new)} disks are new, so none of them is made the root device.")


def _serial_numbers(inventory: dict[str, Any]) -> set[str]:
    found = (text_or_none(disk.get("serial")) for disk in objects_in(inventory.get("disks")))
    return {serial for serial in found if serial and serial.strip()}


def root_disk(findings: Findings) -> None:
    node = findings.node
    hints = root_device.hints_of(node) or findings.properties.get("root_device", {})
    disks = usable_disks(node, findings.inventory)
    disk = root_device.choose(disks, hints)
    if not findings.sees_root_disk:
        findings.properties["local_gb"] = node.properties.get("local_gb", 0)
        return
    if hints and disk is None:
        raise errors.StepFailed(f"None of the {len(disks)} disks fits the root device hints {hints}.")
    findings.plugin_data["root_disk"] = disk
    findings.plugin_data["local_gb"] = findings.properties["local_gb"] = local_gb(disk) if disk else 0


def usable_disks(node: Node, inventory: dict[str, Any]) -> list[dict[str, Any]]:
    """Without those that properties/skip_block_devices keeps the agent from writing to."""
    disks = inventory.get("disks") or []
    for hints in filter(None, objects_in(node.properties.get("skip_block_devices"))):
        # An entry may name a RAID volume instead, which the inventory does not show.
        with suppress(errors.Invalid):
            root_device.check(hints, "skip_block_devices")
            disks = [disk for disk in disks if not root_device.choose([disk], hints)]
    return disks


def local_gb(disk: dict[str, Any]) -> int:
    # A gigabyte is held back for the partition table and the config drive.
    spare = 1 if CONF.inspector.disk_partitioning_spacing else 0
    return max(int(disk["size"]) // root_device.GIB - spare, 0)


def extra_hardware(findings: Findings) -> None:
    """The agent's extra-hardware collector sends records such as ["disk", "sda", "size", "480"]."""
    records = findings.plugin_data.get("data")
    if records is None:
        return
    is_list = isinstance(records, list)
    sound = [record for record in records if _is_record(record)] if is_list else []
    if not is_list or len(sound) < len(records):
        findings.warnings.append("The extra hardware data has malformed records.")
        if CONF.inspector.extra_hardware_strict:
            del findings.plugin_data["data"]
        if CONF.inspector.extra_hardware_strict or not is_list:
            return
    tree: dict[str, Any] = {}
    for category, item, key, value in sound:
        # JSON that is stored has no integer of more than 64 bits.
        is_number = isinstance(value, str) and len(value) < 19 and value.removeprefix("-").isdecimal()
        tree.setdefault(category, {}).setdefault(item, {})[key] = int(value) if is_number else value
    findings.plugin_data["extra"] = tree
    del findings.plugin_data["data"]


def _is_record(record: Any) -> bool:
    return isinstance(record, list) and len(record) == 4 and all(isinstance(name, str) for name in record[:3])

"""What an inspection does with the inventory that it found, whichever way it was found."""

from typing import Any

from ironic_lite import errors, identifiers, notifications
from ironic_lite.drivers import root_device
from ironic_lite.drivers.task import Task
from ironic_lite.objects import Port

_MIB = 2**20


def apply(task: Task, inventory: dict[str, Any]) -> None:
    """Fill in the node's properties and add its missing ports. The inventory has the agent's format."""
    node = task.node
    cpu, memory, disks = (
        inventory.get("cpu") or {},
        inventory.get("memory") or {},
        inventory.get("disks") or [],
    )
    hints = root_device.hints_of(node)
    disk = root_device.choose(disks, hints)
    if hints and disk is None:
        raise errors.StepFailed(f"None of the {len(disks)} disks fits the root device hints {hints}.")
    found = {
        "cpus": cpu.get("count"),
        "cpu_arch": cpu.get("architecture"),
        "memory_mb": memory.get("physical_mb") or (memory.get("total") or 0) // _MIB,
        "vendor": (inventory.get("system_vendor") or {}).get("manufacturer"),
    }
    node.properties.update({name: value for name, value in found.items() if value})
    # A gigabyte is held back for the partition table and the config drive.
    node.properties["local_gb"] = max(disk["size"] // root_device.GIB - 1, 0) if disk else 0
    boot = inventory.get("boot") or {}
    if boot.get("current_boot_mode") in ("uefi", "bios"):
        node.boot_mode = boot["current_boot_mode"]
    _add_ports(task, inventory.get("interfaces") or [], _boot_mac(boot.get("pxe_interface")))


def _boot_mac(reported: str | None) -> str | None:
    # pxelinux puts the hardware type, 01, in front.
    return identifiers.mac_or_none(reported) or identifiers.mac_or_none((reported or "").removeprefix("01-"))


def _add_ports(task: Task, nics: list[dict[str, Any]], boot_mac: str | None) -> None:
    found = {identifiers.mac_or_none(nic.get("mac_address")) for nic in nics}
    known = {port.address: port for port in task.ports}
    for address in sorted(filter(None, found - {"00:00:00:00:00:00"})):
        port = known.get(address)
        if port is None and Port.find(address=address):
            task.node.note("inspect", f"The address {address} is left out: another node has that port.", "WARNING")
        elif port is None:
            with notifications.change("create", service=notifications.CONDUCTOR) as start, task.editing():
                port = Port.new(node_uuid=task.node.uuid, address=address, pxe_enabled=boot_mac in (address, None))
                start(port)
                port.create()
        elif address == boot_mac and not port.pxe_enabled:
            with notifications.change("update", service=notifications.CONDUCTOR) as start, task.editing():
                port.pxe_enabled = True
                start(port)
                port.save()

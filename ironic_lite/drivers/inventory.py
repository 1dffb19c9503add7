"""What an inspection does with the inventory that it found, whichever way it was found."""

from collections.abc import Callable
from typing import Any

from ironic_lite import errors, identifiers, notifications
from ironic_lite.db import attachments
from ironic_lite.drivers import inspection_rules, root_device
from ironic_lite.drivers.task import Task
from ironic_lite.objects import Node, Port, Record

_MIB = 2**20
_MOST_EVALUATIONS = 5


def apply(task: Task, inventory: dict[str, Any], *, sees_root_disk: bool = True) -> None:
    """Fill in the node's properties, add its missing ports and run the rules. The inventory has the agent's format.

    Rules read and change the plugin data of the stored inventory, so store that first.
    """
    if is_applied(task):
        return
    describe(task.node, inventory, sees_root_disk=sees_root_disk)
    _add_ports(task, inventory)
    for _ in range(_MOST_EVALUATIONS):
        if _apply_rules(task, inventory):
            return
    raise errors.Conflict("The node or its ports were edited each time that the inspection rules ran.")


def is_applied(task: Task) -> bool:
    """After a crash the inspection is called again, and a rule that extends a list must not be."""
    return bool(task.progress.get("inventory applied"))


def describe(node: Node, inventory: dict[str, Any], *, sees_root_disk: bool = True) -> None:
    cpu, memory, disks = (
        inventory.get("cpu") or {},
        inventory.get("memory") or {},
        inventory.get("disks") or [],
    )
    hints = root_device.hints_of(node)
    disk = root_device.choose(disks, hints)
    if sees_root_disk and hints and disk is None:
        raise errors.StepFailed(f"None of the {len(disks)} disks fits the root device hints {hints}.")
    found = {
        "cpus": cpu.get("count"),
        "cpu_arch": cpu.get("architecture"),
        "memory_mb": memory.get("physical_mb") or (memory.get("total") or 0) // _MIB,
        "vendor": (inventory.get("system_vendor") or {}).get("manufacturer"),
    }
    node.properties.update({name: value for name, value in found.items() if value})
    if sees_root_disk:
        node.properties["local_gb"] = _local_gb(disk) if disk else 0
    else:
        node.properties.setdefault("local_gb", 0)
    boot = inventory.get("boot") or {}
    if boot.get("current_boot_mode") in ("uefi", "bios"):
        node.boot_mode = boot["current_boot_mode"]


def _local_gb(disk: dict[str, Any]) -> int:
    # A gigabyte is held back for the partition table and the config drive.
    return max(int(disk["size"]) // root_device.GIB - 1, 0)


def _boot_mac(inventory: dict[str, Any]) -> str | None:
    reported = (inventory.get("boot") or {}).get("pxe_interface")
    # pxelinux puts the hardware type, 01, in front.
    return identifiers.mac_or_none(reported) or identifiers.mac_or_none((reported or "").removeprefix("01-"))


def ports_in(inventory: dict[str, Any], node: Node) -> list[Port]:
    """A port for each NIC, not yet stored."""
    found = {identifiers.mac_or_none(nic.get("mac_address")) for nic in inventory.get("interfaces") or []}
    return [
        Port.new(node_uuid=node.uuid, address=address, pxe_enabled=_boot_mac(inventory) in (address, None))
        for address in sorted(filter(None, found - {"00:00:00:00:00:00"}))
    ]


def _add_ports(task: Task, inventory: dict[str, Any]) -> None:
    known = {port.address: port for port in task.ports}
    for new in ports_in(inventory, task.node):
        address, port = new.address, known.get(new.address)
        if port is None and Port.find(address=address):
            task.node.note("inspect", f"The address {address} is left out: another node has that port.", "WARNING")
        elif port is None:
            _store_reported(task, "create", [(new, {})])
        elif address == _boot_mac(inventory) and not port.pxe_enabled:
            _store_reported(task, "update", [(port, {"pxe_enabled": True})])


def _store_reported(task: Task, action: str, changes: inspection_rules.Changes) -> None:
    """Make the changes in one transaction of the task, with their notifications."""

    def store(start: Callable[[Record], None]) -> None:
        for record, changed in changes:
            record.update(changed)
            start(record)
            if record.is_new:
                record.create()
            elif record is not task.node:
                record.save()

    task.transaction(lambda: notifications.report_change(action, store, service=notifications.CONDUCTOR))


def by_rules(node: Node, ports: list[Port], report: dict[str, Any]) -> tuple[list[str], inspection_rules.Changes]:
    """As `inspection_rules.evaluate`, with local_gb following a root disk that the rules choose."""
    matched, changes = inspection_rules.evaluate(node, ports, report)
    properties = next((changed.get("properties") for record, changed in changes if record is node), None)
    if properties and properties.get("root_device") != node.properties.get("root_device"):
        hints = root_device.hints_of(Node.new(uuid=node.uuid, name=node.name, properties=properties))
        disk = root_device.choose(report["inventory"].get("disks") or [], hints)
        if disk and properties.get("local_gb") == node.properties.get("local_gb"):
            properties["local_gb"] = _local_gb(disk)
    return matched, changes


def note_rules(node: Node, matched: list[str]) -> None:
    if matched:
        node.note("inspect", f"These inspection rules applied: {', '.join(matched)}.")


def _apply_rules(task: Task, inventory: dict[str, Any]) -> bool:
    """All of them take effect, or none. False if what they were to change has been edited meanwhile.

    Rules are the user's code and may be slow, so they run before the transaction, which only stores their result.
    """
    node = task.node
    task.save()
    report = attachments.get(node.uuid, "inventory") or {"inventory": inventory, "plugin_data": {}}
    matched, changes = by_rules(node, Port.find(node_uuid=node.uuid), report)
    seen = [{name: record.stored(name) for name in changed} for record, changed in changes]

    def store() -> bool:
        current: dict[str, Record] = {port.uuid: port for port in Port.find(node_uuid=node.uuid, lock=True)}
        current[node.uuid] = node
        for (record, _), values in zip(changes, seen, strict=True):
            if record.uuid not in current or any(current[record.uuid].stored(name) != values[name] for name in values):
                return False
        _store_reported(task, "update", [(current[record.uuid], changed) for record, changed in changes])
        if matched:
            attachments.put(node.uuid, "inventory", report)
        note_rules(node, matched)
        task.progress["inventory applied"] = True
        return True

    return task.transaction(store)

"""What an inspection does with the inventory that it found, whichever way it was found."""

from collections.abc import Callable, Collection
from typing import Any

from ironic_lite import errors, notifications
from ironic_lite.conf import CONF
from ironic_lite.db import attachments
from ironic_lite.db.tables.nodes import ports as ports_table
from ironic_lite.drivers import inspection_rules, root_device
from ironic_lite.drivers.inspection import hooks, network_hooks, server_hooks
from ironic_lite.drivers.inspection import ports as port_plans
from ironic_lite.drivers.inspection.findings import Findings
from ironic_lite.drivers.task import Task
from ironic_lite.objects import Node, Port, Record
from ironic_lite.objects.nodes import parse_capabilities

_MOST_EVALUATIONS = 5
_MOST_WARNINGS = 20
# Keys of task.progress.
_PORTS_FROM_BMC, _HOOKS_APPLIED, _RULES_APPLIED = "ports from the BMC", "hooks applied", "inventory applied"


def apply(task: Task, findings: Findings, hook_names: set[str]) -> None:
    """Store the inventory, which has the agent's format. Run the hooks and then the rules, and store their results."""
    if is_applied(task):
        return
    if not task.progress.get(_HOOKS_APPLIED):
        _apply_hooks(task, findings, hook_names)
    for _ in range(_MOST_EVALUATIONS):
        if _apply_rules(task):
            return
    raise errors.Conflict("The node or its ports were edited each time that the inspection rules ran.")


def is_applied(task: Task) -> bool:
    """After a crash the inspection is called again, and a rule that extends a list must not be."""
    return bool(task.progress.get(_RULES_APPLIED))


def _apply_hooks(task: Task, findings: Findings, hook_names: set[str]) -> None:
    node = task.node
    report = {"inventory": findings.inventory, "plugin_data": findings.plugin_data}
    if "raid-device" in hook_names:
        findings.previous_inventory = (attachments.get(node.uuid, "inventory") or {}).get("inventory")
    try:
        hooks.run(findings, hook_names)
    except errors.Error:
        # The operator needs the inventory to see what is wrong.
        task.transaction(lambda: attachments.put(node.uuid, "inventory", report))
        raise

    def store() -> None:
        attachments.put(node.uuid, "inventory", report)
        _describe(node, findings)
        existing = Port.find(node_uuid=node.uuid, lock=True)
        plan = port_plans.plan(findings, existing, task.progress.get(_PORTS_FROM_BMC, ()))
        _store_reported(task, "delete", [(port, {}) for port in plan.delete])
        _store_reported(task, "update", list(plan.update))
        _create_ports(task, plan.create)
        if plan.delete:
            addresses = ", ".join(port.address for port in plan.delete)
            node.note("inspect", f"These ports were deleted, as [inspector] keep_ports asks: {addresses}.")
        for warning in [*findings.warnings, *plan.warnings][:_MOST_WARNINGS]:
            node.note("inspect", warning, "WARNING")
        task.progress[_HOOKS_APPLIED] = True

    _store_with_ports(task, store)


def _describe(node: Node, findings: Findings) -> None:
    node.properties.update(findings.properties)
    node.boot_mode = findings.boot_mode or node.boot_mode
    if findings.capabilities:
        merged = parse_capabilities(node.properties.get("capabilities"), "properties") | findings.capabilities
        # Nova reads only the text form, but that cannot hold a comma.
        has_comma = any("," in value for value in merged.values())
        node.properties["capabilities"] = merged if has_comma else ",".join(map(":".join, merged.items()))


def add_ports_from_bmc(task: Task, addresses: Collection[str]) -> None:
    """Before the ramdisk boots, so that any NIC may boot it and its agent is recognised."""

    def store() -> None:
        _create_ports(task, [Port.new(node_uuid=task.node.uuid, address=address) for address in sorted(addresses)])
        task.progress[_PORTS_FROM_BMC] = sorted(addresses)

    _store_with_ports(task, store)


def _store_with_ports(task: Task, store: Callable[[], None]) -> None:
    try:
        task.transaction(store)
    except errors.Conflict:
        # Another node's inspection has just taken an address that many servers share. Now it is seen as taken.
        task.transaction(store)


def _create_ports(task: Task, new_ports: list[Port]) -> None:
    taken = {port.address for port in Port.find(ports_table.c.address.in_([port.address for port in new_ports]))}
    for address in sorted(taken)[:_MOST_WARNINGS]:
        task.node.note("inspect", f"The address {address} is left out: another node has that port.", "WARNING")
    _store_reported(task, "create", [(port, {}) for port in new_ports if port.address not in taken])


def ports_in(inventory: dict[str, Any], node: Node) -> list[Port]:
    """A port for each NIC, not yet stored."""
    findings = Findings(node, inventory, {})
    return port_plans.new_ports(findings, {nic.address for nic in findings.nics})


def describe_discovered(node: Node, free_ports: list[Port], report: dict[str, Any]) -> list[Port]:
    """Run the hooks for a node that is not yet stored. Returns its ports, which have addresses of `free_ports`."""
    findings = Findings(node, report["inventory"], report["plugin_data"])
    hooks.run(findings, hooks.names_in(CONF.inspector.hooks))
    _describe(node, findings)
    free = {port.address for port in free_ports}
    # Whatever the options say, it needs a port: without one, its next report would enrol it again.
    selected = free & {nic.address for nic in network_hooks.selected_nics(findings)}
    return port_plans.new_ports(findings, selected or free)


def _store_reported(task: Task, action: str, changes: inspection_rules.Changes) -> None:
    """Make the changes in one transaction of the task, with their notifications."""

    def store(start: Callable[[Record], None]) -> None:
        for record, changed in changes:
            record.update(changed)
            start(record)
            if action == "create":
                record.create()
            elif action == "delete":
                record.delete()
            elif record is not task.node:
                record.save()

    task.transaction(lambda: notifications.report_change(action, store, service=notifications.CONDUCTOR))


def by_rules(node: Node, ports: list[Port], report: dict[str, Any]) -> tuple[list[str], inspection_rules.Changes]:
    """As `inspection_rules.evaluate`, with local_gb following a root disk that the rules choose."""
    matched, changes = inspection_rules.evaluate(node, ports, report)
    properties = next((changed.get("properties") for record, changed in changes if record is node), None)
    if properties and properties.get("root_device") != node.properties.get("root_device"):
        hints = root_device.hints_of(Node.new(uuid=node.uuid, name=node.name, properties=properties))
        disk = root_device.choose(server_hooks.usable_disks(node, report["inventory"]), hints)
        if disk and properties.get("local_gb") == node.properties.get("local_gb"):
            properties["local_gb"] = server_hooks.local_gb(disk)
    return matched, changes


def note_rules(node: Node, matched: list[str], changes: inspection_rules.Changes) -> None:
    if matched:
        node.note("inspect", f"These inspection rules applied: {', '.join(matched)}.")
    for record, changed in changes:
        if record.uuid == node.uuid:
            node.note_maintenance(changed)


def _apply_rules(task: Task) -> bool:
    """All of them take effect, or none. False if what they were to change has been edited meanwhile.

    Rules are the user's code and may be slow, so they run before the transaction, which only stores their result.
    """
    node = task.node
    task.save()
    report = attachments.get(node.uuid, "inventory")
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
        note_rules(node, matched, changes)
        task.progress[_RULES_APPLIED] = True
        return True

    return task.transaction(store)

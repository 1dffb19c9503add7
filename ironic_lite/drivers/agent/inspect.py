import socket
from urllib.parse import urlsplit

from ironic_lite import errors
from ironic_lite.db import attachments
from ironic_lite.drivers import inventory
from ironic_lite.drivers.agent import ramdisk
from ironic_lite.drivers.interfaces import InspectInterface
from ironic_lite.drivers.steps import Outcome
from ironic_lite.drivers.task import Task
from ironic_lite.objects import Node


class AgentInspect(InspectInterface):
    """Boots the ramdisk, whose agent posts what it finds."""

    def validate(self, task: Task) -> None:
        task.driver.require("boot")
        task.driver.boot.validate_ramdisk(task, "inspect")

    def inspect_hardware(self, task: Task) -> Outcome:
        node = task.node
        if inventory.is_applied(task):
            return None
        if not task.ports and not node.ramdisk.bmc_addresses:
            node.ramdisk.bmc_addresses = _bmc_addresses(node)
        if starting := ramdisk.start(task, "inspect"):
            return starting
        report = attachments.get(node.uuid, "inspection report") if node.agent.inventory_reported else None
        if report is None:
            return ramdisk.waiting_for_boot(node)
        logs = report["plugin_data"].pop("logs", None)
        task.transaction(lambda: attachments.put(node.uuid, "inventory", report))
        if failure := report["plugin_data"].get("error"):
            if logs:
                ramdisk.store_logs(task, logs)
            raise errors.AgentError(f"The agent could not collect the inventory: {failure}")
        inventory.apply(task, report["inventory"])
        return None


def _bmc_addresses(node: Node) -> list[str]:
    """By these the agent of a node that has no ports is recognised."""
    given = str(node.driver_info.get("ipmi_address") or node.driver_info.get("redfish_address") or "").strip()
    try:
        host = urlsplit(given).hostname if "://" in given else given.strip("[]")
        return sorted({str(found[4][0]) for found in socket.getaddrinfo(host, None)})
    except (OSError, ValueError):
        raise errors.Invalid(
            f"Node {node.label} needs a port, or a BMC address that resolves, to be recognised."
        ) from None

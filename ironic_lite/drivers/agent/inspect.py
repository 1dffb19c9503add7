import socket
from urllib.parse import urlsplit

from ironic_lite import errors
from ironic_lite.conf import CONF
from ironic_lite.db import attachments
from ironic_lite.drivers import inventory, power
from ironic_lite.drivers.agent import ramdisk
from ironic_lite.drivers.boot import device
from ironic_lite.drivers.inspection import hooks
from ironic_lite.drivers.inspection.findings import Findings
from ironic_lite.drivers.interfaces import InspectInterface
from ironic_lite.drivers.steps import Outcome, Waiting
from ironic_lite.drivers.task import Task
from ironic_lite.objects import Node
from ironic_lite.objects.runs import WaitKind

# Keys of task.progress. The first has the reason why the node's interfaces cannot boot the ramdisk, or None.
_UNMANAGED, _POWERED_ON = "unmanaged because", "powered on"


class AgentInspect(InspectInterface):
    """Boots the ramdisk, whose agent posts what it finds."""

    def __init__(self) -> None:
        hooks.warn_of_faults("[inspector] hooks", hooks.names_in(CONF.inspector.hooks))

    def validate(self, task: Task) -> None:
        task.driver.require("boot", "network")
        if CONF.inspector.require_managed_boot:
            _validate_managed_boot(task)

    def inspect_hardware(self, task: Task) -> Outcome:
        node = task.node
        if inventory.is_applied(task):
            return None
        if _UNMANAGED not in task.progress:
            _make_recognisable(task)
            task.progress[_UNMANAGED] = _obstacle_to_managed_boot(task)
        obstacle = task.progress[_UNMANAGED]
        if obstacle:
            _boot_from_network(task, obstacle)
        elif starting := ramdisk.start(task, "inspect"):
            return starting
        report = attachments.get(node.uuid, "inspection report") if node.agent.inventory_reported else None
        if report is None:
            return _waiting_for_unmanaged_boot(obstacle) if obstacle else ramdisk.waiting_for_boot(node)
        logs = report["plugin_data"].pop("logs", None)
        if logs and (report["plugin_data"].get("error") or CONF.agent.deploy_logs_collect == "always"):
            ramdisk.store_logs(task, logs)
        findings = Findings(node, report["inventory"], report["plugin_data"])
        inventory.apply(task, findings, hooks.names_in(CONF.inspector.hooks))
        return None


def _validate_managed_boot(task: Task) -> None:
    task.driver.boot.validate_ramdisk(task, "inspect")
    task.driver.network.validate_ramdisk(task, "inspect")


def _obstacle_to_managed_boot(task: Task) -> str | None:
    try:
        _validate_managed_boot(task)
    except errors.Invalid as error:
        if CONF.inspector.require_managed_boot:
            raise
        return task.node.scrub(str(error))
    return None


def _boot_from_network(task: Task, obstacle: str) -> None:
    """The operator's own DHCP and boot servers do the rest."""
    if task.progress.get(_POWERED_ON):
        return
    task.node.ramdisk.purpose = "inspect"
    ramdisk.turn_off(task)
    power.forget_boot(task)
    device.choose(task, "pxe", persistent=False)
    ramdisk.turn_on(task)

    def note_boot() -> None:
        task.progress[_POWERED_ON] = True
        task.node.note("boot", f"Powered on to boot whatever the network offers. {obstacle}")

    task.transaction(note_boot)


def _waiting_for_unmanaged_boot(obstacle: str) -> Waiting:
    advice = f"Your own boot server must offer the ramdisk, with ipa-inspection-callback-url. {obstacle}"
    return Waiting("the agent's inventory", kind=WaitKind.AGENT_BOOT, advice=advice)


def _make_recognisable(task: Task) -> None:
    """A report is matched to its node by a port, or else by the BMC's address."""
    node = task.node
    if task.ports:
        return
    node.ramdisk.bmc_addresses = _bmc_addresses(node)
    if not CONF.inspector.pre_create_ports:
        return
    try:
        addresses = set(task.driver.management.get_mac_addresses(task))
    except errors.Unsupported:
        return
    except errors.BMCBusy:
        raise
    except errors.BMCError as error:
        node.note("inspect", f"No ports were created from the BMC's list of NICs. {error}", "WARNING")
    else:
        inventory.add_ports_from_bmc(task, addresses)


def _bmc_addresses(node: Node) -> list[str]:
    given = str(node.driver_info.get("ipmi_address") or node.driver_info.get("redfish_address") or "").strip()
    try:
        host = urlsplit(given).hostname if "://" in given else given.strip("[]")
        return sorted({str(found[4][0]) for found in socket.getaddrinfo(host, None)})
    except (OSError, ValueError):
        raise errors.Invalid(
            f"Node {node.label} needs a port, or a BMC address that resolves, to be recognised."
        ) from None

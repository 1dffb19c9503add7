"""Network boot. Scripts are rendered from the database when a server asks, so there are no files to keep."""

from functools import partial

from ironic_lite import db, errors, states
from ironic_lite.conf import CONF, provisioning_url
from ironic_lite.db.tables.nodes import nodes, ports
from ironic_lite.drivers import downloads
from ironic_lite.drivers.boot import kernels
from ironic_lite.drivers.steps import Waiting
from ironic_lite.drivers.task import Task
from ironic_lite.objects import Node, Port
from ironic_lite.objects.ramdisk_state import RamdiskBoot

# Leaving with an error makes UEFI firmware, like a BIOS, try its next boot device.
_NOTHING_TO_BOOT = "#!ipxe\necho ironic-lite has nothing for this server to boot.\nexit 1\n"


class IpxeBoot(kernels.KernelBoot):
    """iPXE, under UEFI or BIOS."""

    def validate_ramdisk(self, task: Task, purpose: str) -> None:
        super().validate_ramdisk(task, purpose)
        if purpose != "inspect" and not any(port.pxe_enabled for port in task.ports):
            raise errors.Invalid(
                f"Node {task.node.label} has no port with pxe_enabled. Create one, or inspect the node."
            )

    def prepare_ramdisk(self, task: Task, purpose: str) -> None:
        self.apply_boot_mode(task)
        task.driver.management.set_boot_device(task, "pxe", persistent=purpose == "instance")
        task.transaction(lambda: task.node.ramdisk.offer(netboot=purpose))

    def clean_up_ramdisk(self, task: Task) -> None:
        task.transaction(lambda: task.node.ramdisk.offer_nothing())


class PxeBoot(IpxeBoot):
    """The same under upstream's older name: plain PXE firmware is handed iPXE first."""


def entry_script() -> str:
    """What DHCP points every server at."""
    return f"#!ipxe\nchain {provisioning_url()}/boot/${{netX/mac:hexhyp}}.ipxe\n"


def retry_script() -> str:
    return (
        f"#!ipxe\necho The conductor is not ready; its log says why.\nsleep 5\nchain {provisioning_url()}/boot.ipxe\n"
    )


def script_for(mac: str) -> str:
    node = _node_booting_from(mac)
    if node is None and _may_be_discovered(mac):
        # A node that is not stored, and has only the configured ramdisk.
        node = Node.new(ramdisk=RamdiskBoot(netboot="inspect", script_fetched=True))
    if node is None or not (purpose := node.ramdisk.netboot):
        return _NOTHING_TO_BOOT
    files = kernels.fetch(node, purpose)
    if isinstance(files, Waiting):
        return retry_script()
    if not node.ramdisk.script_fetched:
        db.transaction(partial(_note_script_fetched, node.uuid, mac))
    kernel, initrd = files
    return "\n".join(
        [
            "#!ipxe",
            ":start",
            "imgfree",
            f"kernel {downloads.url_of(kernel, 'kernel', node)} {kernels.command_line(node, purpose)}"
            f" BOOTIF={mac} initrd=ramdisk || goto retry",
            f"initrd {downloads.url_of(initrd, 'ramdisk', node)} || goto retry",
            "boot || goto retry",
            ":retry",
            "sleep 5",
            "goto start\n",
        ]
    )


def _note_script_fetched(node_uuid: str, mac: str) -> None:
    node = Node.get(uuid=node_uuid, lock=True)
    if node.ramdisk.netboot:
        node.ramdisk.script_fetched = True
        node.save()
        node.note("boot", f"{mac} fetched the boot script.")


def _may_be_discovered(mac: str) -> bool:
    has_ramdisk = CONF.conductor.deploy_kernel and CONF.conductor.deploy_ramdisk
    return bool(CONF.auto_discovery.enabled and has_ramdisk and not Port.find(address=mac))


def _node_booting_from(mac: str) -> Node | None:
    if found := Port.find(address=mac):
        candidates = Node.find(uuid=found[0].node_uuid)
    else:
        # Inspection is how a node gets its ports. Its agent is recognised later, by the BMC's address.
        portless = ~ports.select().where(ports.c.node_uuid == nodes.c.uuid).exists()
        inspecting = nodes.c.provision_state.in_((states.INSPECTING, states.INSPECT_WAIT))
        candidates = Node.find(inspecting, portless, limit=100)
    return next((node for node in candidates if node.ramdisk.netboot), None)

"""Network boot. Scripts are rendered from the database when a server asks, so there are no files to keep."""

from collections.abc import Sequence
from functools import partial

from ironic_lite import db, errors, states
from ironic_lite.conf import CONF, provisioning_url
from ironic_lite.db.tables.nodes import nodes, ports
from ironic_lite.drivers import downloads
from ironic_lite.drivers.boot import device, kernels
from ironic_lite.drivers.steps import Waiting
from ironic_lite.drivers.task import Task
from ironic_lite.objects import Node, Port
from ironic_lite.objects.ramdisk_state import RamdiskBoot

# Leaving with an error makes UEFI firmware, like a BIOS, try its next boot device.
_NOTHING_TO_BOOT = "#!ipxe\necho ironic-lite has nothing for this server to boot.\nexit 1\n"
# How many NICs the entry script reports. iPXE puts nothing in place of one that is not there.
MOST_NICS = 16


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
        device.choose(task, "pxe", persistent=purpose == "instance")
        task.transaction(lambda: task.node.ramdisk.offer(netboot=purpose))

    def clean_up_ramdisk(self, task: Task) -> None:
        task.transaction(lambda: task.node.ramdisk.offer_nothing())


class PxeBoot(IpxeBoot):
    """The same under upstream's older name: plain PXE firmware is handed iPXE first."""


def entry_script() -> str:
    """What DHCP points every server at. It reports every NIC, since iPXE may have started on any of them."""
    nics = ",".join(f"${{net{number}/mac:hexhyp}}" for number in range(MOST_NICS))
    return f"#!ipxe\nchain {provisioning_url()}/boot/${{netX/mac:hexhyp}}.ipxe?nics={nics}\n"


def retry_script() -> str:
    return (
        f"#!ipxe\necho The conductor is not ready; its log says why.\nsleep 5\nchain {provisioning_url()}/boot.ipxe\n"
    )


def script_for(mac: str, other_macs: Sequence[str] = ()) -> str:
    """`mac` is the NIC that iPXE started on, and the others are in the same server."""
    macs = list(dict.fromkeys([mac, *other_macs]))
    # Of the other NICs only those count that may boot: the rest include internal ones, whose MAC many servers share.
    known = [port for port in Port.find(ports.c.address.in_(macs)) if port.address == mac or port.pxe_enabled]
    known.sort(key=lambda port: macs.index(port.address))
    node, mac = _node_booting_from(known) or (None if known else _portless_node_in_inspection(), mac)
    if node is None and not known and _may_discover():
        # A node that is not stored, and has only the configured ramdisk.
        node = Node.new(ramdisk=RamdiskBoot(netboot="inspect", script_fetched=True))
    if node is None or not (purpose := node.ramdisk.netboot):
        return _NOTHING_TO_BOOT
    files = kernels.fetch(node, purpose)
    if isinstance(files, Waiting):
        return retry_script()
    if not node.ramdisk.script_fetched:
        db.transaction(partial(_note_script_fetched, node.uuid, mac))
    if kernels.live_iso(node, purpose):
        return f"#!ipxe\nsanboot {downloads.url_of(files[0], 'boot.iso', node)}\n"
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


def _may_discover() -> bool:
    return bool(CONF.auto_discovery.enabled and CONF.conductor.deploy_kernel and CONF.conductor.deploy_ramdisk)


def _node_booting_from(known: Sequence[Port]) -> tuple[Node, str] | None:
    """The node that waits to boot, and the address of its port for that."""
    for port in known:
        # The first port says which node this server is.
        if port.node_uuid != known[0].node_uuid:
            continue
        for node in Node.find(uuid=port.node_uuid):
            if node.ramdisk.netboot and _may_boot(node, port):
                return node, port.address
    return None


def _may_boot(node: Node, port: Port) -> bool:
    """A port without pxe_enabled may be on a tenant's network."""
    if port.pxe_enabled:
        return True
    # Inspection is how a node learns which of its ports boots.
    return node.ramdisk.netboot == "inspect" and not Port.find(node_uuid=node.uuid, pxe_enabled=True)


def _portless_node_in_inspection() -> Node | None:
    """Inspection is how a node gets its ports. Its agent is recognised later, by the BMC's address."""
    portless = ~ports.select().where(ports.c.node_uuid == nodes.c.uuid).exists()
    inspecting = nodes.c.provision_state.in_((states.INSPECTING, states.INSPECT_WAIT))
    return next((node for node in Node.find(inspecting, portless, limit=100) if node.ramdisk.netboot), None)

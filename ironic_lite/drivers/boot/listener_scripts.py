"""The iPXE scripts of the provisioning listener. They are rendered from the database when a server asks."""

from collections.abc import Sequence
from functools import partial

from ironic_lite import db, states
from ironic_lite.conf import CONF, provisioning_url
from ironic_lite.db.tables.nodes import nodes, ports
from ironic_lite.drivers import downloads
from ironic_lite.drivers.boot import ipxe, kernels, network
from ironic_lite.drivers.steps import Waiting
from ironic_lite.objects import Node, Port
from ironic_lite.objects.ramdisk_state import RamdiskBoot


def entry_script() -> str:
    """What DHCP points every server at. It reports every NIC, since iPXE may have started on any of them."""
    nics = ",".join(f"${{net{number}/mac:hexhyp}}" for number in range(ipxe.MOST_NICS))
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
    if node is None or not (purpose := network.purpose_of(node)):
        return f"#!ipxe\n{ipxe.fall_back()}"
    if purpose == network.DISK:
        return ipxe.script(node, purpose, mac, {})
    files = kernels.fetch(kernels.sources(node, purpose))
    if isinstance(files, Waiting):
        return retry_script()
    if not node.ramdisk.script_fetched:
        db.transaction(partial(_note_script_fetched, node.uuid, mac))
    urls = {name: downloads.listener_url_of(image, name, node) for name, image in files.items()}
    return ipxe.script(node, purpose, mac, urls)


def boots_unknown_servers() -> bool:
    """Whether a server whose MAC no port has would get a ramdisk now."""
    return _may_discover() or _portless_node_in_inspection() is not None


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
        for node in filter(network.purpose_of, Node.find(uuid=port.node_uuid)):
            if port.pxe_enabled or port.address in network.boot_addresses(node, Port.find(node_uuid=node.uuid)):
                return node, port.address
    return None


def _portless_node_in_inspection() -> Node | None:
    """Inspection is how a node gets its ports. Its agent is recognised later, by the BMC's address."""
    portless = ~ports.select().where(ports.c.node_uuid == nodes.c.uuid).exists()
    inspecting = nodes.c.provision_state.in_((states.INSPECTING, states.INSPECT_WAIT))
    return next((node for node in Node.find(inspecting, portless, limit=100) if node.ramdisk.netboot), None)

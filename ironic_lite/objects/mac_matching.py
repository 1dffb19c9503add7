"""Which node a server is, going by the MAC addresses that it reports.

Some NICs, such as the USB link to a BMC, have the same MAC in every server of a make. The first
server that is inspected gets a port for it, so one matching port proves little.
"""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from ironic_lite.db.tables.nodes import ports
from ironic_lite.objects.nodes import Port


@dataclass(frozen=True)
class Match:
    node_uuids: set[str]
    # Whether the server has every port by which those nodes are known.
    is_complete: bool


def match(macs: Collection[str]) -> Match:
    """A node is known by the ports that it boots from, or by all of them if it has none such."""
    owners = {port.node_uuid for port in Port.find(ports.c.address.in_(macs))}
    by_node: dict[str, list[Port]] = defaultdict(list)
    for port in Port.find(ports.c.node_uuid.in_(owners)) if owners else ():
        by_node[port.node_uuid].append(port)
    known_by = {
        uuid: {port.address for port in own if port.pxe_enabled} or {port.address for port in own}
        for uuid, own in by_node.items()
    }
    if complete := {uuid for uuid, addresses in known_by.items() if addresses.issubset(macs)}:
        return Match(complete, is_complete=True)
    return Match({uuid for uuid, addresses in known_by.items() if not addresses.isdisjoint(macs)}, is_complete=False)

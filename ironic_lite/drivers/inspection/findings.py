"""What the hooks read and fill in. Whoever sent the report has no login, so any value may have any type."""

import ipaddress
from dataclasses import dataclass, field
from typing import Any

from ironic_lite import identifiers
from ironic_lite.objects import Node

IPAddress = ipaddress.IPv4Address | ipaddress.IPv6Address
_NO_MAC = "00:00:00:00:00:00"


@dataclass
class Nic:
    """An interface with a MAC address. A VLAN interface has the address of its parent."""

    reported: dict[str, Any]
    name: str | None
    address: str
    has_booted: bool
    ip_addresses: list[IPAddress]
    # Only InfiniBand has one.
    client_id: str | None
    # Hooks find these.
    physical_network: str | None = None
    link: dict[str, str] = field(default_factory=dict)


@dataclass
class Findings:
    """Hooks change `plugin_data` and the fields below it, but never the node, the inventory or the database."""

    node: Node
    inventory: dict[str, Any]
    plugin_data: dict[str, Any]
    # Of the inspection before this one.
    previous_inventory: dict[str, Any] | None = None
    # A BMC may not show the root disk, or may refuse to list some NICs.
    sees_root_disk: bool = True
    sees_every_nic: bool = True
    nics: list[Nic] = field(init=False)
    properties: dict[str, Any] = field(default_factory=dict)
    capabilities: dict[str, str] = field(default_factory=dict)
    boot_mode: str | None = None
    # Whether ports are to be created and deleted.
    manages_ports: bool = False
    warnings: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.nics = nics_in(self.inventory)

    def part(self, name: str) -> dict[str, Any]:
        """A section of the inventory, such as "cpu"."""
        section = self.inventory.get(name)
        return section if isinstance(section, dict) else {}

    @property
    def knows_boot_nic(self) -> bool:
        return _boot_mac(self.inventory) is not None


def objects_in(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def text_or_none(value: Any) -> str | None:
    return value if isinstance(value, str) and value and value.isprintable() else None


def nics_in(inventory: dict[str, Any]) -> list[Nic]:
    boot_mac = _boot_mac(inventory)
    return [
        Nic(
            reported=reported,
            name=text_or_none(reported.get("name")),
            address=address,
            has_booted=address == boot_mac,
            ip_addresses=_ip_addresses(reported),
            client_id=text_or_none(reported.get("client_id")),
        )
        for reported in objects_in(inventory.get("interfaces"))
        if (address := identifiers.mac_or_none(reported.get("mac_address"))) and address != _NO_MAC
    ]


def _boot_mac(inventory: dict[str, Any]) -> str | None:
    reported = (inventory.get("boot") or {}).get("pxe_interface")
    # pxelinux puts the hardware type, 01, in front.
    return identifiers.mac_or_none(reported) or identifiers.mac_or_none((reported or "").removeprefix("01-"))


def _ip_addresses(reported: dict[str, Any]) -> list[IPAddress]:
    found = []
    for key in ("ipv4_address", "ipv6_address"):
        try:
            # A link-local address ends in %interface.
            found.append(ipaddress.ip_address(str(reported.get(key)).partition("%")[0]))
        except ValueError:
            continue
    return found

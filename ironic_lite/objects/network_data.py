"""The JSON Schema of a node's network_data, which has the format of OpenStack's network_data.json."""

from typing import Any

_Schema = dict[str, Any]

_MOST_ITEMS = 4096
_TEXT = {"type": "string"}
_OCTET = "(25[0-5]|2[0-4][0-9]|[01]?[0-9]{1,2})"
_DOTTED = rf"{_OCTET}(\.{_OCTET}){{3}}"
_GROUP = "[0-9A-Fa-f]{1,4}"
# Eight groups, or fewer around one "::". The last two groups may be written as an IPv4 address.
_COLONS = (
    f"(({_GROUP}:){{7}}{_GROUP}"
    f"|(?!([0-9A-Fa-f]+:+){{7}}[0-9A-Fa-f])({_GROUP}(:{_GROUP}){{0,6}})?::(({_GROUP}:){{0,6}}({_GROUP}|{_DOTTED}))?)"
)
_MASK_OCTET = "(255|254|252|248|240|224|192|128|0)"
_MASKS = "|".join(r"\.".join(["255"] * full + [_MASK_OCTET] + ["0"] * (3 - full)) for full in range(4))


def _matching(pattern: str, description: str) -> _Schema:
    return {"type": "string", "pattern": f"^({pattern})$(?!\\n)", "description": description}


def _object(required: _Schema, **optional: Any) -> _Schema:
    """Other keys are allowed, since each reader of the format has some of its own."""
    return {"type": "object", "required": list(required), "properties": required | optional}


def _list_of(item: _Schema) -> _Schema:
    return {"type": "array", "maxItems": _MOST_ITEMS, "items": item}


def _by_type(common: _Schema, variants: dict[str, _Schema]) -> _Schema:
    """`variants` are by the names that "type" may have. With oneOf, a message could not name the fault."""
    names = [name for listed in variants for name in listed.split()]
    conditions = [
        {"if": _object({"type": {"enum": listed.split()}}), "then": variant} for listed, variant in variants.items()
    ]
    return _object(common | {"type": {"enum": names}}) | {"allOf": conditions}


def _services(address: _Schema) -> _Schema:
    return _list_of(_object({"type": {"enum": ["dns"]}, "address": address}))


def _link(**required: Any) -> _Schema:
    return _object(required, mtu={"type": ["number", "null"], "minimum": 1, "maximum": 65535}, vif_id=_TEXT)


def _network(address: _Schema, netmask: _Schema) -> _Schema:
    route = _object({"network": address, "netmask": netmask, "gateway": address}, services=_services(address))
    return _object({}, ip_address=address, netmask=netmask, routes=_list_of(route))


_MAC = _matching("[0-9A-Fa-f]{2}([:-][0-9A-Fa-f]{2}){5}", "a MAC address")
_IPV4 = _matching(_DOTTED, "an IPv4 address")
_IPV6_WITH_SUFFIX = f"{_COLONS}(%[0-9A-Za-z]+)?(/[0-9]{{1,3}})?"
_BOND_MODES = ["802.3ad", "active-backup", "balance-alb", "balance-rr", "balance-tlb", "balance-xor", "broadcast"]
_LINK = _by_type(
    {"id": _TEXT},
    {
        "phy vif bridge dvs hw_veb hyperv ovs tap vhostuser": _link(ethernet_mac_address=_MAC),
        "bond": _link(ethernet_mac_address=_MAC, bond_mode={"enum": _BOND_MODES}, bond_links=_list_of(_TEXT)),
        "vlan": _link(vlan_mac_address=_MAC, vlan_link=_TEXT, vlan_id={"type": "integer"}),
    },
)
_NETWORK = _by_type(
    {"id": _TEXT, "link": _TEXT, "network_id": _TEXT},
    {
        "ipv4 ipv4_dhcp": _network(_IPV4, _matching(_MASKS, "an IPv4 netmask, such as 255.255.255.0")),
        "ipv6 ipv6_dhcp ipv6_slaac": _network(
            _matching(_IPV6_WITH_SUFFIX, "an IPv6 address"),
            _matching(_COLONS, "an IPv6 netmask, such as ffff:ffff:ffff:ffff::"),
        ),
    },
)
_PARTS = {
    "links": _list_of(_LINK),
    "networks": _list_of(_NETWORK),
    "services": _services(_matching(f"{_DOTTED}|{_IPV6_WITH_SUFFIX}", "an IP address")),
}

# An empty object says that the node has no network data.
SCHEMA: _Schema = {
    "type": "object",
    "properties": _PARTS,
    "if": {"minProperties": 1},
    "then": {"required": list(_PARTS)},
}

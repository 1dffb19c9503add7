"""What a switch says of itself by LLDP (IEEE 802.1AB), under the names that upstream's clients read.

The agent sends each TLV as [type, value in hexadecimal]. A TLV that is malformed costs only itself.
"""

import ipaddress
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

# A trunk port sends one TLV for each of up to 4094 VLANs.
MOST_TLVS = 4200
_LONGEST_VALUE = 511

_CHASSIS_ID, _PORT_ID, _CAPABILITIES, _MANAGEMENT_ADDRESS, _ORGANISATION = 1, 2, 7, 8, 127
_TEXTS = {4: "switch_port_description", 5: "switch_system_name", 6: "switch_system_description"}
# An id starts with its subtype. These two are not text.
_CHASSIS_MAC, _CHASSIS_ADDRESS = 4, 5
_PORT_MAC, _PORT_ADDRESS = 3, 4
_IEEE_802_1, _IEEE_802_3 = "0080c2", "00120f"

# From bit 1 upward.
_SYSTEM_CAPABILITIES = (
    *("Repeater", "Bridge", "WLAN", "Router", "Telephone", "DOCSIS cable device"),
    *("Station only", "C-Vlan", "S-Vlan", "TPMR"),
)
# From bit 14 downward, as in ifMauAutoNegCapAdvertisedBits of RFC 4836.
_LINK_MODES = (
    *("10BASE-T hdx", "10BASE-T fdx", "10BASE-T4", "100BASE-TX hdx", "100BASE-TX fdx", "100BASE-T2 hdx"),
    *("100BASE-T2 fdx", "PAUSE fdx", "Asym PAUSE fdx", "Sym PAUSE fdx", "Asym and Sym PAUSE fdx"),
    *("1000BASE-X hdx", "1000BASE-X fdx", "1000BASE-T hdx", "1000BASE-T fdx"),
)


def _both_duplexes(*media: str) -> list[str]:
    return [f"{medium} {duplex} duplex" for medium in media for duplex in ("half", "full")]


# By their number in dot3MauType of RFC 4836.
_MAU_TYPES = (
    *("Unknown", "AUI", "10BASE-5", "FOIRL", "10BASE-2", "10BASE-T duplex mode unknown", "10BASE-FP", "10BASE-FB"),
    *("10BASE-FL duplex mode unknown", "10BROAD36", *_both_duplexes("10BASE-T", "10BASE-FL"), "100 BASE-T4"),
    *_both_duplexes("100BASE-TX", "100BASE-FX", "100BASE-T2"),
    *_both_duplexes(*(f"1000BASE-{medium}" for medium in ("X", "LX", "SX", "CX", "T"))),
    *(f"10GBASE-{medium}" for medium in ("X", "LX4", "R", "ER", "LR", "SR", "W", "EW", "LW", "SW", "CX4")),
    *("2BASE-TL", "10PASS-TS", "100BASE-BX10D", "100BASE-BX10U", "100BASE-LX10"),
    *(f"1000BASE-{medium}" for medium in ("BX10D", "BX10U", "LX10", "PX10D", "PX10U", "PX20D", "PX20U")),
)
# Each TLV of these adds an item. Of the others, the first counts.
_REPEATED = (
    "switch_mgmt_addresses",
    "switch_port_protocol_vlan_ids",
    "switch_port_vlans",
    "switch_protocol_identities",
)


def parse(tlvs: Any) -> dict[str, Any]:
    parsed: dict[str, Any] = {}
    for kind, value in _well_formed(tlvs):
        try:
            facts = _decode(kind, value)
        except (ValueError, IndexError, struct.error):
            continue
        for name, fact in facts.items():
            if name in _REPEATED:
                parsed.setdefault(name, []).append(fact)
            else:
                parsed.setdefault(name, fact)
    return parsed


def switch_mac(tlvs: Any) -> str | None:
    """The chassis id, if the switch gives it as a MAC address."""
    for kind, value in _well_formed(tlvs):
        if kind == _CHASSIS_ID:
            return _mac(value[1:]) if len(value) == 7 and value[0] == _CHASSIS_MAC else None
    return None


def _well_formed(tlvs: Any) -> Iterator[tuple[int, bytes]]:
    for tlv in tlvs[:MOST_TLVS] if isinstance(tlvs, list) else ():
        match tlv:
            case [int(kind), str(digits)] if len(digits) <= 2 * _LONGEST_VALUE:
                with suppress(ValueError):
                    yield kind, bytes.fromhex(digits)


def _decode(kind: int, value: bytes) -> dict[str, Any]:
    if kind == _CHASSIS_ID:
        return {"switch_chassis_id": _identifier(value, _CHASSIS_MAC, _CHASSIS_ADDRESS)}
    if kind == _PORT_ID:
        return {"switch_port_id": _identifier(value, _PORT_MAC, _PORT_ADDRESS)}
    if kind in _TEXTS:
        return {_TEXTS[kind]: _text(value)}
    if kind == _CAPABILITIES:
        supported, enabled = (
            [name for bit, name in enumerate(_SYSTEM_CAPABILITIES, 1) if mask >> bit & 1]
            for mask in struct.unpack("!HH", value)
        )
        return {"switch_capabilities_support": supported, "switch_capabilities_enabled": enabled}
    if kind == _MANAGEMENT_ADDRESS:
        return {"switch_mgmt_addresses": _address(_counted(value))}
    if kind == _ORGANISATION:
        return _decode_extension(value[:3].hex(), value[3], value[4:])
    return {}


def _decode_extension(organisation: str, subtype: int, value: bytes) -> dict[str, Any]:
    extension = (organisation, subtype)
    if extension == (_IEEE_802_1, 1):
        return {"switch_port_untagged_vlan_id": _number(value)}
    if extension == (_IEEE_802_1, 2):
        flags, vlan = struct.unpack("!BH", value)
        return _flags("switch_port_protocol_vlan", flags >> 1) | {"switch_port_protocol_vlan_ids": vlan}
    if extension == (_IEEE_802_1, 3):
        return {"switch_port_vlans": {"id": _number(value), "name": _text(_counted(value[2:]))}}
    if extension == (_IEEE_802_1, 4):
        return {"switch_protocol_identities": _counted(value).hex()}
    if extension == (_IEEE_802_1, 6):
        return {"switch_port_management_vlan_id": _number(value)}
    if extension in ((_IEEE_802_1, 7), (_IEEE_802_3, 3)):
        flags, group = struct.unpack("!BI", value)
        return _flags("switch_port_link_aggregation", flags) | {"switch_port_link_aggregation_id": group}
    if extension == (_IEEE_802_3, 1):
        flags, modes, mau = struct.unpack("!BHH", value)
        return _flags("switch_port_autonegotiation", flags) | {
            "switch_port_physical_capabilities": sorted(
                name for place, name in enumerate(_LINK_MODES) if modes >> (14 - place) & 1
            ),
            "switch_port_mau_type": _MAU_TYPES[mau] if mau < len(_MAU_TYPES) else f"MAU type {mau}",
        }
    if extension == (_IEEE_802_3, 4):
        return {"switch_port_mtu": _number(value)}
    return {}


def _flags(feature: str, bits: int) -> dict[str, Any]:
    return {f"{feature}_support": bool(bits & 1), f"{feature}_enabled": bool(bits & 2)}


def _identifier(value: bytes, mac_subtype: int, address_subtype: int) -> str:
    subtype, rest = value[0], value[1:]
    return _mac(rest) if subtype == mac_subtype else _address(rest) if subtype == address_subtype else _text(rest)


def _address(value: bytes) -> str:
    """It starts with IANA's number for its family."""
    family, rest = value[0], value[1:]
    if family == 1:
        return str(ipaddress.IPv4Address(rest))
    if family == 2:
        return str(ipaddress.IPv6Address(rest))
    if family == 6:
        return _mac(rest)
    raise ValueError("unknown address family")


def _mac(value: bytes) -> str:
    if len(value) != 6:
        raise ValueError("not a MAC address")
    return value.hex(":")


def _text(value: bytes) -> str:
    # Some switches send a C string, with its NUL.
    return value.partition(b"\0")[0].decode()


def _number(value: bytes) -> int:
    return int(struct.unpack_from("!H", value)[0])


def _counted(value: bytes) -> bytes:
    """A field that starts with its length."""
    if len(value) <= value[0]:
        raise ValueError("cut short")
    return value[1 : 1 + value[0]]

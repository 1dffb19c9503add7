"""The hooks about NICs. `ports.py` turns what they find into ports."""

import ipaddress
from typing import Any

from ironic_lite import errors
from ironic_lite.conf import CONF
from ironic_lite.drivers.inspection import lldp
from ironic_lite.drivers.inspection.findings import Findings, Nic, text_or_none

_LONGEST_LINK_VALUE = 255
_LONGEST_NETWORK_NAME = 64


def selected_nics(findings: Findings) -> list[Nic]:
    """Those that [inspector] add_ports asks for. With "disabled" that is all, though none gets a port."""
    if CONF.inspector.add_ports == "pxe" and findings.knows_boot_nic:
        return [nic for nic in findings.nics if nic.has_booted]
    if CONF.inspector.add_ports == "active":
        return [nic for nic in findings.nics if nic.ip_addresses]
    return findings.nics


def validate_interfaces(findings: Findings) -> None:
    def by_name(nics: list[Nic]) -> dict[str, dict[str, Any]]:
        return {nic.name: _as_plugin_data(nic) for nic in nics if nic.name}

    selected = selected_nics(findings)
    findings.plugin_data |= {
        "all_interfaces": by_name(findings.nics),
        "valid_interfaces": by_name(selected),
        "macs": [nic.address for nic in selected],
    }
    if findings.nics and not selected:
        findings.warnings.append(f'No NIC fits [inspector] add_ports = "{CONF.inspector.add_ports}".')


def _as_plugin_data(nic: Nic) -> dict[str, Any]:
    ipv6_address = next((str(address) for address in nic.ip_addresses if address.version == 6), None)
    return nic.reported | {"mac_address": nic.address, "ipv6_address": ipv6_address, "pxe_enabled": nic.has_booted}


def ports(findings: Findings) -> None:
    findings.manages_ports = True


def _tlvs(findings: Findings, nic: Nic) -> Any:
    """The agent's lldp collector puts them in the plugin data, and ipa-collect-lldp=1 in the inventory."""
    collected = findings.plugin_data.get("lldp_raw")
    return (collected.get(nic.name) if isinstance(collected, dict) else None) or nic.reported.get("lldp")


def parse_lldp(findings: Findings) -> None:
    parsed = {nic.name: facts for nic in findings.nics if nic.name and (facts := lldp.parse(_tlvs(findings, nic)))}
    if parsed:
        findings.plugin_data["parsed_lldp"] = parsed


def local_link_connection(findings: Findings) -> None:
    for nic in findings.nics:
        tlvs = _tlvs(findings, nic)
        if not (facts := lldp.parse(tlvs)):
            continue
        told = {
            "switch_id": lldp.switch_mac(tlvs),
            "port_id": facts.get("switch_port_id"),
            "switch_info": facts.get("switch_system_name"),
        }
        link = {key: text for key, value in told.items() if (text := text_or_none(value))}
        link = {key: text for key, text in link.items() if len(text) <= _LONGEST_LINK_VALUE}
        if link.keys() >= {"switch_id", "port_id"}:
            nic.link = link
        else:
            findings.warnings.append(
                f"{nic.address} gets no local_link_connection: LLDP lacks the switch's MAC address or port."
            )


def subnets() -> dict[ipaddress.IPv4Network | ipaddress.IPv6Network, str]:
    """Each with its physical network."""
    found = {}
    for entry in filter(None, CONF.inspector.physical_network_cidr_map):
        subnet, _, name = (part.strip() for part in entry.rpartition(":"))
        try:
            if not 0 < len(name) <= _LONGEST_NETWORK_NAME:
                raise ValueError
            found[ipaddress.ip_network(subnet)] = name
        except ValueError:
            raise errors.ConfigurationError(
                f'[inspector] physical_network_cidr_map has "{entry}", which is not like 192.0.2.0/24:rack1.'
            ) from None
    return found


def physical_network(findings: Findings) -> None:
    names = subnets()
    for nic in findings.nics:
        fitting = (name for address in nic.ip_addresses for subnet, name in names.items() if address in subnet)
        nic.physical_network = next(fitting, None)

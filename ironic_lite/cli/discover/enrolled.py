"""Telling whether a node has a server already: by its BMC, by a MAC address or by its serial number."""

import re
import socket
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from ironic_lite.cli import command
from ironic_lite.cli.discover.scan import USUAL_PORTS, Endpoint, Finding, Status
from ironic_lite.client.connection import Connection
from ironic_lite.drivers.interfaces import Identity
from ironic_lite.importer import bmc

# A node's facts are read only once it is managed, so the serial number is also kept under this key of `extra`.
SERIAL_KEY = "serial_number"
_FIELDS = ("uuid", "name", "driver_info", "make", "model", "serial_number", f"extra.{SERIAL_KEY}")
# What makers leave in the place of a serial number.
_NO_SERIAL = re.compile(
    r"(.)\1*|0?123456789.*|n/?a|none|null|unknown|default string|not .*|to be filled.*|.*serial.*", re.IGNORECASE
)


@dataclass(frozen=True)
class _Node:
    label: str
    identity: Identity
    macs: list[str]
    protocol: str | None = None
    port: int | None = None
    # The last part of its Redfish path. A node that names none has the BMC's only system.
    system: str | None = None


def _system_name(path: object) -> str | None:
    return str(path or "").strip().rstrip("/").rpartition("/")[2] or None


def _endpoint_of(driver_info: dict[str, Any]) -> Endpoint | None:
    for key, scheme in (("redfish_address", "https"), ("ipmi_address", "ipmi")):
        parts = bmc.parse_address(str(driver_info.get(key) or "").strip())
        if parts and parts.hostname and (parts.scheme or scheme) in USUAL_PORTS:
            scheme = parts.scheme or scheme
            given = str(driver_info.get("ipmi_port", "")).strip() if scheme == "ipmi" else ""
            return Endpoint(
                parts.hostname, int(given) if given.isdecimal() else parts.port or USUAL_PORTS[scheme], scheme
            )
    return None


def _resolve(host: str) -> set[str]:
    """The addresses in their shortest spelling. A node may name its BMC by a host name."""
    try:
        return {str(found[4][0]) for found in socket.getaddrinfo(host, None)}
    except (OSError, UnicodeError):
        return set()


class Enrolled:
    """The service's nodes, and the servers that this run is about to enrol."""

    def __init__(self, api: Connection) -> None:
        stored, macs = command.select(api, None, _FIELDS), defaultdict(list)
        for port in command.listing(api, "/ports", "ports", fields="node_uuid,address"):
            macs[port["node_uuid"]].append(port["address"])
        self.names: set[str] = {node["name"] for node in stored}
        self._by_address: dict[str, list[_Node]] = defaultdict(list)
        self._by_serial: dict[str, list[_Node]] = defaultdict(list)
        self._by_mac: dict[str, _Node] = {}
        # The policy may withhold driver_info, and then a sentence stands in its place.
        infos = [node["driver_info"] if isinstance(node["driver_info"], dict) else {} for node in stored]
        endpoints = list(map(_endpoint_of, infos))
        with ThreadPoolExecutor(16) as pool:
            addresses = list(pool.map(lambda endpoint: _resolve(endpoint.host) if endpoint else (), endpoints))
        for record, info, endpoint, hosts in zip(stored, infos, endpoints, addresses, strict=True):
            serials = [str(each) for each in (record["serial_number"], record[f"extra.{SERIAL_KEY}"]) if each]
            node = _Node(
                command.label(record),
                Identity(record["make"], record["model"], next(iter(serials), None)),
                macs[record["uuid"]],
                *((endpoint.protocol, endpoint.port, _system_name(info.get("redfish_system_id"))) if endpoint else ()),
            )
            self._remember(node, serials)
            for host in hosts:
                self._by_address[host].append(node)

    def _remember(self, node: _Node, serials: list[str]) -> None:
        self._by_mac |= dict.fromkeys(node.macs, node)
        for serial in serials:
            if not _NO_SERIAL.fullmatch(serial):
                self._by_serial[serial].append(node)

    def _at(self, endpoint: Endpoint) -> list[_Node]:
        """A node with the other protocol counts too, because most BMCs speak both."""
        nodes = self._by_address.get(endpoint.host, ())
        return [node for node in nodes if node.protocol != endpoint.protocol or node.port == endpoint.port]

    def behind(self, endpoint: Endpoint) -> list[Finding]:
        """The nodes that have this BMC, as the service knows them."""
        return [
            Finding(endpoint, Status.KNOWN, "A node has this BMC.", node.label, node.identity, node.macs)
            for node in self._at(endpoint)
        ]

    def same_server(self, server: Finding) -> tuple[str, str] | None:
        """The name of the node that has this server, and what the two have in common."""
        for node in self._at(server.endpoint):
            if not (node.system and server.system) or node.system == _system_name(server.system):
                return node.label, "BMC"
        for mac in server.macs:
            if mac in self._by_mac:
                return self._by_mac[mac].label, f"MAC address {mac}"
        for node in self._by_serial.get(server.identity.serial_number or "", ()):
            # Servers in one enclosure may share a serial number. Their NICs tell them apart.
            if not (node.macs and server.macs):
                return node.label, "serial number"
        return None

    def add(self, server: Finding, name: str) -> None:
        self.names.add(name)
        self._remember(_Node(name, server.identity, server.macs), list(filter(None, [server.identity.serial_number])))

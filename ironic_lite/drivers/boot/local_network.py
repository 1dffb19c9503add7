"""The addresses of this host, and the interfaces that have them."""

import ipaddress
import socket
from dataclasses import dataclass

import psutil


@dataclass(frozen=True)
class LocalAddress:
    interface: str
    # With its prefix, as 192.0.2.1/24.
    address: ipaddress.IPv4Interface | ipaddress.IPv6Interface
    mac: str | None


def addresses() -> list[LocalAddress]:
    found = []
    for label, entries in psutil.net_if_addrs().items():
        mac = next((entry.address for entry in entries if entry.family == psutil.AF_LINK), None)
        for entry in entries:
            if entry.family in (socket.AF_INET, socket.AF_INET6) and entry.netmask:
                prefix = int(ipaddress.ip_address(entry.netmask)).bit_count()
                address = ipaddress.ip_interface(f"{entry.address.partition('%')[0]}/{prefix}")
                # An interface's further IPv4 addresses may have a label, as eth0:1.
                found.append(LocalAddress(label.partition(":")[0], address, mac))
    return found


def find(address: str) -> LocalAddress | None:
    wanted = ipaddress.ip_address(address)
    return next((local for local in addresses() if local.address.ip == wanted), None)

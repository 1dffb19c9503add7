"""What the operator decides, and how each answer is read. A wrong one raises ArgumentTypeError."""

import ipaddress
from argparse import ArgumentTypeError
from dataclasses import dataclass

from oslo_utils import netutils

from ironic_lite.drivers.boot import local_network

# The values of `dhcp` that are not a range.
PROXY, NONE = "proxy", "none"
# The values of `erase`.
METADATA, FULL = "metadata", "full"


@dataclass(frozen=True)
class Answers:
    """A question that has not been answered has an empty value."""

    address: str = ""
    port: int | None = None
    dhcp: str | None = None
    gateway: str | None = None
    dns_servers: str | None = None
    erase: str | None = None
    admin: str | None = None
    password: str | None = None

    @property
    def has_range(self) -> bool:
        return self.dhcp not in (PROXY, NONE, None)

    @property
    def api_url(self) -> str:
        return f"https://{netutils.escape_ipv6(self.address)}:{self.port}"


def _ip(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    try:
        return ipaddress.ip_address(text.strip())
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not an IP address, such as 192.0.2.1 or 2001:db8::1") from None


def address(text: str) -> str:
    ip = _ip(text)
    if ip.is_unspecified or ip.is_multicast or "%" in text or (ip.version == 6 and ip.is_link_local):
        raise ArgumentTypeError(f"servers cannot call {ip}. Give a global address that `ip address` lists")
    return str(ip)


def port(text: str) -> int:
    if not (text.strip().isdecimal() and 0 < int(text) < 2**16):
        raise ArgumentTypeError("it must be a number from 1 to 65535")
    return int(text)


def erase(text: str) -> str:
    if (choice := text.strip().lower()) not in (METADATA, FULL):
        raise ArgumentTypeError(f"it must be {METADATA} or {FULL}")
    return choice


def dhcp(text: str, own_address: str) -> str:
    own, choice = _ip(own_address), text.strip().lower()
    if choice == PROXY and own.version == 6:
        raise ArgumentTypeError("there is no proxy on IPv6. Give a range, as FIRST,LAST")
    if choice in (PROXY, NONE):
        return choice
    if choice.count(",") != 1:
        raise ArgumentTypeError(f"it must be {PROXY}, {NONE}, or a range as FIRST,LAST")
    ends = [_same_version(end, own_address) for end in choice.split(",")]
    first, last = map(int, ends)
    if first > last or first <= int(own) <= last:
        raise ArgumentTypeError(f"the range must go from a lower address to a higher one, and leave out {own}")
    if (local := local_network.find(own_address)) and any(end not in local.address.network for end in ends):
        raise ArgumentTypeError(f"the range must be inside {local.address.network}")
    return ",".join(map(str, ends))


def gateway(text: str, own_address: str) -> str:
    return NONE if text.strip().lower() == NONE else str(_same_version(text, own_address))


def dns_servers(text: str, own_address: str) -> str:
    if text.strip().lower() == NONE:
        return NONE
    return ",".join(str(_same_version(each, own_address)) for each in text.split(","))


def _same_version(text: str, own_address: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    if (ip := _ip(text)).version != _ip(own_address).version or "%" in text:
        raise ArgumentTypeError(f"{ip} is not of the same kind as this host's address, {own_address}")
    return ip

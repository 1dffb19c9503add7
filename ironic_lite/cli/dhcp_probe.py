"""Finding the DHCP servers on a network. It asks as a booting server would, and accepts no offer."""

import ipaddress
import os
import select
import socket
import struct
import time
from collections.abc import Callable
from dataclasses import dataclass

from ironic_lite.drivers.boot.local_network import LocalAddress

# A server may ping an address for three seconds before it offers it.
_LISTENING_SECONDS = 4.5
_SECONDS_BETWEEN_REQUESTS = 1.5
_UEFI_X86_64 = 7
_VENDOR_CLASS = b"PXEClient:Arch:00007"

# RFC 2131 and RFC 2132
_BOOTP = struct.Struct("!4B4s2H4x4s8x16s64x128s4s")
_MAGIC_COOKIE = bytes([99, 130, 83, 99])
_BROADCAST_FLAG = 0x8000
_PAD, _END = 0, 255
_VENDOR_OPTIONS, _MESSAGE_TYPE, _SERVER_ID, _WANTED, _CLASS, _BOOT_FILE, _ARCHITECTURE = 43, 53, 54, 55, 60, 67, 93
_DISCOVER, _OFFER = b"\1", b"\2"

# RFC 8415 and RFC 5970
_SOLICIT, _ADVERTISE = b"\1", b"\2"
_CLIENT_ID_6, _IA_NA_6, _ADDRESS_6, _WANTED_6, _ELAPSED_6, _BOOT_URL_6, _ARCHITECTURE_6 = 1, 3, 5, 6, 8, 59, 61
_IA_NA_HEADER = 12


@dataclass(frozen=True, order=True)
class Offer:
    server: str
    gives_address: bool
    gives_boot_file: bool


def find_servers(local: LocalAddress) -> list[Offer]:
    """Raises OSError if it cannot ask, as without the rights of root."""
    # A server that answers only known machines is most likely to know this host.
    mac = bytes.fromhex((local.mac or "").replace(":", ""))[:6].ljust(6, b"\0")
    transaction = os.urandom(4)
    is_ipv4 = local.address.version == 4
    with socket.socket(socket.AF_INET if is_ipv4 else socket.AF_INET6, socket.SOCK_DGRAM) as udp:
        # This host's own DHCP client may have the port too.
        udp.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        udp.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        udp.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, local.interface.encode())
        udp.bind(("", 68 if is_ipv4 else 546))
        if is_ipv4:
            return _ask(udp, _discover(transaction, mac), ("255.255.255.255", 67), read_offer)
        return _ask(udp, _solicit(transaction, mac), ("ff02::1:2", 547), read_advertise)


def _ask(
    udp: socket.socket, request: bytes, everyone: tuple[str, int], read: Callable[[bytes, bytes, str], Offer | None]
) -> list[Offer]:
    offers, next_request = set(), time.monotonic()
    deadline = next_request + _LISTENING_SECONDS
    while (now := time.monotonic()) < deadline:
        if now >= next_request:
            udp.sendto(request, everyone)
            next_request = now + _SECONDS_BETWEEN_REQUESTS
        if select.select([udp], [], [], min(next_request, deadline) - now)[0]:
            reply, sender = udp.recvfrom(4096)
            if offer := read(request, reply, sender[0].partition("%")[0]):
                offers.add(offer)
    return sorted(offers)


def _discover(transaction: bytes, mac: bytes) -> bytes:
    options = {
        _MESSAGE_TYPE: _DISCOVER,
        _WANTED: bytes([_VENDOR_OPTIONS, _BOOT_FILE]),
        _CLASS: _VENDOR_CLASS,
        _ARCHITECTURE: _UEFI_X86_64.to_bytes(2),
    }
    header = _BOOTP.pack(1, 1, len(mac), 0, transaction, 0, _BROADCAST_FLAG, b"", mac, b"", _MAGIC_COOKIE)
    body = b"".join(bytes([code, len(value)]) + value for code, value in options.items())
    # Relays drop a request that is shorter than BOOTP's was.
    return (header + body + bytes([_END])).ljust(300, b"\0")


def read_offer(request: bytes, reply: bytes, sender: str) -> Offer | None:
    """None unless it is an offer in answer to `request`."""
    if len(reply) < _BOOTP.size or reply[4:8] != request[4:8]:
        return None
    *_, address, _, boot_file, _ = _BOOTP.unpack_from(reply)
    options, rest = {}, reply[_BOOTP.size :]
    while len(rest) > 1 and rest[0] != _END:
        size = 1 if rest[0] == _PAD else 2 + rest[1]
        options[rest[0]], rest = rest[2:size], rest[size:]
    if options.get(_MESSAGE_TYPE) != _OFFER:
        return None
    server = options.get(_SERVER_ID, b"")
    # A ProxyDHCP server names its file only later, and makes itself known by the vendor class.
    boots = any(boot_file) or _BOOT_FILE in options or options.get(_CLASS, b"").startswith(b"PXEClient")
    return Offer(str(ipaddress.IPv4Address(server)) if len(server) == 4 else sender, any(address), boots)


def _solicit(transaction: bytes, mac: bytes) -> bytes:
    options = {
        # An identifier that is made of an Ethernet address.
        _CLIENT_ID_6: struct.pack("!2H", 3, 1) + mac,
        _IA_NA_6: bytes(_IA_NA_HEADER),
        _WANTED_6: _BOOT_URL_6.to_bytes(2),
        _ELAPSED_6: bytes(2),
        _ARCHITECTURE_6: _UEFI_X86_64.to_bytes(2),
    }
    body = b"".join(struct.pack("!2H", code, len(value)) + value for code, value in options.items())
    return _SOLICIT + transaction[:3] + body


def read_advertise(request: bytes, reply: bytes, sender: str) -> Offer | None:
    """None unless it is an advertisement in answer to `request`."""
    if reply[:4] != _ADVERTISE + request[1:4]:
        return None
    options = _ipv6_options(reply[4:])
    return Offer(
        sender, _ADDRESS_6 in _ipv6_options(options.get(_IA_NA_6, b"")[_IA_NA_HEADER:]), _BOOT_URL_6 in options
    )


def _ipv6_options(data: bytes) -> dict[int, bytes]:
    options = {}
    while len(data) >= 4:
        code, length = struct.unpack_from("!2H", data)
        options[code], data = data[4 : 4 + length], data[4 + length :]
    return options

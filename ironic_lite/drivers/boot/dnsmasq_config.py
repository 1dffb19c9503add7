"""The settings of the conductor's dnsmasq, as a DHCP server, a ProxyDHCP server or a DHCPv6 server."""

import enum
import ipaddress
from collections.abc import Iterator
from pathlib import Path

from ironic_lite import errors
from ironic_lite.conf import CONF, provisioning_url
from ironic_lite.drivers.boot import addresses, ipxe_programs, local_network

# UEFI names its DHCPv6 vendor classes under Intel's enterprise number.
_UEFI_ENTERPRISE = 343
# dnsmasq varies only the last 64 bits of an address.
_SHORTEST_IPV6_PREFIX = 64


class Mode(enum.Enum):
    DHCP = enum.auto()
    PROXY = enum.auto()
    DHCPV6 = enum.auto()


def mode() -> Mode:
    if not CONF.my_ip:
        raise errors.ConfigurationError("dhcp_provider = dnsmasq needs my_ip, the address on the provisioning network.")
    if CONF.dhcp.proxy:
        return Mode.PROXY
    return Mode.DHCP if ipaddress.ip_address(CONF.my_ip).version == 4 else Mode.DHCPV6


def answers_everyone() -> bool:
    chosen: bool | None = CONF.dhcp.answer_unknown_machines
    # An IPv4 range has always served every machine, and switches or BMCs may depend on it.
    return mode() is Mode.DHCP if chosen is None else chosen


def lines() -> list[str]:
    """Raises ConfigurationError if the options do not fit together."""
    settings = {Mode.DHCP: _dhcp, Mode.PROXY: _proxy, Mode.DHCPV6: _dhcpv6}[mode()]
    return [
        *settings(),
        "port=0",
        "bind-interfaces",
        "enable-tftp",
        f"tftp-root={_tftp_root()}",
        "dhcp-userclass=set:ipxe,iPXE",
        "dhcp-lease-max=65536",
        f"dhcp-leasefile={Path(CONF.state_path).absolute() / 'dnsmasq.leases'}",
    ]


def loaders() -> Iterator[tuple[ipxe_programs.Firmware, str]]:
    """Each kind of firmware whose iPXE program is installed, with that program's name."""
    root = _tftp_root()
    for firmware in ipxe_programs.FIRMWARES:
        if name := next((name for name in firmware.programs if (root / name).exists()), None):
            yield firmware, name


def _tftp_root() -> Path:
    if root := ipxe_programs.directory():
        return root
    raise errors.ConfigurationError(
        f"No undionly.kpxe in {', '.join(CONF.dhcp.ipxe_paths)}. Install iPXE, or set [dhcp] ipxe_paths."
    )


def _dhcp() -> Iterator[str]:
    yield f"dhcp-range={_range()},12h"
    yield "no-ping"
    yield ",".join(["dhcp-option=option:router", *_addresses("router", [CONF.dhcp.router] if CONF.dhcp.router else [])])
    yield ",".join(["dhcp-option=option:dns-server", *_addresses("dns_servers", CONF.dhcp.dns_servers)])
    yield from _ipv4_boot()
    for firmware, loader in loaders():
        for number in firmware.by_tftp:
            yield f"dhcp-match=set:arch{number},option:client-arch,{number}"
            yield f"dhcp-boot=tag:!ipxe,tag:arch{number},{loader}"
        if firmware.by_http:
            # The firmware ignores an offer that does not name this vendor class.
            yield f"dhcp-option-force=tag:!ipxe,tag:arch{firmware.by_http},60,HTTPClient"


def _proxy() -> Iterator[str]:
    if ipaddress.ip_address(CONF.my_ip).version == 6:
        raise errors.ConfigurationError(
            "[dhcp] proxy needs an IPv4 address in my_ip, because dnsmasq has no proxy for DHCPv6. "
            "On IPv6, remove proxy and set [dhcp] dhcp_range."
        )
    if given := [name for name in ("dhcp_range", "router", "dns_servers") if CONF.dhcp[name]]:
        raise errors.ConfigurationError(
            f"With [dhcp] proxy, the other DHCP server gives the addresses, the gateway and the name servers. "
            f"Remove [dhcp] {' and '.join(given)}, or remove proxy."
        )
    yield f"dhcp-range={CONF.my_ip},proxy"
    yield "dhcp-pxe-vendor=PXEClient,HTTPClient"
    yield from _ipv4_boot()
    # Much UEFI firmware fails on a boot menu. dnsmasq leaves the menu out if exactly one service fits.
    for firmware, loader in loaders():
        yield from (f"pxe-service=tag:!ipxe,{number},ironic-lite,{loader}" for number in firmware.by_tftp)


def _ipv4_boot() -> Iterator[str]:
    yield f"listen-address={CONF.my_ip}"
    yield f"dhcp-boot=tag:ipxe,{addresses.entry_script()}"
    for firmware, loader in loaders():
        if number := firmware.by_http:
            yield f"dhcp-match=set:arch{number},option:client-arch,{number}"
            yield f"dhcp-boot=tag:!ipxe,tag:arch{number},{provisioning_url()}/{loader}"


def _dhcpv6() -> Iterator[str]:
    if CONF.dhcp.router:
        raise errors.ConfigurationError(
            "DHCPv6 cannot name a gateway: servers learn it from the router's own advertisements. Remove [dhcp] router."
        )
    local = local_network.find(CONF.my_ip)
    if local is None:
        raise errors.ConfigurationError(f"No interface has {CONF.my_ip}. Set my_ip to one that `ip address` lists.")
    yield f"dhcp-range={_range()},{max(local.address.network.prefixlen, _SHORTEST_IPV6_PREFIX)},12h"
    # dnsmasq sends router advertisements only on an interface that it is given by name.
    yield from (f"interface={local.interface}", "except-interface=lo")
    if CONF.dhcp.send_router_advertisements:
        # A lifetime of 0 says that this host is no gateway.
        yield from ("enable-ra", f"ra-param={local.interface},0,0", "quiet-ra")
    # UEFI firmware gives up on an offer whose list of name servers is empty.
    if name_servers := _addresses("dns_servers", CONF.dhcp.dns_servers):
        yield ",".join(["dhcp-option=option6:dns-server", *(f"[{address}]" for address in name_servers)])
    yield f"dhcp-option=tag:ipxe,option6:bootfile-url,{addresses.entry_script()}"
    # UEFI HTTP boot is not offered: it needs a vendor class in the answer, which dnsmasq cannot encode for DHCPv6.
    for firmware, loader in loaders():
        for number in firmware.by_tftp:
            yield f"dhcp-vendorclass=set:arch{number},enterprise:{_UEFI_ENTERPRISE},PXEClient:Arch:{number:05}"
            yield f"dhcp-option=tag:!ipxe,tag:arch{number},option6:bootfile-url,tftp://[{CONF.my_ip}]/{loader}"


def _range() -> str:
    ends = _addresses("dhcp_range", CONF.dhcp.dhcp_range or [])
    if len(ends) != 2:
        raise errors.ConfigurationError("[dhcp] dhcp_range must be two addresses: FIRST,LAST.")
    return ",".join(ends)


def _addresses(option: str, texts: list[str]) -> list[str]:
    own = ipaddress.ip_address(CONF.my_ip)
    try:
        return [str(type(own)(text)) for text in texts]
    except ValueError:
        raise errors.ConfigurationError(
            f"[dhcp] {option} must hold IPv{own.version} addresses, because my_ip is one."
        ) from None

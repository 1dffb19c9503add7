"""`doctor`'s checks of the conductor's dnsmasq, and of the other DHCP servers on its network."""

import socket
from collections.abc import Callable, Iterator

from ironic_lite import errors
from ironic_lite.cli import dhcp_probe
from ironic_lite.cli.findings import FAULT, OK, WARNING, Finding
from ironic_lite.conf import CONF
from ironic_lite.drivers.boot import dnsmasq, dnsmasq_config, dnsmasq_files, local_network
from ironic_lite.drivers.boot.dnsmasq_config import Mode

_TFTP_PORT = 69
_DHCP_PORTS = {Mode.DHCP: (67,), Mode.PROXY: (67, 4011), Mode.DHCPV6: (547,)}
_UEFI_X86_64 = 7
_BESIDE_ANOTHER_SERVER = {
    Mode.DHCP: "Stop it, or work beside it: run `ironic-lite init --dhcp proxy`, or set [dhcp] proxy and no range.",
    Mode.DHCPV6: "Stop it, or have it ignore your servers.",
}


def check(is_running: Callable[[], bool]) -> Iterator[Finding]:
    """`is_running` tells whether the conductor runs, whose own dnsmasq then has the ports and answers."""
    try:
        if dnsmasq.is_used():
            yield from _own_dnsmasq(is_running)
        elif dnsmasq_files.is_used():
            dnsmasq_files.check()
            yield Finding(OK, f"Your own dnsmasq gets its hosts in {CONF.dnsmasq.dhcp_hostsdir}.")
        else:
            yield Finding(OK, "It is not used: network boot needs your own DHCP server, or dhcp_provider = dnsmasq.")
    except errors.ConfigurationError as error:
        yield Finding(FAULT, str(error))


def _own_dnsmasq(is_running: Callable[[], bool]) -> Iterator[Finding]:
    dnsmasq.program()
    dnsmasq_config.lines()
    mode, running, local = dnsmasq_config.mode(), is_running(), local_network.find(CONF.my_ip)
    findings = [] if running else list(_taken_ports(mode))
    if not any(_UEFI_X86_64 in firmware.by_tftp for firmware, _ in dnsmasq_config.loaders()):
        findings.append(Finding(WARNING, "iPXE for UEFI is missing.", "Put snponly.efi beside undionly.kpxe."))
    if local and not local.address.is_loopback:
        findings += _other_servers(mode, local, running)
    work = "names boot files" if mode is Mode.PROXY else f"hands out {' to '.join(CONF.dhcp.dhcp_range)}"
    machines = "every machine" if dnsmasq_config.answers_everyone() else "the machines that are enrolled"
    yield from findings or [Finding(OK, f"It {work}, for {machines}.")]


def _taken_ports(mode: Mode) -> Iterator[Finding]:
    for port in (*_DHCP_PORTS[mode], _TFTP_PORT):
        try:
            with socket.socket(socket.AF_INET6 if mode is Mode.DHCPV6 else socket.AF_INET, socket.SOCK_DGRAM) as probe:
                # As dnsmasq does for DHCP, which lets it share the port with one on another interface.
                probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, port != _TFTP_PORT)
                probe.bind((CONF.my_ip, port))
        except OSError as error:
            remedy = f"Run as root, and stop any program that `ss -lunp 'sport = {port}'` names."
            yield Finding(FAULT, f"UDP port {port} of {CONF.my_ip} cannot be used: {error.strerror}.", remedy)


def _other_servers(mode: Mode, local: local_network.LocalAddress, running: bool) -> Iterator[Finding]:
    try:
        offers = dhcp_probe.find_servers(local)
    except OSError as error:
        text = f"The DHCP servers on {local.interface} cannot be asked: {error.strerror}."
        yield Finding(WARNING, text, f"Run as root, and check that `ip link` shows {local.interface} as UP.")
        return
    own = {str(each.address.ip) for each in local_network.addresses()} if running else set()
    others = [offer for offer in offers if offer.server not in own]
    for offer in others:
        if offer.gives_address and mode is not Mode.PROXY:
            text = f"There is a second DHCP server on {local.interface}, at {offer.server}. Servers may take its offer."
            yield Finding(WARNING, text, _BESIDE_ANOTHER_SERVER[mode])
        elif offer.gives_boot_file:
            text = f"The DHCP server at {offer.server} also names a boot file. Servers may boot that one."
            yield Finding(WARNING, text, "Have it name no boot file for your servers.")
    if mode is Mode.PROXY and not any(offer.gives_address for offer in others):
        text = f"No DHCP server on {local.interface} offered this host an address, so servers may get none."
        yield Finding(
            WARNING,
            text,
            "If the network has none, run `ironic-lite init --dhcp FIRST,LAST`, or set [dhcp] dhcp_range.",
        )

"""ProxyDHCP, DHCPv6 and whom they answer, with real dnsmasq on both sides of a network of namespaces."""

import socket

import pytest

from tests.provisioning_network import CONDUCTOR, CONDUCTOR_6, ROUTER, SERVER_MAC, ProvisioningNetwork
from tests.service import BIN, Service, eventually

BIOS, UEFI, UEFI_HTTP = "PXEClient:Arch:00000", "PXEClient:Arch:00007", "HTTPClient:Arch:00016"
STRANGER = "02:00:00:00:00:99"
SITE_RANGE = "--dhcp-range=192.0.2.100,192.0.2.150"
PROXY = {"dhcp_provider": "dnsmasq", "proxy": True}
RANGE = {"dhcp_provider": "dnsmasq", "dhcp_range": "192.0.2.50,192.0.2.60"}
RANGE_6 = {"dhcp_provider": "dnsmasq", "dhcp_range": "2001:db8::100,2001:db8::1ff"}


@pytest.fixture
def network():
    with ProvisioningNetwork() as made:
        yield made


def conductor(network, directory, command="serve", address=CONDUCTOR, **options):
    directory.mkdir(exist_ok=True)
    (directory / "agent").write_text("not a real ramdisk")
    ramdisk = dict.fromkeys(("deploy_kernel", "deploy_ramdisk"), (directory / "agent").as_uri())
    arguments = (*network.conductor.prefix, BIN / "ironic-lite", command)
    return Service(directory, arguments, DEFAULT={"my_ip": address}, conductor=ramdisk, **options)


def start(network, service):
    network.enter_context(service)
    network.callback(service.stop)
    return service


def enrol(network, service):
    node = network.conductor.call(service.api.create_node)
    return network.conductor.call(service.api.post, "/ports", {"node_uuid": node.uuid, "address": SERVER_MAC})


def ours(network, vendor, **options):
    """The offer of the proxy, where the site's server answers too."""
    offers = network.offers(vendor, expected=2, **options)
    return next((offer for offer in offers if offer["server"] == CONDUCTOR), None)


def test_a_proxy_names_boot_files_to_enrolled_machines_and_gives_no_address(network, tmp_path):
    network.start_site_dhcp(SITE_RANGE)
    service = start(network, conductor(network, tmp_path, dhcp=PROXY))
    listener = f"http://{CONDUCTOR}:{service.options['provisioning']['port']}"
    port = enrol(network, service)
    eventually(lambda: ours(network, UEFI, seconds=1))

    site, proxy = sorted(network.offers(UEFI, expected=2), key=lambda offer: not offer["address"])
    assert (site["server"], site["file"]) == (ROUTER, "")
    assert proxy == {"server": CONDUCTOR, "address": None, "file": "snponly.efi", "vendor": "PXEClient"}
    assert ours(network, BIOS)["file"] == "undionly.kpxe"
    for firmware in (BIOS, UEFI):
        assert ours(network, firmware, ipxe=True)["file"] == f"{listener}/boot.ipxe"
    by_http = ours(network, UEFI_HTTP)
    assert (by_http["file"], by_http["vendor"]) == (f"{listener}/snponly.efi", "HTTPClient")

    assert ours(network, UEFI, mac=STRANGER, seconds=1) is None
    eventually(lambda: f"{STRANGER} proxy-ignored" in service.log)
    network.conductor.call(service.api.delete, f"/ports/{port['uuid']}")
    eventually(lambda: ours(network, UEFI, seconds=1) is None and f"{SERVER_MAC} proxy-ignored" in service.log)


def test_unknown_machines_are_answered_only_while_a_node_without_ports_is_inspected(network, tmp_path):
    service = start(network, conductor(network, tmp_path, dhcp=RANGE | {"answer_unknown_machines": False}))
    assert network.offers(UEFI, seconds=1) == []
    eventually(lambda: f"{SERVER_MAC} ignored" in service.log)

    def inspect():
        node = service.api.create_node(
            boot_interface="ipxe", inspect_interface="agent", driver_info={"ipmi_address": "192.0.2.9"}
        )
        node.go("manage", "manageable")
        node.go("inspect", "inspect wait")
        return node

    node = network.conductor.call(inspect)
    (offer,) = eventually(lambda: network.offers(UEFI, seconds=1))
    assert (offer["address"].rpartition(".")[0], offer["file"]) == ("192.0.2", "snponly.efi")
    network.conductor.call(node.go, "abort", "inspect failed")
    eventually(lambda: not network.offers(UEFI, mac=STRANGER, seconds=1) and f"{STRANGER} ignored" in service.log)


def test_auto_discovery_has_unknown_machines_answered(network, tmp_path):
    discovery = {"enabled": True, "driver": "fake-hardware"}
    start(network, conductor(network, tmp_path, dhcp=PROXY, auto_discovery=discovery))
    (offer,) = eventually(lambda: network.offers(UEFI, mac=STRANGER, seconds=1))
    assert offer["file"] == "snponly.efi"


def test_dhcpv6_boots_enrolled_machines_and_names_no_gateway(network, tmp_path):
    dhcp = RANGE_6 | {"dns_servers": "2001:db8::53"}
    service = start(network, conductor(network, tmp_path, address=CONDUCTOR_6, dhcp=dhcp))
    listener = f"http://[{CONDUCTOR_6}]:{service.options['provisioning']['port']}"
    assert network.offers(UEFI, version=6, seconds=1) == []

    enrol(network, service)
    (offer,) = eventually(lambda: network.offers(UEFI, version=6, seconds=1))
    assert offer["address"].startswith("2001:db8::1")
    assert (offer["file"], offer["dns"]) == (f"tftp://[{CONDUCTOR_6}]/snponly.efi", "2001:db8::53")
    assert network.offers(UEFI, version=6, ipxe=True)[0]["file"] == f"{listener}/boot.ipxe"

    # The kernel has learnt the prefix from the advertisements, and neither a gateway nor an address.
    eventually(lambda: "2001:db8::/64" in network.server.run("ip", "-6", "route").stdout)
    assert "default" not in network.server.run("ip", "-6", "route").stdout
    assert "2001:db8:" not in network.server.run("ip", "-6", "address").stdout

    def first_block():
        with socket.socket(socket.AF_INET6, socket.SOCK_DGRAM) as udp:
            udp.settimeout(60)
            udp.sendto(b"\0\1snponly.efi\0octet\0", (CONDUCTOR_6, 69))
            return udp.recv(600)

    network.server.ip(f"address add {offer['address']}/64 dev eth0")
    assert network.server.call(first_block).startswith(b"\0\3\0\1MZ")


def dhcp_warnings(network, directory, **options):
    doctor = conductor(network, directory, "doctor", **options)
    assert doctor.run_to_end() == 0, doctor.log
    return [line for line in doctor.log.splitlines() if line.split()[:2] == ["warning", "dnsmasq"]]


@pytest.mark.parametrize(
    ("site", "options", "named"),
    [
        ([SITE_RANGE], {"dhcp": RANGE}, ROUTER),
        ([SITE_RANGE], {"dhcp": PROXY}, None),
        ([SITE_RANGE, "--dhcp-boot=theirs.efi"], {"dhcp": PROXY}, ROUTER),
        ([], {"dhcp": PROXY}, "eth0"),
        (["--dhcp-range=2001:db8::200,2001:db8::2ff"], {"dhcp": RANGE_6, "address": CONDUCTOR_6}, "fe80::"),
    ],
    ids=["second server", "proxy beside it", "another boot file", "proxy alone", "second DHCPv6 server"],
)
def test_doctor_asks_the_network_before_ours_starts(network, tmp_path, site, options, named):
    if site:
        network.start_site_dhcp(*site)
    warnings = dhcp_warnings(network, tmp_path, **options)
    assert [named in warning for warning in warnings] == ([True] if named else [])


def test_doctor_does_not_take_our_own_dnsmasq_for_a_second_one(network, tmp_path):
    service = start(network, conductor(network, tmp_path, dhcp=RANGE))
    ports = {group: service.options[group] for group in ("api", "provisioning")}
    assert dhcp_warnings(network, tmp_path / "doctor", dhcp=RANGE, **ports) == []
    eventually(lambda: "DHCPOFFER" in service.log)

"""Options of the conductor's dnsmasq that do not fit together, and the reading of other servers' offers."""

import ipaddress
from contextlib import ExitStack

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ironic_lite import errors
from ironic_lite.cli import dhcp_probe
from ironic_lite.conf import CONF
from ironic_lite.drivers.boot import dnsmasq_config, local_network

RANGE, RANGE_6 = ["192.0.2.50", "192.0.2.60"], ["2001:db8::100", "2001:db8::1ff"]


@pytest.fixture
def configure(monkeypatch):
    # The machine that runs the tests may have IPv6 turned off.
    loopback = local_network.LocalAddress("lo", ipaddress.ip_interface("::1/128"), None)
    monkeypatch.setattr(local_network, "addresses", lambda: [loopback])

    def override(address, **dhcp):
        for group, name, value in [(None, "my_ip", address), *(("dhcp", *option) for option in dhcp.items())]:
            CONF.set_override(name, value, group)
            undo.callback(CONF.clear_override, name, group)

    with ExitStack() as undo:
        yield override


@pytest.mark.parametrize(
    ("address", "options", "named"),
    [
        ("127.0.0.1", {"proxy": True, "dhcp_range": RANGE}, "dhcp_range"),
        ("127.0.0.1", {"proxy": True, "router": "192.0.2.254"}, "router"),
        ("::1", {"proxy": True}, "proxy"),
        ("::1", {"dhcp_range": RANGE}, "dhcp_range"),
        ("::1", {"dhcp_range": RANGE_6, "router": "2001:db8::fe"}, "router"),
        ("::1", {"dhcp_range": RANGE_6, "dns_servers": ["192.0.2.53"]}, "dns_servers"),
        ("2001:db8::1", {"dhcp_range": RANGE_6}, "my_ip"),
        ("127.0.0.1", {"dhcp_range": RANGE_6}, "dhcp_range"),
        ("127.0.0.1", {"dhcp_range": RANGE[:1]}, "dhcp_range"),
        ("127.0.0.1", {"dhcp_range": RANGE, "router": "2001:db8::fe"}, "router"),
    ],
)
def test_an_option_that_cannot_be_carried_out_is_named(configure, address, options, named):
    configure(address, **options)
    with pytest.raises(errors.ConfigurationError, match=named):
        dnsmasq_config.lines()


def test_dhcpv6_sends_no_empty_list_of_name_servers(configure, tmp_path):
    """In the lab, UEFI firmware failed on one with "PXE-E07: Network device error"."""
    (tmp_path / "undionly.kpxe").touch()
    configure("::1", dhcp_range=RANGE_6, ipxe_paths=[str(tmp_path)])
    assert not [line for line in dnsmasq_config.lines() if "dns-server" in line]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.binary(max_size=60))
def test_an_offer_is_read_whatever_follows_its_type(rest):
    offer = bytes(240) + bytes([53, 1, 2]) + rest.replace(bytes([53]), b"\0")
    assert not dhcp_probe.read_offer(bytes(300), offer, "192.0.2.9").gives_address
    assert dhcp_probe.read_offer(b"\1" * 300, offer, "192.0.2.9") is None
    assert dhcp_probe.read_offer(bytes(300), rest, "192.0.2.9") is None
    assert dhcp_probe.read_advertise(b"\1abc", b"\2abc" + rest, "fe80::9").server == "fe80::9"
    assert dhcp_probe.read_advertise(b"\1abc", b"\2xyz" + rest, "fe80::9") is None

"""Options of the conductor's dnsmasq that do not fit together, and the reading of other servers' offers."""

import ipaddress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ironic_lite import errors
from ironic_lite.cli import dhcp_probe
from ironic_lite.conf import CONF
from ironic_lite.drivers.boot import dnsmasq_config

RANGE, RANGE_6 = ["192.0.2.50", "192.0.2.60"], ["2001:db8::100", "2001:db8::1ff"]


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
def test_an_option_that_cannot_be_carried_out_is_named(request, monkeypatch, address, options, named):
    # The machine that runs the tests may have IPv6 turned off.
    loopback = dnsmasq_config.local_network.LocalAddress("lo", ipaddress.ip_interface("::1/128"), None)
    monkeypatch.setattr(dnsmasq_config.local_network, "addresses", lambda: [loopback])
    for group, name, value in [(None, "my_ip", address), *(("dhcp", *option) for option in options.items())]:
        CONF.set_override(name, value, group)
        request.addfinalizer(lambda name=name, group=group: CONF.clear_override(name, group))
    with pytest.raises(errors.ConfigurationError, match=named):
        dnsmasq_config.lines()


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.binary(max_size=60))
def test_an_offer_is_read_whatever_follows_its_type(rest):
    offer = bytes(240) + bytes([53, 1, 2]) + rest.replace(bytes([53]), b"\0")
    assert not dhcp_probe.read_offer(bytes(300), offer, "192.0.2.9").gives_address
    assert dhcp_probe.read_offer(b"\1" * 300, offer, "192.0.2.9") is None
    assert dhcp_probe.read_offer(bytes(300), rest, "192.0.2.9") is None
    assert dhcp_probe.read_advertise(b"\1abc", b"\2abc" + rest, "fe80::9").server == "fe80::9"
    assert dhcp_probe.read_advertise(b"\1abc", b"\2xyz" + rest, "fe80::9") is None

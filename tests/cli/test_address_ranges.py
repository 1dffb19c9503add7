"""The ranges that `ironic-lite discover` takes. Nothing is sent to them here."""

import ipaddress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ironic_lite import errors
from ironic_lite.cli.discover import ranges

seeded = settings(derandomize=True, deadline=None, max_examples=100)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("192.0.2.5/30", "192.0.2.5 192.0.2.6"),
        ("192.0.2.4/31", "192.0.2.4 192.0.2.5"),
        (" 192.0.2.9 - 10 , 192.0.2.9", "192.0.2.9 192.0.2.10"),
        ("192.0.2.255-192.0.3.0", "192.0.2.255 192.0.3.0"),
        ("2001:db8::/126", "2001:db8::1 2001:db8::2 2001:db8::3"),
        ("2001:DB8::f-10,192.0.2.1", "192.0.2.1 2001:db8::f 2001:db8::10"),
    ],
)
def test_what_a_range_holds(written, expected):
    assert list(map(str, ranges.addresses([written]))) == expected.split()


@pytest.mark.parametrize(
    "written",
    [
        *("", "bmc.example", "192.0.2", "192.0.2.1-", "192.0.2.9-3", "192.0.2.1-::1", "192.0.2.0/33", "192.0.2.1,"),
        *("10.0.0.0/19", "10.0.0.0/20,10.1.0.0/24", "2001:db8::/64", "::/0", "224.0.0.1", "0.0.0.0", "fe80::1%eth0"),
        *("fe80::1", "ff02::1", "255.255.255.255", "::ffff:192.0.2.1"),
    ],
)
def test_a_wrong_or_large_range_is_refused(written):
    with pytest.raises(errors.Invalid):
        ranges.addresses([written])


@seeded
@given(st.ip_addresses(network="198.18.0.0/15") | st.ip_addresses(network="2001:db8::/32"), st.integers(0, 8))
def test_a_network_holds_the_hosts_that_python_lists(address, bits):
    written = f"{address}/{address.max_prefixlen - bits}"
    assert ranges.addresses([written]) == list(ipaddress.ip_network(written, strict=False).hosts())


@seeded
@given(st.lists(st.sampled_from(["1", "10.0.0.", "255", "::", "f", "/", "-", ",", " ", "%", "٣"])).map("".join))
def test_any_text_is_read_or_refused(text):
    for read in (lambda: ranges.addresses([text]), lambda: ranges.numbers(text, 300, "It")):
        try:
            assert 0 < len(read()) <= ranges.MOST_ADDRESSES
        except errors.Invalid:
            continue

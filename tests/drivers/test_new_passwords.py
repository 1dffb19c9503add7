import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ironic_lite import errors
from ironic_lite.drivers.rotation import passwords, sharing


@settings(derandomize=True, deadline=None)
@given(st.integers(0, 32), st.integers(0, 100))
def test_a_password_fits_the_lengths_and_has_every_class(shortest, spare):
    longest = max(shortest, 8) + spare
    password = passwords.generate(shortest, longest)
    assert shortest <= len(password) <= longest
    assert all(re.search(pattern, password) for pattern in ("[a-z]", "[A-Z]", "[0-9]", "[-_]"))


@pytest.mark.parametrize("lengths", [(0, 6), (24, 20), (100, None)])
def test_lengths_that_no_safe_password_fits_are_refused(lengths):
    with pytest.raises(errors.StepFailed):
        passwords.generate(*lengths)


def account(protocol, address, **more):
    info = {"address": address, "username": "root", "password": "calvin"} | more
    return sharing.account_of({f"{protocol}_{key}": value for key, value in info.items()}, protocol)


def test_one_account_is_known_however_its_address_is_written():
    assert account("redfish", "https://BMC.example:443/") == account("redfish", "bmc.example")
    assert account("redfish", "https://[fd00::1]") == account("ipmi", "fd00::1", port=623)


def test_another_port_user_or_password_is_another_account():
    others = [{"port": 6230}, {"port": 6231}, {"username": "admin"}, {"password": "hobbes"}, {}]
    assert len({account("ipmi", "bmc.example", **other) for other in others}) == len(others)

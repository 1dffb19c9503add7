"""Vendor passthru of redfish and ipmitool."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ironic_lite.drivers.ipmi.passthru import parse_bytes
from tests.drivers import test_ipmi_driver
from tests.drivers.test_redfish import enrol
from tests.service import eventually

interfaces = test_ipmi_driver.interfaces
DESTINATION = "https://alerts.example/redfish"


def path(node, method):
    return f"{node.path}/vendor_passthru?method={method}"


@pytest.mark.parametrize("event_types", [["Alert"], None], ids=["older BMC", "newer BMC"])
def test_a_subscription_is_created_shown_and_deleted(site, event_types):
    server, node = enrol(site)
    server.bmc.events.event_types = event_types
    wanted = {"Destination": DESTINATION, "HttpHeaders": [{"Authorization": "Bearer header-secret"}]}
    created = site.api.post(path(node, "create_subscription"), wanted)
    assert server.bmc.events.subscriptions[created["Id"]].items() >= wanted.items()
    assert site.api.get(path(node, "get_subscription"), id=created["Id"]) == created
    assert len(site.api.get(path(node, "get_all_subscriptions"))["Members"]) == 1
    assert "header-secret" not in str([created, site.api.get(f"{node.path}/runs"), node.history(), site.service.log])
    site.api.ok("DELETE", path(node, "delete_subscription"), {"id": created["Id"]})
    assert server.bmc.events.subscriptions == {}
    site.api.refused(404, "DELETE", path(node, "delete_subscription"), {"id": created["Id"]})


def test_a_wrong_subscription_is_refused_and_a_refusal_hides_the_headers(site):
    server, node = enrol(site)
    create = path(node, "create_subscription")
    site.api.refused(400, "POST", create, {})
    for wrong in ({"Destination": "alerts"}, {"EventTypes": ["Other"]}, {"HttpHeaders": [{"a": "b\r\n"}]}, {"x": 1}):
        site.api.refused(400, "POST", create, {"Destination": DESTINATION} | wrong)
    assert server.bmc.changes == []
    quoted = {"Destination": DESTINATION, "Protocol": "SMTP", "HttpHeaders": [{"X-Key": "quoted-secret"}]}
    assert "quoted-secret" not in site.api.refused(502, "POST", create, quoted) + site.service.log


def test_media_is_ejected_by_type(site):
    server, node = enrol(site)
    site.api.post(f"{node.path}/vmedia", {"device_type": "cdrom", "image_url": site.origin.add("tools.iso", b"tools")})
    eventually(lambda: server.cdrom)
    site.api.refused(400, "POST", path(node, "eject_vmedia"), {"boot_device": "tape"})
    site.api.post(path(node, "eject_vmedia"), {"boot_device": "cd"})
    assert server.cdrom is None


def test_a_raw_command_and_a_reset_reach_the_bmc(site, interfaces):
    server, node = site.enrol(fields=interfaces)
    site.api.post(path(node, "send_raw"), {"raw_bytes": "0x00 0x02 1"})
    assert server.power
    assert site.api.post(path(node, "send_raw"), {"raw_bytes": "0 1"}) == {"response": "0x01 0x00 0x00"}
    site.api.refused(502, "POST", path(node, "send_raw"), {"raw_bytes": "0x30 0x99"})
    for wrong in ("0x06", "0x06 0x100", "0x06 0x01; id", "0x07 0x01", ["0x06", "0x01"]):
        site.api.refused(400, "POST", path(node, "send_raw"), {"raw_bytes": wrong})
    site.api.post(path(node, "bmc_reset"), {})
    site.api.post(path(node, "bmc_reset"), {"warm": "false"})
    assert [event for event in server.events if "bmc" in event] == ["warm reset of the bmc", "cold reset of the bmc"]


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.tuples(st.integers(0, 255), st.sampled_from(["{:#x}", "{:d}", "0{:o}"])), min_size=1, max_size=30))
def test_bytes_are_read_in_each_base_that_ipmitool_takes(numbers):
    text = " \t".join(form.format(number) for number, form in numbers)
    assert parse_bytes(f" 0x06 {text}\r\n") == [6, *(number for number, _ in numbers)]

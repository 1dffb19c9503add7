import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ironic_lite.drivers import root_device


def ports_of(site, node):
    return {port["address"]: port for port in site.api.get(f"{node.path}/ports/detail")["ports"]}


def test_a_node_without_ports_is_recognised_by_its_bmc_and_gets_them(site):
    server, node = site.enrol(port=False)
    node.go("manage", "manageable")
    assert "no port" in node.refuses(400, "provide")
    node.go("inspect", "manageable")
    assert ports_of(site, node)[server.mac]["pxe_enabled"]
    assert not server.power
    node.go("provide", "available")


def test_macs_in_capitals_keep_their_port_and_blank_ones_are_passed_over(site):
    server, node = site.enrol()
    (port,) = ports_of(site, node).values()
    site.api.patch(f"/ports/{port['uuid']}", pxe_enabled=False)
    second = "02" + server.mac[2:]
    nics = [{"mac_address": mac} for mac in (server.mac.upper(), "", None, second)]
    server.options.inventory = {"interfaces": nics, "boot": {"pxe_interface": "01-" + server.mac.replace(":", "-")}}
    node.go("manage", "manageable")
    node.go("inspect", "manageable")
    found = ports_of(site, node)
    assert {address: entry["pxe_enabled"] for address, entry in found.items()} == {server.mac: True, second: False}
    assert found[server.mac]["uuid"] == port["uuid"]


@pytest.mark.parametrize("names_boot_nic", [True, False])
def test_a_mac_that_many_servers_share_identifies_nobody(site, names_boot_nic):
    shared, racked = f"be:3a:f2:b6:05:0{names_boot_nic:d}", [site.enrol(port=False) for _ in range(2)]
    for server, node in racked:
        server.options.inventory = {
            "interfaces": [{"mac_address": mac} for mac in (shared, server.mac)],
            "boot": {"pxe_interface": server.mac if names_boot_nic else None},
        }
        node.go("manage", "manageable")
        node.go("inspect", "manageable")
        assert server.mac in ports_of(site, node)
    # Each agent finds its own node as well.
    for server, node in racked:
        node.go("provide", "available")
        assert "finished clean erase_devices_metadata" in server.events


def test_hints_that_fit_no_disk_fail_the_inspection(site):
    server, node = site.enrol(fields={"properties": {"root_device": {"serial": "nowhere"}}})
    node.go("manage", "manageable")
    assert "root device hints" in node.go("inspect", "inspect failed")["last_error"]
    assert not server.power


def test_an_inspection_can_be_aborted_and_tried_again(site):
    server, node = site.enrol(calls_home=False)
    node.go("manage", "manageable")
    node.go("inspect", "inspect wait")
    assert site.api.at("1.38").get(node.path)["provision_state"] == "inspecting"
    node.go("abort", "inspect failed")
    server.options.calls_home = True
    node.go("inspect", "manageable")


DISKS = [
    {"name": "/dev/sda", "size": 2 * 2**30, "model": "USB stick", "rotational": False, "serial": None},
    {"name": "/dev/sdb", "size": 900 * 2**30, "model": "Big Spinner 2", "rotational": True, "serial": ["A1", "A2"]},
    {"name": "/dev/sdc", "size": 200 * 2**30, "model": "Quick SSD", "rotational": False, "serial": "B1"},
]


@pytest.mark.parametrize(
    ("hints", "chosen"),
    [
        ({}, "/dev/sdc"),
        ({"size": 900}, "/dev/sdb"),
        ({"size": ">= 100", "rotational": "false"}, "/dev/sdc"),
        ({"model": "big spinner 2"}, "/dev/sdb"),
        ({"model": "<in> SSD"}, "/dev/sdc"),
        ({"model": "<or> Slow Disk <or> Quick SSD"}, "/dev/sdc"),
        ({"serial": "a2"}, "/dev/sdb"),
        ({"name": "s!= /dev/sda"}, "/dev/sdb"),
        ({"wwn": "0x1"}, None),
    ],
)
def test_the_root_disk_is_chosen_by_hints(hints, chosen):
    assert (root_device.choose(DISKS, hints) or {}).get("name") == chosen


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.text("abcXYZ019-_/", min_size=1), min_size=1, max_size=4).map(" ".join))
def test_a_disk_fits_its_own_model_as_a_hint(model):
    assert root_device.choose([{"model": model + "x"}, {"model": model}], {"model": model}) == {"model": model}

"""Inspection with [inspector] set as Metal3 and Bifrost set it."""

import json

import pytest

from ironic_lite.simulator import inventory
from ironic_lite.simulator.redfish.protocol import SYSTEM, Reply
from tests.api.test_ports import add_port, mac
from tests.api.test_vifs import attach
from tests.drivers.test_inspection import ports_of
from tests.drivers.test_redfish import enrol as enrol_redfish
from tests.lldp import SWITCH_MAC, tlvs
from tests.service import Api, NodeClient
from tests.site import Site

GIB = 2**30
LINK = {"switch_id": SWITCH_MAC, "port_id": "Ethernet1/18", "switch_info": "leaf-7.example.org"}


@pytest.fixture(scope="module")
def metal3(tmp_path_factory):
    inspector = {
        "hooks": "$default_hooks,accelerators,parse-lldp,local-link-connection,physical-network,boot-mode",
        "physical_network_cidr_map": "192.0.2.0/24:rack7",
        "extra_kernel_params": "ipa-inspection-collectors=default,logs ipa-collect-lldp=1",
        "add_ports": "all",
        "keep_ports": "present",
        "require_managed_boot": False,
        "power_off": False,
    }
    with Site(tmp_path_factory.mktemp("metal3"), inspector=inspector, agent={"deploy_logs_collect": "always"}) as site:
        yield site
    assert "Traceback" not in site.service.log


@pytest.fixture(scope="module")
def bifrost(tmp_path_factory):
    options = {
        "inspector": {"hooks": "$default_hooks,no-such-hook", "add_ports": "pxe", "keep_ports": "added"},
        "auto_discovery": {"enabled": True, "driver": "ipmi"},
    }
    with Site(tmp_path_factory.mktemp("bifrost"), **options) as site:
        yield site
    assert "Traceback" not in site.service.log


def inspect(node):
    if node["provision_state"] == "enroll":
        node.go("manage", "manageable")
    node.go("inspect", "manageable")
    return node.api.get(f"{node.path}/inventory")["plugin_data"]


def report(site, body):
    return Api(site.service.provisioning_url, "1.1").post("/continue_inspection", body)


def test_metal3_finds_its_plugin_data_and_the_ports_follow_the_nics(metal3):
    server, node = metal3.enrol()
    second, gone, in_use = mac(), add_port(node, pxe_enabled=False), add_port(node, pxe_enabled=False)
    attach(node, "a-vif", port_uuid=in_use["uuid"])
    server.options.inventory = {
        "interfaces": [
            {"name": "eno1", "mac_address": server.mac, "ipv4_address": "192.0.2.7", "lldp": tlvs()},
            {"name": "eno1.200", "mac_address": server.mac},
            {"name": "ib0", "mac_address": second, "ipv6_address": "fe80::1%ib0", "client_id": "ff:00:01"},
        ]
    }
    data = inspect(node)
    booted = {name: nic["pxe_enabled"] for name, nic in data["all_interfaces"].items()}
    assert booted == {"eno1": True, "eno1.200": True, "ib0": False}
    assert data["all_interfaces"]["ib0"]["ipv6_address"] == "fe80::1"
    assert data["parsed_lldp"].keys() == {"eno1"}
    assert data["parsed_lldp"]["eno1"].items() >= {
        ("switch_chassis_id", SWITCH_MAC),
        ("switch_port_id", "Ethernet1/18"),
        ("switch_system_name", "leaf-7.example.org"),
        ("switch_port_untagged_vlan_id", 101),
    }
    assert data["parsed_lldp"]["eno1"]["switch_port_vlans"] == [
        {"id": 101, "name": "prov"},
        {"id": 200, "name": "storage"},
    ]
    ports = ports_of(metal3, node)
    assert ports.keys() == {server.mac, second, in_use["address"]}
    assert (ports[server.mac]["local_link_connection"], ports[server.mac]["physical_network"]) == (LINK, "rack7")
    assert ports[second]["extra"] == {"client-id": "ff:00:01"}
    events = metal3.api.get("/notifications", event_type="baremetal.port.delete.end")["notifications"]
    assert gone["uuid"] in json.dumps(events)
    assert node["properties"].items() >= {("cpus", 16), ("cpu_arch", "x86_64"), ("capabilities", "boot_mode:uefi")}
    assert any("logs are in" in line for line in node.history())


def test_without_power_off_the_server_stays_on_and_can_be_deployed(metal3):
    server, node = metal3.enrol()
    inspect(node)
    assert server.power
    assert server.agent.kernel_arguments["ipa-collect-lldp"] == "1"
    node.go("provide", "available")
    node.go("active", "active")


def test_a_node_without_a_ramdisk_is_booted_from_the_operators_own_servers(metal3, site):
    unusable = {"deploy_kernel": metal3.origin.url("kernel")}
    server, node = metal3.enrol()
    node.patch(driver_info=server.driver_info | unusable)
    node.go("manage", "manageable")
    node.go("inspect", "inspect wait")
    assert server.power
    assert any("boot device to pxe" in line for line in node.history())
    gpu = {"vendor_id": "10de", "product_id": "1eb8", "class": "030200", "bus": "0000:3b:00.0"}
    report(metal3, {"inventory": inventory.collect(server), "pci_devices": [gpu]})
    assert [found["pci_address"] for found in node.reaches("manageable")["properties"]["accelerators"]] == [gpu["bus"]]

    server, node = site.enrol()
    node.patch(driver_info=server.driver_info | unusable)
    node.go("manage", "manageable")
    assert "deploy_ramdisk" in node.refuses(400, "inspect")


def test_a_redfish_server_is_recognised_by_the_nics_that_its_bmc_lists(metal3):
    """Its agent cannot tell the BMC's address, as on a server without in-band IPMI."""
    server, node = enrol_redfish(metal3, port=False, fields={"inspect_interface": "agent"})
    server.options.inventory = {"bmc_address": None}
    inspect(node)
    assert ports_of(metal3, node)[server.mac]["pxe_enabled"]


def test_a_bmc_that_hides_something_costs_no_port(metal3):
    server, node = enrol_redfish(metal3)
    other = add_port(node)["address"]
    server.bmc.overrides[f"{SYSTEM}/Storage"] = Reply(403, {})
    assert inspect(node)["unread"]
    assert ports_of(metal3, node).keys() == {server.mac, other}
    server.bmc.overrides.clear()
    assert inspect(node)["macs"] == [server.mac]
    assert ports_of(metal3, node).keys() == {server.mac}


def test_bifrost_keeps_only_the_port_that_boots(bifrost):
    server, node = bifrost.enrol()
    nics = [{"name": f"eth{n}", "mac_address": address} for n, address in enumerate((server.mac, mac(), mac()))]
    add_port(node, address=nics[1]["mac_address"], pxe_enabled=False)
    server.options.inventory = {"interfaces": nics}
    data = inspect(node)
    assert (len(data["all_interfaces"]), list(data["valid_interfaces"])) == (3, ["eth0"])
    assert ports_of(bifrost, node).keys() == {server.mac}
    assert not server.power
    assert "no-such-hook" in bifrost.service.log
    assert any("no-such-hook" in line for line in node.history())


def test_the_hooks_also_describe_a_discovered_server(bifrost):
    server = bifrost.fleet.add()
    server.options.inventory = {
        "interfaces": [{"name": n, "mac_address": a} for n, a in (("a", server.mac), ("b", mac()))]
    }
    body = {"inventory": inventory.collect(server)}
    node = NodeClient(bifrost.api, report(bifrost, body)["uuid"])
    assert ports_of(bifrost, node).keys() == {server.mac}
    assert bifrost.api.get(f"{node.path}/inventory")["plugin_data"]["all_interfaces"].keys() == {"a", "b"}
    assert report(bifrost, body)["uuid"] == node.uuid

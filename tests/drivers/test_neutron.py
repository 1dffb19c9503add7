"""The flat and neutron interfaces, with a real Neutron and simulated servers."""

import time
import uuid
from datetime import datetime, timedelta
from types import SimpleNamespace

import pytest

from tests.api.test_portgroups import add_group
from tests.api.test_ports import LINK, add_port, listed, mac, refuses_patch
from tests.api.test_vifs import attach, refuses_vif, vif_on, vifs
from tests.neutron import Neutron, token_checker
from tests.service import Api, NodeClient, Service, eventually, free_port
from tests.site import Site, holds_image
from tests.steps import agent_steps

CLEAN = [{"interface": "deploy", "step": "erase_devices_metadata"}]
SERVICE = [{"interface": "deploy", "step": "burnin_cpu"}]


@pytest.fixture(scope="module")
def neutron(tmp_path_factory):
    with Neutron(tmp_path_factory.mktemp("neutron")) as running:
        running.wait()
        yield running


@pytest.fixture(scope="module")
def nets(neutron):
    made = {name: neutron.create("network", name=name) for name in ("provisioning", "cleaning", "servicing")}
    made["tenant"] = neutron.create("network", project_id="red")
    for name in ("cleaning", "tenant"):
        neutron.create("subnet", network_id=made[name], ip_version=4, cidr="192.0.2.0/24")
    return SimpleNamespace(**made)


@pytest.fixture(scope="module")
def cloud(tmp_path_factory, neutron, nets):
    options = {
        "endpoint_override": neutron.url,
        "provisioning_network": nets.provisioning,
        "cleaning_network": "cleaning",
        "inspection_network": "provisioning",
        "rescuing_network": "servicing",
        "port_binding_timeout": 1,
    }
    with (
        token_checker() as tokens,
        Site(
            tmp_path_factory.mktemp("cloud"),
            DEFAULT={"auth_strategy": "keystone"},
            keystone_authtoken=tokens,
            neutron=options,
        ) as site,
    ):
        site.api.session.headers["X-Auth-Token"] = "system"
        yield site
    assert "Traceback" not in site.service.log


def as_project(project, node):
    api = Api(node.api.url)
    api.session.headers["X-Auth-Token"] = project
    return NodeClient(api, node.uuid)


def enrol(cloud, interface, link=LINK, **driver_info):
    server, node = cloud.enrol(port=False, fields={"network_interface": interface})
    node.patch(driver_info=server.driver_info | driver_info)
    add_port(node, address=server.mac, local_link_connection=link)
    node.go("manage", "manageable")
    return server, node


def bound(neutron, node):
    return neutron.ports(**{"binding:host_id": node.uuid})


def boot_options(port):
    return {option["opt_name"]: option["opt_value"] for option in port["extra_dhcp_opts"]}


@pytest.mark.parametrize("interface", ["flat", "neutron"])
def test_a_server_is_on_the_right_network_through_its_whole_life(cloud, neutron, nets, interface):
    server, node = enrol(cloud, interface, servicing_network="servicing")

    def passes(target, step, network, state, **body):
        mark, gate = len(server.events), server.gate(step)
        node.send(target, **body)
        seen = node.until(lambda found: found["last_error"] or step in agent_steps(server, mark))
        assert not seen["last_error"]
        [port] = bound(neutron, node)
        assert (port["network_id"], port["mac_address"], port["status"]) == (network, server.mac, "ACTIVE")
        by_host_alone = interface == "flat" and network == nets.tenant
        assert port["binding:profile"] == ({} if by_host_alone else {"local_link_information": [LINK]})
        assert boot_options(port).items() >= {
            ("tag:!ipxe,67", "snponly.efi"),
            ("tag:ipxe,67", f"{cloud.service.provisioning_url}/boot.ipxe"),
            ("66", "127.0.0.1"),
        }
        gate.set()
        node.reaches(state)
        assert neutron.ports(device_id=node.uuid) == []

    def is_with_tenant():
        [port] = bound(neutron, node)
        assert (port["id"], port["mac_address"], port["binding:vnic_type"]) == (vif, server.mac, "baremetal")
        assert boot_options(port) == {"mtu": "1400"}

    passes("provide", "erase_devices_metadata", nets.cleaning, "available")
    vif = neutron.create("port", network_id=nets.tenant, extra_dhcp_opts=[{"opt_name": "mtu", "opt_value": "1400"}])
    attach(node, vif)
    assert (neutron.port(vif)["mac_address"], bound(neutron, node)) == (server.mac, [])
    passes("active", "write_image", nets.tenant if interface == "flat" else nets.provisioning, "active")
    assert holds_image(server.disk)
    is_with_tenant()
    servicing = nets.tenant if interface == "flat" else nets.servicing
    passes("service", "burnin_cpu", servicing, "active", service_steps=SERVICE)
    is_with_tenant()
    passes("deleted", "erase_devices_metadata", nets.cleaning, "available")
    assert (vifs(node), bound(neutron, node)) == ([], [])
    assert neutron.port(vif)["mac_address"] != server.mac
    assert cloud.api.get(f"{node.path}/ports/detail")["ports"][0]["internal_info"] == {}


def test_inspection_and_rescue_leave_no_ports(cloud, neutron, nets):
    _, node = enrol(cloud, "neutron", servicing_network="nowhere")
    node.go("inspect", "manageable")
    assert neutron.ports(device_id=node.uuid) == []
    node.patch(automated_clean=False)
    node.go("provide", "available")
    attach(node, vif := neutron.create("port", network_id=nets.tenant))
    node.go("active", "active")
    node.go("rescue", "rescue", rescue_password="let me in")
    assert [port["id"] for port in bound(neutron, node)] == [vif]
    node.go("unrescue", "active")
    assert 'no networks named "nowhere"' in node.go("service", "service failed", service_steps=SERVICE)["last_error"]
    refuses_vif(node, 409, vif)
    assert [port["id"] for port in bound(neutron, node)] == [vif]


def test_ports_left_by_a_crash_are_found_and_the_tenants_address_makes_way(cloud, neutron, nets):
    server, node = enrol(cloud, "flat")
    marks = {"name": f"ramdisk-{node.uuid}", "device_id": node.uuid, "device_owner": "baremetal:none"}
    neutron.create("port", network_id=nets.provisioning, mac_address=server.mac, **marks)
    unrelated = neutron.create("port", network_id=nets.tenant, device_id=node.uuid)
    attach(node, neutron.create("port", network_id=nets.cleaning))
    node.go("clean", "manageable", clean_steps=CLEAN)
    assert [port["id"] for port in neutron.ports(device_id=node.uuid)] == [unrelated]


@pytest.mark.parametrize(("switch_port", "reason"), [("unknown", "Binding failed"), ("unplugged", "still DOWN")])
def test_a_port_that_does_not_come_up_is_named_and_removed(cloud, neutron, switch_port, reason):
    server, node = enrol(cloud, "neutron", LINK | {"port_id": switch_port})
    error = node.go("provide", "clean failed")["last_error"]
    assert reason in error
    assert server.mac in error
    assert neutron.ports(device_id=node.uuid) == []


def test_a_failed_binding_on_a_flat_network_is_only_a_warning(cloud):
    _, node = enrol(cloud, "flat", LINK | {"port_id": "unknown"})
    node.go("provide", "available")
    assert any("Binding failed" in line for line in node.history())


def test_a_bond_is_bound_readdressed_and_unbound_on_a_running_node(cloud, neutron, nets):
    api, node = cloud.api, cloud.api.create_node(network_interface="neutron")
    group = add_group(node, address=mac(), mode="802.3ad", properties={"miimon": 100}, physical_network="physnet1")
    links = [LINK, LINK | {"port_id": "Eth1/2"}]
    for link in links:
        add_port(node, portgroup_uuid=group["uuid"], physical_network="physnet1", local_link_connection=link)
    broken = add_port(node, local_link_connection=LINK | {"port_id": "unknown"})
    node.make_active()
    vif = neutron.create("port", network_id=nets.tenant)
    assert "Binding failed" in refuses_vif(node, 500, vif, port_uuid=broken["uuid"])
    assert (vifs(node), bound(neutron, node)) == ([], [])
    attach(node, vif)
    assert neutron.port(vif)["binding:profile"] == {
        "physical_network": "physnet1",
        "local_link_information": links,
        "local_group_information": {
            "id": group["uuid"],
            "name": None,
            "bond_mode": "802.3ad",
            "bond_properties": {"bond_miimon": 100},
        },
    }
    # As after a crash between recording a VIF and binding it: the 409 must be true.
    neutron.call("PUT", f"ports/{vif}", {"port": {"binding:host_id": ""}})
    refuses_vif(node, 409, vif)
    assert [port["id"] for port in bound(neutron, node)] == [vif]
    api.put(f"{node.path}/maintenance")
    api.patch(f"/portgroups/{group['uuid']}", address=(address := mac()))
    assert [(port["mac_address"], port["status"]) for port in bound(neutron, node)] == [(address, "ACTIVE")]
    api.delete(f"{node.path}/vifs/{vif}")
    assert bound(neutron, node) == []


def test_a_port_deleted_in_maintenance_takes_its_binding_along(cloud, neutron, nets):
    node = cloud.api.create_node(network_interface="neutron")
    path = f"/ports/{add_port(node, local_link_connection=LINK)['uuid']}"
    attach(node.make_active(), neutron.create("port", network_id=nets.tenant))
    cloud.api.refused(409, "DELETE", path)
    assert bound(neutron, node)
    cloud.api.put(f"{node.path}/maintenance")
    cloud.api.delete(path)
    assert bound(neutron, node) == []


def test_a_vif_goes_where_its_physical_network_is_and_on_one_node_only(cloud, neutron, nets):
    node, other = (cloud.api.create_node(network_interface="flat") for _ in range(2))
    add_port(other)
    add_port(node, physical_network="physnet2")
    vif = neutron.create("port", network_id=nets.tenant)
    assert "physnet1" in refuses_vif(node, 400, vif)
    _, matching = add_port(node), add_port(node, physical_network="physnet1", pxe_enabled=False)
    attach(node, vif)
    assert vif_on(cloud.api, matching) == vif
    assert "in use elsewhere" in refuses_vif(other, 400, vif)
    assert "no port" in refuses_vif(other, 400, str(uuid.uuid4()))
    cloud.api.patch(f"/ports/{matching['uuid']}", address=(address := mac()))
    assert neutron.port(vif)["mac_address"] == address
    neutron.call("DELETE", f"ports/{vif}")
    cloud.api.delete(f"{node.path}/vifs/{vif}")
    assert vifs(node) == []


def test_on_a_routed_network_the_address_decides_the_port(cloud, neutron):
    network = neutron.create("network")
    segment = neutron.create(
        "segment", network_id=network, network_type="vlan", physical_network="physnet2", segmentation_id=7
    )
    subnet = neutron.create("subnet", network_id=network, segment_id=segment, ip_version=4, cidr="192.0.2.0/24")
    node = cloud.api.create_node(network_interface="flat")
    _, right = (add_port(node, physical_network=name) for name in ("physnet1", "physnet2"))
    attach(node, vif := neutron.create("port", network_id=network, fixed_ips=[{"subnet_id": subnet}]))
    assert vif_on(cloud.api, right) == vif


def test_a_project_attaches_only_its_own_neutron_ports(cloud, neutron, nets):
    node = cloud.api.create_node(network_interface="flat", lessee="red")
    add_port(node)
    own, foreign = (neutron.create("port", network_id=nets.tenant, project_id=name) for name in ("red", "blue"))
    before = neutron.port(foreign)
    assert "no port" in refuses_vif(as_project("red", node), 400, foreign)
    refuses_vif(as_project("blue", node), 404, foreign)
    attach(as_project("red", node), own)
    assert vifs(node) == [own]

    # Nor does it help to record the VIF while nothing checks it.
    _, node = enrol(cloud, "noop")
    node.patch(owner="red", automated_clean=False)
    attach(as_project("red", node), foreign)
    as_project("red", node).patch(network_interface="flat")
    node.go("provide", "available")
    assert "no port" in node.go("active", "deploy failed")["last_error"]
    node.go("deleted", "available")
    assert neutron.port(foreign) == before


def test_an_owner_cannot_name_another_projects_network(cloud, neutron):
    _, node = enrol(cloud, "flat", cleaning_network=neutron.create("network", project_id="blue"))
    node.patch(owner="red")
    assert "driver_info/cleaning_network" in node.go("provide", "clean failed")["last_error"]


def test_a_project_sees_and_refers_to_only_its_own_ports_and_groups(cloud):
    mine, theirs, leased = (
        cloud.api.create_node(**{key: name})
        for key, name in (("owner", "green"), ("owner", "grey"), ("lessee", "green"))
    )
    port, foreign, group = add_port(mine), add_port(theirs), add_group(theirs, address=mac())
    api = as_project("green", mine).api
    assert (listed(api, "/ports"), listed(api, "/portgroups")) == ([port["uuid"]], [])
    assert (
        listed(api, "/ports", address=foreign["address"]) == listed(api, "/portgroups", address=group["address"]) == []
    )
    for path in (
        f"/ports/{foreign['uuid']}",
        f"/portgroups/{group['uuid']}/ports",
        f"/ports?portgroup={group['uuid']}",
    ):
        api.refused(404, "GET", path)
    path = f"/ports/{port['uuid']}"
    assert "There is no" in refuses_patch(api, 400, path, portgroup_uuid=group["uuid"])
    assert "There is no" in refuses_patch(api, 400, path, node_uuid=theirs.uuid)
    refuses_patch(api, 403, path, node_uuid=leased.uuid)
    api.refused(400, "POST", "/portgroups", {"node_uuid": theirs.uuid})
    api.refused(403, "POST", "/portgroups", {"node_uuid": leased.uuid})
    api.post("/portgroups", {"node_uuid": mine.uuid})


def test_a_vif_that_another_machine_has_got_since_is_not_taken_back(cloud, neutron, nets):
    _, node = enrol(cloud, "flat")
    node.patch(automated_clean=False)
    node.go("provide", "available")
    attach(node, vif := neutron.create("port", network_id=nets.tenant))
    neutron.call("PUT", f"ports/{vif}", {"port": {"binding:host_id": "another-machine"}})
    before = neutron.port(vif)
    assert "in use elsewhere" in refuses_vif(node, 400, vif)
    assert "in use elsewhere" in node.go("active", "deploy failed")["last_error"]
    node.go("deleted", "available")
    assert neutron.port(vif) == before


def test_infiniband_gets_its_client_id_for_as_long_as_it_is_bound(cloud, neutron, nets):
    client_id = "ff:00:00:00:00:00:02:00:00:02:c9:00:00:02:c9:03:00:00:10:3"
    node = cloud.api.create_node(network_interface="neutron")
    port = add_port(node, local_link_connection=LINK, extra={"client-id": f"{client_id}1"})
    attach(node.make_active(), vif := neutron.create("port", network_id=nets.tenant))
    assert boot_options(neutron.port(vif)) == {"61": f"{client_id}1"}
    cloud.api.patch(f"/ports/{port['uuid']}", extra={"client-id": f"{client_id}2"})
    assert boot_options(neutron.port(vif)) == {"61": f"{client_id}2"}
    cloud.api.delete(f"{node.path}/vifs/{vif}")
    assert boot_options(neutron.port(vif)) == {}


@pytest.fixture(scope="module")
def patient(tmp_path_factory, neutron, nets):
    """A site with IPv6, and with upstream's options for waiting."""
    options = {
        "DEFAULT": {"my_ipv6": "::1"},
        "conductor": {"heartbeat_interval": 1},
        "agent": {"neutron_agent_max_attempts": 60, "neutron_agent_poll_interval": 0},
        "neutron": {
            "endpoint_override": neutron.url,
            "cleaning_network_uuid": nets.cleaning,
            "port_setup_delay": 1,
            # The options in [agent] take its place.
            "port_binding_timeout": 1,
        },
    }
    with Site(tmp_path_factory.mktemp("patient"), **options) as site:
        yield site
    assert "Traceback" not in site.service.log


def test_a_ramdisk_on_ipv6_gets_boot_options_addresses_and_time(patient, neutron):
    network = neutron.create("network")
    neutron.create(
        "subnet", network_id=network, ip_version=6, cidr="2001:db8::/64", ipv6_address_mode="dhcpv6-stateful"
    )
    server, node = enrol(patient, "neutron", cleaning_network=network)
    server.options.calls_home = False
    node.go("provide", "clean wait")
    [port] = bound(neutron, node)
    assert len({address["ip_address"] for address in port["fixed_ips"]}) == 4
    of_ipv6 = {
        option["opt_name"]: option["opt_value"] for option in port["extra_dhcp_opts"] if option["ip_version"] == 6
    }
    assert of_ipv6["tag:!ipxe6,59"] == "tftp://[::1]/snponly.efi"
    assert of_ipv6["tag:ipxe6,59"].endswith("/boot.ipxe")
    history = patient.api.get(f"{node.path}/history")["history"]
    booted = next(entry["created_at"] for entry in history if entry["event"].startswith("Powered on"))
    assert datetime.fromisoformat(booted) - datetime.fromisoformat(port["updated_at"]) >= timedelta(seconds=1)
    node.go("abort", "clean failed")


def test_a_smart_nic_is_started_before_it_is_bound(patient, neutron):
    host = f"nic-{uuid.uuid4()}"
    server, node = patient.enrol(port=False, fields={"network_interface": "neutron"})
    add_port(node, address=server.mac, is_smartnic=True, local_link_connection={"port_id": "rep0", "hostname": host})
    node.go("manage", "manageable")
    # From before the power was cut. Neutron still calls the agent alive.
    neutron.report_agent(host)
    gate = server.gate("erase_devices_metadata")
    node.send("provide")
    eventually(lambda: server.running == "setup", describe=lambda: str(node.history()))
    time.sleep(1.5)
    assert (server.running, neutron.ports(**{"binding:host_id": host})) == ("setup", [])

    def with_agent(check):
        def report_and_check():
            if server.power:
                neutron.report_agent(host)
            return check()

        eventually(report_and_check, describe=lambda: str(node.history()))

    with_agent(lambda: "erase_devices_metadata" in agent_steps(server))
    [port] = neutron.ports(**{"binding:host_id": host})
    assert (port["binding:vnic_type"], port["status"]) == ("smart-nic", "ACTIVE")
    gate.set()
    with_agent(lambda: node["provision_state"] == "available")
    assert (server.power, neutron.ports(device_id=node.uuid)) == (False, [])


def test_a_smart_nic_without_an_agent_is_named_and_the_server_is_left_off(cloud, neutron):
    server, node = cloud.enrol(port=False, fields={"network_interface": "neutron"})
    add_port(node, address=server.mac, is_smartnic=True, local_link_connection={"port_id": "rep0", "hostname": "dead"})
    node.go("manage", "manageable")
    assert "smart NIC dead" in node.go("provide", "clean failed")["last_error"]
    assert (server.power, neutron.ports(device_id=node.uuid)) == (False, [])


def test_boot_options_follow_a_node_to_its_new_conductor(tmp_path, neutron, nets):
    options = {
        "neutron": {"endpoint_override": neutron.url},
        "conductor": {"heartbeat_interval": 1, "heartbeat_timeout": 5},
    }
    with Site(tmp_path, **options) as old:
        _, node = enrol(old, "flat")
        booted = {part: old.origin.url(part) for part in ("kernel", "ramdisk")}
        node.patch(automated_clean=False, deploy_interface="ramdisk", instance_info=booted)
        node.go("provide", "available")
        attach(node, vif := neutron.create("port", network_id=nets.tenant))
        node.go("active", "active")
        assert boot_options(neutron.port(vif))["tag:ipxe,67"] == f"{old.service.provisioning_url}/boot.ipxe"
        old.service.stop()
        with Service(tmp_path / "new", DEFAULT={"host": "new", "state_path": old.service.state_path}, **options) as new:
            eventually(lambda: boot_options(neutron.port(vif))["tag:ipxe,67"] == f"{new.provisioning_url}/boot.ipxe")
            assert neutron.port(vif)["binding:host_id"] == node.uuid


def test_without_an_answer_from_neutron_nothing_is_attached(tmp_path):
    with Service(tmp_path, neutron={"endpoint_override": f"http://127.0.0.1:{free_port()}", "retries": 1}) as service:
        node = service.api.create_node(network_interface="flat")
        add_port(node)
        assert "does not answer" in refuses_vif(node, 503, str(uuid.uuid4()))
        assert vifs(node) == []

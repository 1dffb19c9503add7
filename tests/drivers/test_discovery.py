from concurrent.futures import ThreadPoolExecutor

import pytest

from ironic_lite.simulator import inventory
from tests.service import Api, NodeClient, Service, eventually
from tests.site import Site


@pytest.fixture(scope="module")
def discovering(tmp_path_factory):
    options = {"auto_discovery": {"enabled": True, "driver": "fake-hardware"}}
    with Site(tmp_path_factory.mktemp("discovery"), **options) as running:
        yield running
    assert "Traceback" not in running.service.log


@pytest.fixture
def lab(discovering):
    yield discovering
    discovering.api.delete("/inspection_rules")


def report(site, server, **more):
    body = {"inventory": inventory.collect(server), **more}
    return Api(site.service.provisioning_url, "1.1").request("POST", "/continue_inspection", body)


def netboot(server):
    server.set_boot_device("pxe")
    server.power_on()


def count(site):
    return len(site.api.get("/nodes")["nodes"])


def test_an_unknown_server_is_enrolled_and_rules_make_it_manageable(lab):
    server = lab.fleet.add()
    settings = {"/driver": "ipmi", "/driver_info": server.driver_info, "/name": "new-{inventory[hostname]}"}
    lab.api.post(
        "/inspection_rules",
        {
            "sensitive": True,
            "conditions": [{"op": "is-true", "args": ["{plugin_data[auto_discovered]}"]}],
            "actions": [{"op": "set-attribute", "args": list(setting)} for setting in settings.items()],
        },
    )
    netboot(server)
    eventually(lambda: "inspection" in server.events, describe=lambda: "\n".join(server.console))
    (port,) = lab.api.get("/ports/detail", address=server.mac)["ports"]
    node = NodeClient(lab.api, port["node_uuid"])
    found, stored = node.show(), lab.api.get(f"{node.path}/inventory")
    assert (found["provision_state"], found["driver"], found["deploy_interface"]) == ("enroll", "ipmi", "direct")
    assert found["name"] == f"new-{stored['inventory']['hostname']}"
    assert (found["properties"]["local_gb"], port["pxe_enabled"]) == (7, True)
    assert "logs" not in stored["plugin_data"]
    node.make_available()


def test_a_node_that_a_rule_enrols_in_maintenance_has_that_in_its_history(lab):
    action = {"op": "set-attribute", "args": ["/maintenance", True]}
    rule = lab.api.post("/inspection_rules", {"actions": [action]})
    try:
        uuid = report(lab, lab.fleet.add()).json()["uuid"]
    finally:
        lab.api.delete(f"/inspection_rules/{rule['uuid']}")
    history = lab.api.get(f"/nodes/{uuid}/history", detail=True)["history"]
    assert [entry["event_type"] for entry in history].count("maintenance") == 1


def test_reports_that_race_or_repeat_enrol_once(lab):
    server, before = lab.fleet.add(), count(lab)
    with ThreadPoolExecutor(6) as threads:
        replies = list(threads.map(lambda _: report(lab, server), range(6)))
    assert {reply.status_code for reply in replies} == {202}
    (uuid,) = {reply.json()["uuid"] for reply in replies}
    assert count(lab) == before + 1
    enrolled = lab.api.get(f"/nodes/{uuid}")
    assert enrolled["power_interface"] == "fake"
    server.options.inventory = {"cpu": {"count": 999}}
    assert report(lab, server).json() == {"uuid": uuid}
    assert lab.api.get(f"/nodes/{uuid}") == enrolled
    events = [event["event_type"] for event in lab.api.get("/notifications", after=0, node=uuid)["notifications"]]
    assert events == [f"baremetal.{kind}.create.{status}" for kind in ("node", "port") for status in ("start", "end")]


@pytest.mark.parametrize("port", [True, False])
def test_a_known_server_is_neither_changed_nor_enrolled_again(lab, port):
    server, node = lab.enrol(port=port)
    before = node.show(), count(lab)
    assert report(lab, server).status_code == 404
    assert (node.show(), count(lab)) == before
    script = lab.api.request("GET", f"{lab.service.provisioning_url}/boot/{server.mac}.ipxe").text
    assert ("ipa-inspection-callback-url" in script) != port


def test_a_report_that_is_unfit_or_rejected_enrols_nothing(lab):
    server, before = lab.fleet.add(), count(lab)
    assert report(lab, server, error="lshw failed").status_code == 400
    assert report(lab, lab.fleet.add(inventory={"interfaces": []})).status_code == 400
    lab.api.post("/inspection_rules", {"actions": [{"op": "fail", "args": ["not one of ours"]}]})
    refusal = report(lab, server)
    assert refusal.status_code == 400
    assert "not one of ours" in lab.service.log
    assert "not one of ours" not in refusal.text
    assert count(lab) == before


def test_discovery_is_off_by_default(site):
    server = site.fleet.add()
    assert "nothing" in site.api.request("GET", f"{site.service.provisioning_url}/boot/{server.mac}.ipxe").text
    assert report(site, server).status_code == 404


def test_discovery_needs_a_driver(tmp_path):
    service = Service(tmp_path, auto_discovery={"enabled": True})
    assert service.run_to_end() != 0
    assert "needs [auto_discovery] driver" in service.log


def test_servers_that_share_an_internal_mac_are_each_enrolled(lab):
    found = set()
    for server in (lab.fleet.add(), lab.fleet.add()):
        server.options.inventory = {"interfaces": [{"mac_address": mac} for mac in ("be:3a:f2:b6:05:9f", server.mac)]}
        found.add(report(lab, server).json()["uuid"])
    assert len(found) == 2

"""ETag and If-Match: of two people who have read the same version, only one changes it."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.api.support import new_trait, op, unique
from tests.service import eventually
from tests.site import Site
from tests.steps import agent_steps


def tag(api, path):
    return api.request("GET", path).headers["ETag"]


def send(api, if_match, method, path, body=None):
    return api.request(method, path, body, headers={"If-Match": if_match})


def node_requests(node):
    return [
        ("PATCH", node.path, [op("add", "/extra/mark", unique())]),
        ("PUT", f"{node.path}/maintenance", {"reason": unique()}),
        ("PUT", f"{node.path}/states/power", {"target": "power on"}),
        ("PUT", f"{node.path}/states/provision", {"target": "manage"}),
        ("PUT", f"{node.path}/traits/{new_trait()}", None),
    ]


def race(api, node):
    """Send different requests with the same tag at once, and return those that were accepted."""
    seen, requests = tag(api, node.path), node_requests(node) * 2
    with ThreadPoolExecutor(len(requests)) as pool:
        statuses = list(pool.map(lambda request: send(api, seen, *request).status_code, requests))
    # A request may also meet the winner's work, and be refused for that.
    assert 412 in statuses and max(statuses) < 500, statuses
    return [request for request, status in zip(requests, statuses, strict=True) if status < 300]


@pytest.mark.parametrize("number", range(5))
def test_a_stale_tag_is_refused_and_the_current_one_accepted(api, number):
    node = api.create_node()
    stale, request = tag(api, node.path), node_requests(node)[number]
    before = node.patch(description="edited by another")
    assert send(api, stale, *request).status_code == 412
    assert node.show() == before
    assert send(api, f"{stale}, {tag(api, node.path)}", *request).ok


def test_of_requests_with_the_same_tag_one_is_accepted(api):
    for _ in range(10):
        assert len(race(api, api.create_node())) == 1


def test_every_kind_of_resource_has_a_tag(api):
    node, edit = api.create_node(), [op("add", "/extra/a", 1)]
    node.power("power off")
    own, step = {"node_uuid": node.uuid}, {"interface": "deploy", "step": "power_on"}
    for collection, body in {
        "/nodes": {"driver": "fake-hardware", "properties": {"cpus": 1.0}},
        "/chassis": {},
        "/ports": own | {"address": f"52{node.uuid[-10:]}"},
        "/portgroups": own,
        "/volume/connectors": own | {"type": "iqn", "connector_id": unique()},
        "/allocations": {"resource_class": unique()},
        "/runbooks": {"name": new_trait(), "steps": [step | {"order": 1}]},
        "/deploy_templates": {"name": new_trait(), "steps": [step | {"priority": 1}]},
    }.items():
        created = api.request("POST", collection, body)
        path, first = f"{collection}/{created.json()['uuid']}", created.headers["ETag"]
        assert first == tag(api, path) == tag(api, f"{path}?fields=uuid")
        patched = send(api, first, "PATCH", path, edit)
        assert patched.ok, patched.text
        second = patched.headers["ETag"]
        assert first != second == tag(api, path)
        assert [send(api, given, "DELETE", path).status_code for given in (first, second)] == [412, 204]


def test_an_aggregate_has_a_tag(api):
    path = f"/os-aggregates/{api.post('/os-aggregates', {'aggregate': {'name': unique()}})['aggregate']['uuid']}"
    first = tag(api, path)
    second = send(api, first, "PUT", path, {"aggregate": {"name": unique()}}).headers["ETag"]
    assert [send(api, given, "DELETE", path).status_code for given in (first, second)] == [412, 200]


def test_a_request_that_makes_several_changes_does_not_trip_over_its_own(api):
    node = api.create_node(maintenance=True, network_interface="noop")
    port = api.post("/ports", {"node_uuid": node.uuid, "address": f"52{node.uuid[-10:]}"})
    assert send(api, tag(api, node.path), "POST", f"{node.path}/vifs", {"id": unique()}).ok
    path = f"/ports/{port['uuid']}"
    assert send(api, tag(api, path), "DELETE", path).ok
    assert send(api, tag(api, node.path), "PUT", f"{node.path}/states/boot_mode", {"target": "bios"}).ok


def test_a_new_password_makes_a_tag_stale_although_it_is_masked(api):
    node = api.create_node(driver_info={"ipmi_password": "one"})
    before = tag(api, node.path)
    node.patch(driver_info={"ipmi_password": "two"})
    assert tag(api, node.path) != before


def test_heartbeats_and_power_sweeps_leave_a_tag_alone(tmp_path):
    with Site(tmp_path, conductor={"sync_power_state_interval": 1, "force_power_state_during_sync": False}) as site:
        api = site.api
        (server, node), (switched, witness) = site.enrol(heartbeat_interval=0.2), site.enrol()
        for each in (node, witness):
            each.go("manage", "manageable")
            # Facts are read in the background, and may fill in fields of the node.
            api.post(f"{each.path}/refresh")
        idle, before = tag(api, node.path), tag(api, witness.path)
        switched.power_on()
        witness.until(lambda now: now["power_state"] == "power on")
        assert tag(api, witness.path) != before
        switched.power_off()
        witness.until(lambda now: now["power_state"] == "power off")
        assert tag(api, node.path) == idle

        gate = server.gate("erase_devices")
        node.send("provide")
        eventually(lambda: "erase_devices" in agent_steps(server))
        node.reaches("clean wait")
        waiting = tag(api, node.path)
        for _ in range(3):
            seen = node["driver_internal_info"]["agent_last_heartbeat"]
            node.until(lambda now, seen=seen: now["driver_internal_info"]["agent_last_heartbeat"] != seen)
            assert tag(api, node.path) == waiting
        gate.set()


def test_forms_of_the_header(api):
    node = api.create_node()
    current = tag(api, node.path)
    assert current == tag(api.at("1.1"), node.path) == tag(api, f"{node.path}/states")
    for given, status in (("*", 200), (f"W/{current}", 200), ("", 412), ('"é"', 412), ('"a",' * 100, 400)):
        assert send(api, given, "PATCH", node.path, []).status_code == status, given
    assert send(api, current, "POST", "/chassis", {}).status_code == 412

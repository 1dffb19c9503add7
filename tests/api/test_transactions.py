"""The API's transactions can be run again, and do no slow work."""

import json
import sqlite3
from contextlib import closing

import pytest

from ironic_lite.redaction import MASK
from tests.api import watched_service
from tests.api.support import at_once, events, new_trait, op, unique
from tests.service import Api, Service


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    command = ("python", "-P", watched_service.__file__, "serve")
    with Service(tmp_path_factory.mktemp("watched"), command) as service:
        yield service
    assert "Traceback" not in service.log


@pytest.fixture
def api(watched):
    before = len(watched.log)
    yield watched.api
    assert [line for line in watched.log[before:].splitlines() if watched_service.SLOW in line] == []


@pytest.fixture
def deadlocking(watched):
    api, before = Api(watched.url), watched.log.count(watched_service.UNDONE)
    api.session.headers["X-OpenStack-Request-Id"] = watched_service.DEADLOCKS
    yield api
    assert watched.log.count(watched_service.UNDONE) > before


def reported(service, uuid):
    return [event.split(".", 2)[2] for event, _ in events(service, uuid)]


def last_payload(service, uuid):
    return events(service, uuid)[-1][1]["ironic_object.data"]


def succeeded(*actions):
    return [f"{action}.{status}" for action in actions for status in ("start", "end")]


def secrets(tag, count=2600):
    return [f"{tag}{number} pwd=1" for number in range(count)]


def masked(tag, count=2600):
    return [f"{tag}{number} pwd={MASK}" for number in range(count)]


def bodies(api):
    """For each collection with `extra`, the least that a create needs."""
    node = {"node_uuid": api.create_node().power("power off")["uuid"]}
    step = {"interface": "deploy", "step": "erase_devices"}
    return {
        "/nodes": {"driver": "fake-hardware"},
        "/chassis": {},
        "/ports": node | {"address": "52:54:00:00:00:01"},
        "/portgroups": node,
        "/allocations": {"resource_class": unique()},
        "/deploy_templates": {"name": new_trait(), "steps": [step | {"priority": 1}]},
        "/runbooks": {"name": new_trait(), "steps": [step | {"order": 1}]},
        "/volume/connectors": node | {"type": "iqn", "connector_id": unique()},
        "/volume/targets": node | {"volume_type": "iscsi", "volume_id": unique(), "boot_index": 0},
    }


def test_after_a_deadlock_each_change_is_made_and_reported_once(watched, api, deadlocking):
    for path, body in bodies(api).items():
        uuid = deadlocking.post(path, body | {"extra": {"list": []}})["uuid"]
        assert deadlocking.ok("PATCH", f"{path}/{uuid}", [op("add", "/extra/list/-", 1)])["extra"] == {"list": [1]}
        deadlocking.delete(f"{path}/{uuid}")
        api.refused(404, "GET", f"{path}/{uuid}")
        assert reported(watched, uuid) == succeeded("create", "update", "delete"), path


def test_after_a_deadlock_an_allocation_holds_one_node(api, deadlocking):
    resource_class = unique()
    nodes = [api.create_node(resource_class=resource_class).make_available() for _ in range(2)]
    uuid = deadlocking.post("/allocations", {"resource_class": resource_class})["uuid"]
    holders = [node.uuid for node in nodes if node["allocation_uuid"]]
    assert holders == [api.get(f"/allocations/{uuid}")["node_uuid"]]


def test_after_a_deadlock_a_change_that_is_passed_on_is_reported_once(watched, api, deadlocking):
    node = {"node_uuid": api.create_node().uuid}
    group = api.post("/portgroups", node)["uuid"]
    port = api.post("/ports", node | {"address": "52:54:00:00:00:02", "portgroup_uuid": group})["uuid"]
    deadlocking.patch(f"/portgroups/{group}", physical_network="red")
    assert api.get(f"/ports/{port}")["physical_network"] == "red"
    assert reported(watched, port) == reported(watched, group) == succeeded("create", "update")


def test_after_a_deadlock_an_aggregate_has_its_host_once(watched, api, deadlocking):
    uuid = deadlocking.post("/os-aggregates", {"aggregate": {"name": unique()}})["aggregate"]["uuid"]
    deadlocking.post(f"/os-aggregates/{uuid}/action", {"add_host": {"host": "test"}})
    assert api.get(f"/os-aggregates/{uuid}")["aggregate"]["hosts"] == ["test"]
    assert reported(watched, uuid) == succeeded("create", "update")


def test_a_large_value_of_any_resource_is_masked_outside_the_transaction(watched, api):
    for path, body in bodies(api).items():
        uuid = api.post(path, body | {"extra": {"first": secrets(path)}})["uuid"]
        api.patch(f"{path}/{uuid}", **{"extra/second": secrets(uuid)})
        api.delete(f"{path}/{uuid}")
        assert reported(watched, uuid) == succeeded("create", "update", "delete"), path
        assert last_payload(watched, uuid)["extra"] == {"first": masked(path), "second": masked(uuid)}


def test_so_is_each_field_of_a_node_also_when_the_change_fails(watched, api):
    fields = ("extra", "properties", "driver_info", "instance_info")
    node = api.create_node(**{field: {"list": secrets(field)} for field in fields})
    taken = api.create_node(name=unique())["name"]
    api.refused(409, "PATCH", node.path, [op("add", "/name", taken), op("add", "/extra/more", secrets("more"))])
    assert reported(watched, node.uuid) == [*succeeded("create"), "update.start", "update.error"]
    assert all(last_payload(watched, node.uuid)[field]["list"] == masked(field) for field in fields)


def test_inspection_rules_are_checked_and_masked_outside_the_transaction(watched, api):
    condition = {"op": "one-of", "args": ["x", secrets("rule")]}
    rule = {"conditions": [condition], "actions": [{"op": "log", "args": ["seen"]}]}
    uuid = api.post("/inspection_rules", rule)["uuid"]
    api.patch(f"/inspection_rules/{uuid}", actions=[{"op": "log", "args": ["seen again"]}])
    api.refused(400, "PATCH", f"/inspection_rules/{uuid}", [op("add", "/actions/0/op", "unknown")])
    api.delete("/inspection_rules")
    assert reported(watched, uuid) == succeeded("create", "update", "delete")
    assert last_payload(watched, uuid)["conditions"] is None


def test_concurrent_patches_of_a_large_value_all_succeed(api):
    node = api.create_node(extra={"list": secrets("rivals")})
    # More than the number of times that a transaction is prepared.
    count = 24
    at_once(api, count, lambda own, number: own.ok("PATCH", node.path, [op("add", "/extra/list/-", number)]), count)
    assert sorted(node["extra"]["list"][-count:]) == list(range(count))


def test_a_conductor_masks_outside_the_transaction_too(watched, api):
    node = api.create_node()

    def store_extra(tag):
        """Written past the API, which would leave its own results for the conductor to find."""
        extra = json.dumps({"list": secrets(tag)})
        with closing(sqlite3.connect(watched.state_path / "ironic-lite.db", timeout=60)) as database, database:
            database.execute("UPDATE nodes SET extra = ? WHERE uuid = ?", [extra, node.uuid])

    store_extra("power")
    node.power("power on")
    assert last_payload(watched, node.uuid)["extra"] == {"list": masked("power")}
    store_extra("deploy")
    node.make_active()
    assert last_payload(watched, node.uuid)["extra"] == {"list": masked("deploy")}
    actions = reported(watched, node.uuid)
    assert actions.count("power_set.start") == actions.count("power_set.end") > 0

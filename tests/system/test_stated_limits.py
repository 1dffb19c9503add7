"""What the manual allows is stored and carried out in a cluster, whose database and broker have limits of their own.

It runs on MariaDB, which takes the least. TEST_DATABASE chooses another.
"""

import json
import random

import pytest

from ironic_lite import clock
from ironic_lite.db.tables.rpc_values import rpc_values
from ironic_lite.simulator import inventory
from tests.api.support import new_trait
from tests.cluster import Cluster, chosen_database
from tests.service import Api, eventually
from tests.steps import step

MIB = 2**20
# SQL doubles every quote.
FULL = {"text": "'" * (MIB - 300)}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    options = {"auto_discovery": {"enabled": True, "driver": "fake-hardware"}}
    with Cluster(tmp_path_factory.mktemp("limits"), chosen_database("mariadb"), ("c1",), **options) as running:
        yield running
    assert "Traceback" not in running.front.log + running.conductors["c1"].log


def test_a_config_drive_of_64_mib_is_stored_whole(cluster):
    node = cluster.api.create_node(automated_clean=False).make_available()
    drive = "H4sI" + random.Random(1).randbytes(32 * MIB - 100).hex()
    node.go("active", "active", configdrive=drive)
    rows = cluster.query("SELECT content FROM node_attachments WHERE kind LIKE 'configdrive%' ORDER BY kind")
    stored = "".join(json.loads(row.content) for row in rows)
    is_whole = stored.strip('"') == drive
    assert is_whole
    node.go("deleted", "available")
    assert not cluster.query("SELECT kind FROM node_attachments WHERE kind LIKE 'configdrive%'")
    assert not cluster.query("SELECT uuid FROM rpc_values")


def test_an_inventory_of_16_mib_is_stored_whole(cluster):
    report = {"inventory": inventory.collect(cluster.fleet.add()), "dump": 'é"\\🖥' * (16 * MIB // 10 - 2000)}
    body = json.dumps(report, ensure_ascii=False).encode()
    assert 15.9 * MIB < len(body) <= 16 * MIB
    found = Api(cluster.front.url, "1.1").ok("POST", "/continue_inspection", data=body)
    stored = cluster.api.get(f"/nodes/{found['uuid']}/inventory")
    assert stored["inventory"] == report["inventory"]
    assert stored["plugin_data"]["dump"] == report["dump"]


def test_a_node_whose_fields_and_steps_are_full_is_deployed_and_serviced(cluster):
    api, trait = cluster.api, new_trait()
    node = api.create_node(automated_clean=False).make_available()
    fields = dict.fromkeys(("extra", "properties", "driver_info"), FULL)
    no_networks = {"links": [], "networks": [], "services": []}
    fields |= {"instance_info": FULL | {"traits": [trait]}, "network_data": FULL | no_networks}
    for name, value in fields.items():
        node.patch(**{name: value})
    api.put(f"{node.path}/traits/{trait}")
    large = step("apply_configuration", "bios") | {"args": {"settings": [{"name": "a", "value": FULL["text"]}]}}
    for path, place in (("/deploy_templates", "priority"), ("/runbooks", "order")):
        made = api.post(path, {"name": trait, "steps": [large | {place: 50}]})
        assert api.patch(f"{path}/{made['uuid']}", extra=FULL)["steps"] == made["steps"]
    api.put(f"/runbooks/{trait}/traits/{trait}")
    before = api.request("GET", "/notifications?event_type=none").headers["Notifications-Cursor"]

    node.go("active", "active")
    shown = node.go("service", "active", runbook=trait)

    assert {name: shown[name] for name in fields} == fields
    # One such event fills a page.
    [event] = api.get("/notifications", after=before, node=node.uuid, event_type="*.provision_set.*")["notifications"]
    assert event["payload"]["ironic_object.data"]["extra"] == FULL


def test_a_full_inspection_rule_is_stored(cluster):
    rule = cluster.api.post("/inspection_rules", {"actions": [{"op": "log", "args": [FULL["text"]]}]})
    path = f"/inspection_rules/{rule['uuid']}"
    cluster.api.patch(path, conditions=[{"op": "is-true", "args": [FULL["text"]]}])
    shown = cluster.api.get(path)
    assert shown["conditions"][0]["args"] == shown["actions"][0]["args"] == [FULL["text"]]
    cluster.api.delete(path)


def test_a_value_whose_message_was_lost_is_removed(cluster):
    with cluster.database.connect() as connection:
        for key, age in (("lost", 3600), ("on its way", 0)):
            connection.execute(rpc_values.insert().values(uuid=key, part=0, created_at=clock.after(-age), content="1"))
        connection.commit()
    cluster.conductors["c1"].kill()
    cluster.conductors["c1"].start()
    eventually(lambda: cluster.query("SELECT uuid FROM rpc_values") == [("on its way",)])

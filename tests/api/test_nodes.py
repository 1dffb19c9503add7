import uuid
from collections import Counter

import pytest

from tests.api.support import at_once, events, op, unique, uuids


def test_a_node_reads_the_same_everywhere_and_without_its_secrets(api):
    name = unique()
    secrets = {"ipmi_password": "hunter22", "deploy_kernel": "http://me:hunter22@origin/kernel", "ipmi_username": "me"}
    created = api.post("/nodes", {"driver": "fake-hardware", "name": name, "owner": name, "driver_info": secrets})
    assert created["driver_info"] == {
        "ipmi_password": "******",
        "deploy_kernel": "http://me:******@origin/kernel",
        "ipmi_username": "me",
    }
    assert (created["provision_state"], created["power_interface"]) == ("enroll", "fake")
    assert [created] == [api.get(f"/nodes/{name}")] == api.get("/nodes/detail", owner=name)["nodes"]
    [brief] = api.get("/nodes", owner=name)["nodes"]
    assert brief.keys() == {"uuid", "name", "instance_uuid", "power_state", "provision_state", "maintenance", "links"}
    assert api.get(f"/nodes/{name}", fields="name, extra").keys() == {"name", "extra", "links"}
    assert api.get("/nodes", owner=name, fields="driver_info")["nodes"][0]["driver_info"] == created["driver_info"]
    api.refused(400, "GET", "/nodes", params={"fields": "name", "detail": True})
    api.delete(f"/nodes/{name}")
    api.refused(404, "GET", f"/nodes/{name}")


def test_filters(api):
    owner, instance, shard = unique(), str(uuid.uuid4()), unique()
    plain = api.create_node(owner=owner, description="100 racks")
    marked = {"resource_class": "gold", "lessee": shard, "instance_uuid": instance, "maintenance": True}
    other = api.create_node(owner=owner, description="100% Full", shard=shard, **marked)
    child = api.create_node(owner=owner, parent_node=plain.uuid)
    for query, expected in [
        ({}, [plain, other]),
        *(({name: value}, [other]) for name, value in marked.items()),
        ({"associated": False}, [plain]),
        ({"description_contains": "0% f"}, [other]),
        ({"description_contains": "_"}, []),
        ({"project": shard}, [other]),
        ({"shard": f"none,{shard}"}, [other]),
        ({"sharded": False}, [plain]),
        ({"provision_state": "active"}, []),
        ({"driver": "ipmi"}, []),
        ({"conductor_group": ""}, [plain, other]),
        ({"parent_node": plain.uuid}, [child]),
        ({"include_children": True}, [plain, other, child]),
    ]:
        assert uuids(api, "/nodes", "nodes", owner=owner, **query) == [node.uuid for node in expected], query
    shards = api.get("/shards")["shards"]
    assert {"name": shard, "count": 1} in shards
    assert "None" in [found["name"] for found in shards]


def test_a_patch_is_applied_whole_or_not_at_all(api):
    node = api.create_node(extra={"list": [1, 2]})
    patch = [op("add", "/extra/rack~1row~0a", 1), op("add", "/extra/list/-", 3), op("remove", "/extra/list/0")]
    expected = {"rack/row~a": 1, "list": [2, 3]}
    assert api.ok("PATCH", node.path, patch)["extra"] == expected
    api.refused(400, "PATCH", node.path, [op("add", "/extra/lost", 1), op("remove", "/extra/absent")])
    assert node["extra"] == expected
    assert api.ok("PATCH", node.path, [op("remove", "/extra")])["extra"] == {}


def test_concurrent_patches_all_succeed_and_none_is_lost(api):
    node = api.create_node()

    def patch(client, number):
        return client.request("PATCH", node.path, [op("add", f"/extra/{number}", number)]).status_code

    assert set(at_once(api, 100, patch)) == {200}
    assert node["extra"] == {str(number): number for number in range(100)}


def test_one_rival_gets_a_name_or_a_node(api):
    name = unique()
    body = {"driver": "fake-hardware", "name": name}
    assert Counter(at_once(api, 8, lambda client, _: client.request("POST", "/nodes", body).status_code)) == {
        201: 1,
        409: 7,
    }

    def claim(client, _):
        return client.request(
            "PATCH", f"/nodes/{name}", [op("replace", "/instance_uuid", str(uuid.uuid4()))]
        ).status_code

    assert Counter(at_once(api, 8, claim)) == {200: 1, 409: 7}


def test_a_family_has_no_circle_and_no_orphan(api):
    parent = api.create_node(name=unique())
    child = api.create_node(parent_node=parent["name"])
    assert api.get(f"{parent.path}/children")["children"] == [child.uuid]
    for ancestor in (parent, child):
        assert "own ancestor" in api.refused(400, "PATCH", parent.path, [op("add", "/parent_node", ancestor.uuid)])
    api.refused(409, "DELETE", parent.path)
    api.delete(child.path)
    api.delete(parent.path)


def test_a_deployed_node_is_guarded(api):
    node = api.create_node()
    api.refused(409, "PATCH", node.path, [op("add", "/protected", True)])
    node.make_active().patch(protected=True, protected_reason="in use")
    api.refused(403, "DELETE", node.path)
    node.refuses(403, "deleted")
    assert node.patch(protected=False)["protected_reason"] is None
    api.refused(409, "DELETE", node.path)
    api.refused(409, "PATCH", node.path, [op("add", "/raid_interface", "no-raid")])
    api.put(f"{node.path}/maintenance", {"reason": "fan"})
    assert node["maintenance_reason"] == "fan"
    api.delete(node.path)


def test_a_new_driver_needs_interfaces_that_it_supports(api):
    node = api.create_node()
    api.refused(400, "PATCH", node.path, [op("add", "/driver", "ipmi")])
    patched = api.ok("PATCH", node.path, [op("add", "/driver", "ipmi")], params={"reset_interfaces": True})
    assert (patched["driver"], patched["deploy_interface"]) == ("ipmi", "direct")


def test_the_instance_name_follows_the_display_name_until_it_is_set(api):
    node = api.create_node()
    assert node.patch(instance_info={"display_name": "web"})["instance_name"] == "web"
    node.patch(instance_name="mine")
    assert node.patch(instance_info={"display_name": "db"})["instance_name"] == "mine"


@pytest.mark.parametrize("parameter", ["node", "node_uuid"])
def test_validation_by_query(api, parameter):
    node = api.create_node()
    assert api.get("/nodes/validate", **{parameter: node.uuid}) == api.get(f"{node.path}/validate")
    api.refused(400, "GET", "/nodes/validate")
    api.at("1.4").refused(406, "GET", "/nodes/validate", params={"node": "name"})


def test_traits(api, service):
    node = api.create_node()
    path = f"{node.path}/traits"
    api.put(path, {"traits": ["CUSTOM_A", "HW_CPU_X86_VMX", "CUSTOM_A"]})
    api.put(f"{path}/CUSTOM_A")
    api.put(f"{path}/CUSTOM_B")
    api.delete(f"{path}/CUSTOM_A")
    api.refused(404, "DELETE", f"{path}/CUSTOM_A")
    assert api.get(path)["traits"] == node["traits"] == ["HW_CPU_X86_VMX", "CUSTOM_B"]
    assert events(service, node.uuid)[-1][1]["ironic_object.data"]["traits"] == node["traits"]
    for bad in ("CUSTOM_", "CUSTOM_a", "CUSTOM_A\n", "HW_NO_SUCH", "CUSTOM_" + "A" * 249):
        api.refused(400, "PUT", path, {"traits": [bad]})
    api.refused(400, "PUT", f"{path}/CUSTOM_C", {"traits": []})
    api.delete(path)
    at_once(api, 50, lambda client, number: client.put(f"{path}/CUSTOM_{number}"))
    assert len(node["traits"]) == 50
    api.put(f"{path}/CUSTOM_1")
    api.refused(400, "PUT", f"{path}/CUSTOM_ONE_TOO_MANY")

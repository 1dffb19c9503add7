import uuid
from contextlib import ExitStack

import pytest

from tests.api.support import at_once, events, op, unique, uuids
from tests.peers import MariaDB, PostgreSQL
from tests.service import Service


def allocate(api, **body):
    return api.get(f"/allocations/{api.post('/allocations', body)['uuid']}")


def free_node(api, resource_class, traits=(), **fields):
    node = api.create_node(resource_class=resource_class, **fields).make_available()
    api.put(f"{node.path}/traits", {"traits": list(traits)})
    return node


def test_an_allocation_holds_a_matching_node_until_it_is_deleted(api, service):
    kind = unique()
    free_node(api, kind)
    node = free_node(api, kind, ["CUSTOM_A", "CUSTOM_B"])
    accepted = api.post("/allocations", {"resource_class": kind, "traits": ["CUSTOM_A"], "name": kind})
    assert (accepted["state"], accepted["node_uuid"]) == ("allocating", None)
    allocation = api.get(f"/allocations/{kind}")
    assert (allocation["state"], allocation["node_uuid"]) == ("active", node.uuid)
    assert node["instance_uuid"] == node["allocation_uuid"] == allocation["uuid"]
    assert node["instance_info"] == {"traits": ["CUSTOM_A"]}
    assert (
        [api.get(f"{node.path}/allocation")] == api.get("/allocations", node=node.uuid)["allocations"] == [allocation]
    )
    assert api.patch(f"/allocations/{kind}", extra={"a": 1})["extra"] == {"a": 1}
    api.refused(400, "PATCH", f"/allocations/{kind}", [op("add", "/resource_class", "other")])
    api.refused(409, "DELETE", node.path)
    api.delete(f"{node.path}/allocation")
    assert (node["instance_uuid"], node["allocation_uuid"], node["instance_info"]) == (None, None, {})
    api.refused(404, "GET", f"{node.path}/allocation")
    event, payload = events(service, allocation["uuid"])[-1]
    assert (event, payload["ironic_object.name"]) == ("baremetal.allocation.delete.end", "AllocationCRUDPayload")


def test_only_a_free_node_that_suits_is_taken(api):
    kind = unique()
    api.create_node(resource_class=kind)
    free_node(api, kind, instance_uuid=str(uuid.uuid4()))
    free_node(api, kind).patch(maintenance=True)
    failed = allocate(api, resource_class=kind)
    assert (failed["state"], failed["node_uuid"]) == ("error", None)
    assert kind in failed["last_error"]
    assert uuids(api, "/allocations", "allocations", state="error", resource_class=kind) == [failed["uuid"]]
    named, leased, candidate = (free_node(api, kind, **fields) for fields in ({"name": kind}, {"lessee": kind}, {}))
    assert allocate(api, resource_class=kind, owner="stranger")["state"] == "error"
    api.refused(409, "POST", "/allocations", {"resource_class": kind, "uuid": failed["uuid"]})
    assert allocate(api, resource_class=kind, name=kind)["node_uuid"] == named.uuid
    assert allocate(api, resource_class=kind, candidate_nodes=[kind, candidate.uuid])["node_uuid"] == candidate.uuid
    assert allocate(api, resource_class=kind, owner=kind)["node_uuid"] == leased.uuid
    api.refused(409, "PATCH", leased.path, [op("add", "/owner", "other")])
    api.refused(400, "POST", "/allocations", {"resource_class": kind, "candidate_nodes": ["no-such"]})
    api.refused(400, "POST", "/allocations", {})


def test_an_allocation_goes_with_its_instance(api):
    kind = unique()
    node = free_node(api, kind)
    path = f"/allocations/{allocate(api, resource_class=kind)['uuid']}"
    assert node.patch(instance_uuid=None)["allocation_uuid"] is None
    api.refused(404, "GET", path)
    path = f"/allocations/{allocate(api, resource_class=kind)['uuid']}"
    node.go("active", "active")
    api.refused(409, "DELETE", path)
    api.refused(409, "PATCH", node.path, [op("remove", "/instance_uuid")])
    assert node.go("deleted", "available")["allocation_uuid"] is None
    api.refused(404, "GET", path)
    path = f"/allocations/{allocate(api, resource_class=kind)['uuid']}"
    node.patch(maintenance=True)
    api.delete(node.path)
    api.refused(404, "GET", path)


def test_backfill(api):
    instance = str(uuid.uuid4())
    node = free_node(api, "gold", instance_uuid=instance)
    api.refused(400, "POST", "/allocations", {"node": node.uuid})
    node.go("active", "active")
    for mismatch in ({"resource_class": "tin"}, {"traits": ["CUSTOM_A"]}, {"owner": "stranger"}):
        api.refused(400, "POST", "/allocations", {"node": node.uuid, **mismatch})
    api.refused(409, "POST", "/allocations", {"node": node.uuid, "uuid": str(uuid.uuid4())})
    api.at("1.57").refused(400, "POST", "/allocations", {"node": node.uuid})
    allocation = api.post("/allocations", {"node": node.uuid})
    assert (allocation["uuid"], allocation["state"], allocation["resource_class"]) == (instance, "active", "gold")
    assert node["allocation_uuid"] == instance
    api.refused(409, "POST", "/allocations", {"node": node.uuid})


@pytest.fixture(params=[None, MariaDB, PostgreSQL], ids=["SQLite", "MariaDB", "PostgreSQL"])
def on_each_database(request, tmp_path):
    if not request.param:
        yield request.getfixturevalue("api")
        return
    with ExitStack() as stack:
        database = {"connection": stack.enter_context(request.param()).url}
        assert Service(tmp_path, ("ironic-lite-dbsync", "upgrade"), database=database).run_to_end() == 0
        yield stack.enter_context(Service(tmp_path, database=database)).api


def test_rivals_share_no_node_and_leave_none_unused(on_each_database):
    api, kind = on_each_database, unique()
    nodes = {node.uuid: node for node in at_once(api, 8, lambda client, _: free_node(client, kind))}

    api.post("/allocations", {"resource_class": "none", "name": kind})
    refusal = api.refused(409, "POST", "/allocations", {"resource_class": kind, "name": kind})
    assert refusal == f"An allocation with name {kind} already exists."

    def let_go(client, number):
        """Each allocation is released from both ends at once."""
        held = active[number // 2]
        if number % 2:
            return client.request("DELETE", f"/allocations/{held['uuid']}").status_code
        return client.request("PATCH", f"/nodes/{held['node_uuid']}", [op("remove", "/instance_uuid")]).status_code

    for _ in range(2):
        made = at_once(api, 12, lambda client, _: allocate(client, resource_class=kind), clients=12)
        active = [allocation for allocation in made if allocation["state"] == "active"]
        assert sorted(allocation["node_uuid"] for allocation in active) == sorted(nodes)
        assert all(nodes[allocation["node_uuid"]]["instance_uuid"] == allocation["uuid"] for allocation in active)
        assert set(at_once(api, 16, let_go)) <= {200, 204, 404}
        assert uuids(api, "/allocations", "allocations", resource_class=kind, state="active") == []

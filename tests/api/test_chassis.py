from tests.api.support import events, op, uuids


def test_a_chassis_is_created_patched_and_deleted_with_events(api, service):
    created = api.request("POST", "/chassis", {"description": "row 1"})
    path, uuid = created.headers["Location"], created.json()["uuid"]
    assert (created.status_code, api.get(path)) == (201, created.json())
    patched = api.ok("PATCH", path, [op("remove", "/description"), op("add", "/extra/u", 4)])
    assert (patched["description"], patched["extra"]) == (None, {"u": 4})
    assert patched["updated_at"] > patched["created_at"]
    assert patched in api.get("/chassis/detail")["chassis"]
    api.delete(path)
    api.refused(404, "GET", path)
    assert [event for event, _ in events(service, uuid)] == [
        f"baremetal.chassis.{action}.{status}"
        for action in ("create", "update", "delete")
        for status in ("start", "end")
    ]


def test_a_chassis_with_nodes_stays(api, service):
    uuid = api.post("/chassis", {})["uuid"]
    node = api.create_node(chassis_uuid=uuid)
    assert (
        uuids(api, f"/chassis/{uuid}/nodes", "nodes") == uuids(api, "/nodes", "nodes", chassis_uuid=uuid) == [node.uuid]
    )
    assert "still has nodes" in api.refused(400, "DELETE", f"/chassis/{uuid}")
    assert events(service, uuid)[-1][0] == "baremetal.chassis.delete.error"
    api.at("1.24").refused(406, "PATCH", node.path, [op("remove", "/chassis_uuid")])
    node.patch(chassis_uuid=None)
    api.delete(f"/chassis/{uuid}")
    api.refused(400, "PATCH", node.path, [op("add", "/chassis_uuid", uuid)])

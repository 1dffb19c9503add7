from tests.api.support import events, op, unique, uuids


def add_volumes(api, node):
    connector = {"node_uuid": node.uuid, "type": "iqn", "connector_id": unique("iqn")}
    target = {"node_uuid": node.uuid, "volume_type": "iscsi", "volume_id": "v", "boot_index": 0}
    secret = {"properties": {"auth_password": "hunter22"}}
    made = api.post("/volume/connectors", connector), api.post("/volume/targets", target | secret)
    assert "already exists" in api.refused(409, "POST", "/volume/connectors", connector)
    assert "already exists" in api.refused(409, "POST", "/volume/targets", target)
    return made


def test_volumes_are_found_from_their_node_and_go_with_it(api, service):
    node = api.create_node()
    add_volumes(api, api.create_node())
    connector, target = add_volumes(api, node)
    links = api.get(node["volume"][0]["href"])
    assert api.get(links["connectors"][0]["href"], detail=True) == {"connectors": [connector]}
    assert api.get(api.get("/volume")["targets"][0]["href"], node=node.uuid, detail=True) == {"targets": [target]}
    assert target["properties"] == {"auth_password": "******"}
    event, payload = events(service, target["uuid"])[-1]
    assert event == "baremetal.volumetarget.create.end"
    assert payload["ironic_object.data"]["properties"] == target["properties"]
    api.delete(node.path)
    api.refused(404, "GET", f"/volume/targets/{target['uuid']}")
    api.refused(400, "POST", "/volume/connectors", {"node_uuid": node.uuid, "type": "iqn", "connector_id": "x"})


def test_volumes_change_only_while_the_node_is_off(api):
    node = api.create_node().make_active()
    paths = [record["links"][0]["href"] for record in add_volumes(api, node)]
    for path in paths:
        assert "Power it off" in api.refused(400, "PATCH", path, [op("add", "/extra/a", 1)])
        api.refused(400, "DELETE", path)
    api.put(f"{node.path}/states/power", {"target": "power off"})
    for path in paths:
        assert api.patch(path, extra={"a": 1})["extra"] == {"a": 1}
        api.delete(path)


def test_undeploy_removes_targets_and_keeps_connectors(api):
    node = api.create_node().make_active()
    connector, _ = add_volumes(api, node)
    node.go("deleted", "available")
    assert uuids(api, f"{node.path}/volume/targets", "targets") == []
    assert uuids(api, f"{node.path}/volume/connectors", "connectors") == [connector["uuid"]]

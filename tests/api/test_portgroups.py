from concurrent.futures import ThreadPoolExecutor

from tests.api.test_ports import add_port, listed, mac, refuses_patch


def add_group(node, **fields):
    return node.api.post("/portgroups", {"node_uuid": node.uuid} | fields)


def test_a_group_is_made_changed_and_deleted(api):
    node, address = api.create_node(), mac()
    group = add_group(node, name="crud-bond", address=address.upper().replace(":", "-"))
    assert (group["address"], group["mode"], group["standalone_ports_supported"]) == (address, "active-backup", True)
    for clash in ({"name": "crud-bond"}, {"address": address}):
        api.refused(409, "POST", "/portgroups", {"node_uuid": node.uuid} | clash)
    assert api.patch("/portgroups/crud-bond", mode=4, address=None)["mode"] == "4"
    api.refused(400, "PATCH", "/portgroups/crud-bond", [{"op": "remove", "path": "/mode"}])
    port = add_port(node, portgroup_uuid=group["uuid"])
    assert "still has ports" in api.refused(400, "DELETE", "/portgroups/crud-bond")
    api.patch(f"/ports/{port['uuid']}", portgroup_uuid=None)
    api.delete("/portgroups/crud-bond")
    api.refused(404, "GET", "/portgroups/crud-bond")


def test_routes_and_fields_come_with_their_versions(api):
    node = api.create_node()
    path = f"/portgroups/{add_group(node)['uuid']}"
    for route, since in ((path, 23), (f"{path}/ports", 24), (f"{node.path}/portgroups/detail", 24)):
        api.at(f"1.{since - 1}").refused(404, "GET", route)
        api.at(f"1.{since}").get(route)
    for field, since in (("mode", 26), ("physical_network", 102), ("category", 103), ("dynamic_portgroup", 111)):
        assert field not in api.at(f"1.{since - 1}").get(path)
        assert field in api.at(f"1.{since}").get(path)
    api.at("1.105").refused(406, "GET", "/portgroups?shard=a")
    refuses_patch(api, 400, path, dynamic_portgroup=True)


def test_lists_take_node_and_address_together_as_nova_sends_them(api):
    node = api.create_node(shard="group-shard")
    group, other = add_group(node, address=mac()), add_group(node)
    member, _ = add_port(node, portgroup_uuid=group["uuid"]), add_port(node)
    assert listed(api, "/portgroups/detail", node=node.uuid, address=group["address"]) == [group["uuid"]]
    assert listed(api, "/portgroups/detail", node=api.create_node().uuid, address=group["address"]) == []
    assert listed(api, "/portgroups", shard="group-shard") == [group["uuid"], other["uuid"]]
    assert listed(api, f"/portgroups/{group['uuid']}/ports/detail") == [member["uuid"]]
    assert listed(api, "/ports", portgroup=group["uuid"]) == [member["uuid"]]


def test_a_group_and_its_ports_stay_on_one_node(api):
    node, other = api.create_node(), api.create_node()
    group = add_group(node)
    port, stranger = add_port(node, portgroup_uuid=group["uuid"]), add_port(other)
    assert "another node" in refuses_patch(api, 400, f"/ports/{stranger['uuid']}", portgroup_uuid=group["uuid"])
    refuses_patch(api, 400, f"/ports/{port['uuid']}", node_uuid=other.uuid)
    refuses_patch(api, 400, f"/portgroups/{group['uuid']}", node_uuid=other.uuid)
    refuses_patch(api, 400, f"/ports/{port['uuid']}", portgroup_uuid=other.uuid)
    api.delete(node.path)
    api.refused(404, "GET", f"/portgroups/{group['uuid']}")


def test_members_share_the_physical_network(api):
    node = api.create_node()
    group = add_group(node)["uuid"]
    path = f"/ports/{add_port(node, portgroup_uuid=group, physical_network='a')['uuid']}"
    assert api.get(f"/portgroups/{group}")["physical_network"] == "a"
    api.at("1.101").patch(path, physical_network="b")
    add_port(node, portgroup_uuid=group, physical_network="b")
    refuses_patch(api.at("1.101"), 409, path, physical_network="c")
    refuses_patch(api, 400, path, physical_network="c")
    api.refused(409, "POST", "/ports", {"node_uuid": node.uuid, "address": mac(), "portgroup_uuid": group})
    api.patch(f"/portgroups/{group}", physical_network="c")
    assert [port["physical_network"] for port in api.get("/ports/detail", portgroup=group)["ports"]] == ["c", "c"]


def test_rival_ports_cannot_mix_physical_networks(api):
    node = api.create_node()
    body = {"node_uuid": node.uuid, "portgroup_uuid": add_group(node)["uuid"]}

    def join(name):
        return api.request("POST", "/ports", body | {"address": mac(), "physical_network": name}).status_code

    with ThreadPoolExecutor(6) as pool:
        assert sorted(pool.map(join, "abcdef")) == [201, *[409] * 5]


def test_members_that_cannot_stand_alone_do_not_boot(api):
    node = api.create_node()
    group = add_group(node, standalone_ports_supported=False)["uuid"]
    body = {"node_uuid": node.uuid, "address": mac(), "portgroup_uuid": group}
    api.refused(409, "POST", "/ports", body | {"pxe_enabled": True})
    port = api.post("/ports", body)
    assert port["pxe_enabled"] is False
    refuses_patch(api, 409, f"/ports/{port['uuid']}", pxe_enabled=True)
    api.patch(f"/portgroups/{group}", standalone_ports_supported=True)
    api.patch(f"/ports/{port['uuid']}", pxe_enabled=True)
    refuses_patch(api, 409, f"/portgroups/{group}", standalone_ports_supported=False)

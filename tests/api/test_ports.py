import itertools
import json
import secrets

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ironic_lite import identifiers
from tests.service import eventually

LINK = {"switch_id": "00:11:22:33:44:55", "port_id": "Eth1/1"}


def mac():
    return (b"\x02" + secrets.token_bytes(5)).hex(":")


def add_port(node, **fields):
    return node.api.post("/ports", {"node_uuid": node.uuid, "address": mac()} | fields)


def refuses_patch(api, status, path, **fields):
    patch = [{"op": "add", "path": f"/{name}", "value": value} for name, value in fields.items()]
    return api.refused(status, "PATCH", path, patch)


def listed(api, path, **query):
    found = api.get(path, **query)
    return [item["uuid"] for item in found.get("ports", found.get("portgroups"))]


def spellings(address):
    digits = address.replace(":", "")
    forms = (address, address.replace(":", "-"), digits, f"{digits[:4]}.{digits[4:8]}.{digits[8:]}")
    return [case(form) for form, case in itertools.product(forms, (str.lower, str.upper))]


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.binary(min_size=6, max_size=6))
def test_every_spelling_is_the_same_address(raw):
    assert {identifiers.mac_or_none(form) for form in spellings(raw.hex(":"))} == {raw.hex(":")}


def test_an_address_is_stored_found_and_unique_in_any_spelling(api):
    node, address = api.create_node(), mac()
    port = add_port(node, address=spellings(address)[-1])
    assert port["address"] == address
    for form in spellings(address):
        assert listed(api, "/ports", address=form) == [port["uuid"]]
        assert address in api.refused(409, "POST", "/ports", {"node_uuid": node.uuid, "address": form})
    for bad in ("", "52:54:00:ab:cd", "52:54-00:ab:cd:01", "52:54:00:ab:cd:0g", 5):
        api.refused(400, "POST", "/ports", {"node_uuid": node.uuid, "address": bad})


@pytest.mark.parametrize(
    ("field", "value", "since"),
    [
        ("pxe_enabled", False, 19),
        ("local_link_connection", LINK, 19),
        ("physical_network", "physnet1", 34),
        ("is_smartnic", False, 53),
        ("name", "port-since-88", 88),
        ("description", "top left", 97),
        ("vendor", "acme", 100),
        ("category", "storage", 101),
        ("available_for_dynamic_portgroup", False, 111),
    ],
)
def test_a_field_comes_with_its_version(api, field, value, since):
    path = f"/ports/{add_port(api.create_node())['uuid']}"
    old = api.at(f"1.{since - 1}")
    refuses_patch(old, 406, path, **{field: value})
    assert api.at(f"1.{since}").patch(path, **{field: value})[field] == value
    assert field not in old.get(path)


def test_link_information_is_checked_and_normalised(api):
    node = api.create_node()
    path = f"/ports/{add_port(node)['uuid']}"
    for switch, stored in (("AABB.CCDD.EEFF", "aa:bb:cc:dd:ee:ff"), ("0000AABBCCDDEEFF", "0000aabbccddeeff")):
        link = api.patch(path, local_link_connection=LINK | {"switch_id": switch})["local_link_connection"]
        assert link["switch_id"] == stored
    for bad in ({"port_id": "1"}, LINK | {"switch_id": "rack 4"}, LINK | {"colour": "red"}):
        refuses_patch(api, 400, path, local_link_connection=bad)
    refuses_patch(api.at("1.63"), 406, path, local_link_connection={"network_type": "unmanaged"})
    api.at("1.64").patch(path, local_link_connection={"network_type": "unmanaged"})
    assert "hostname" in refuses_patch(api, 400, path, is_smartnic=True)
    assert api.patch(path, is_smartnic=True, local_link_connection={"port_id": "1", "hostname": "dpu"})["is_smartnic"]


def test_vtep_links_exist_only_in_their_versions(api):
    node = api.create_node()
    path = f"/ports/{add_port(node)['uuid']}"
    link = {"port_id": "1", "vtep-logical-switch": "l", "vtep-physical-switch": "p"}
    assert api.at("1.90").patch(path, local_link_connection=link)["local_link_connection"] == link
    assert api.at("1.104").get(f"{node.path}/ports/detail")["ports"][0]["local_link_connection"] == link
    for outside in (api.at("1.89"), api.at("1.105")):
        assert outside.get(f"{node.path}/ports/detail")["ports"][0]["local_link_connection"] == {}
        refuses_patch(outside, 406, path, local_link_connection=link | {"port_id": "2"})


def test_filters_combine(api):
    node, other = api.create_node(name="filtered-ports", shard="port-shard"), api.create_node(shard="port-shard")
    first, second, third = add_port(node, description="100% Copper"), add_port(node), add_port(other)
    assert listed(api, "/ports", node="filtered-ports") == [first["uuid"], second["uuid"]]
    assert listed(api, "/ports/detail", shard="port-shard,none") == [first["uuid"], second["uuid"], third["uuid"]]
    assert listed(api, "/ports", shard="port-shard", description_contains="% copper") == [first["uuid"]]
    assert listed(api, "/ports", node_uuid=node.uuid, address=third["address"]) == []
    assert listed(api, f"{other.path}/ports", conductor_groups="elsewhere") == []
    api.refused(404, "GET", "/ports?node=no-such-node")


def test_a_node_is_named_by_node_ident(api):
    node = api.create_node(name="by-ident")
    body = {"node_ident": "by-ident", "address": mac()}
    api.at("1.93").refused(406, "POST", "/ports", body)
    api.refused(400, "POST", "/ports", body | {"node_uuid": node.uuid})
    assert api.post("/ports", body)["node_uuid"] == node.uuid


def test_a_node_in_use_is_rewired_only_in_maintenance(api):
    node, other = api.create_node(), api.create_node()
    path = f"/ports/{add_port(node)['uuid']}"
    node.make_active()
    for change in ({"pxe_enabled": False}, {"address": mac()}, {"node_uuid": other.uuid}):
        assert "maintenance" in refuses_patch(api, 409, path, **change)
    api.patch(path, extra={"cable": "blue"})
    api.put(f"{node.path}/maintenance")
    assert api.patch(path, pxe_enabled=False, node_uuid=node.uuid)["pxe_enabled"] is False
    assert api.patch(path, node_uuid=other.uuid)["node_uuid"] == other.uuid


def test_changes_are_notified(api):
    node = api.create_node()
    group = api.post("/portgroups", {"node_uuid": node.uuid})
    port = add_port(node, portgroup_uuid=group["uuid"])
    api.patch(f"/portgroups/{group['uuid']}", physical_network="physnet1")
    api.delete(f"/ports/{port['uuid']}")
    api.delete(f"/portgroups/{group['uuid']}")

    def ends():
        events = api.get("/notifications", node=node.uuid, after=0)["notifications"]
        found = [event for event in events if ".port" in event["event_type"] and event["event_type"].endswith(".end")]
        return found if len(found) == 6 else None

    events = eventually(ends)
    assert [event["event_type"][10:-4] for event in events] == [
        *("portgroup.create", "port.create", "port.update", "portgroup.update", "port.delete", "portgroup.delete")
    ]
    assert events[1]["payload"]["ironic_object.data"]["portgroup_uuid"] == group["uuid"]
    assert events[3]["payload"]["ironic_object.name"] == "PortgroupCRUDPayload"


def test_the_stock_cli_creates_a_port_by_names(service, api):
    node = api.create_node(name="cli-ports")
    group = api.post("/portgroups", {"node_uuid": node.uuid, "name": "cli-bond"})
    shown = service.openstack("port", "create", mac(), "--node", "cli-ports", "--port-group", "cli-bond", "-f", "json")
    assert (json.loads(shown)["node_uuid"], json.loads(shown)["portgroup_uuid"]) == (node.uuid, group["uuid"])

"""A node's network_data is checked as strictly as upstream checks it."""

import copy
import ipaddress
import json

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ironic_lite.objects import network_data
from tests import upstream_ironic

MAC = "52:54:00:12:34:56"
DNS = {"type": "dns", "address": "192.0.2.53"}
VALID = {
    "links": [
        {"id": "eth0", "type": "phy", "ethernet_mac_address": MAC, "mtu": 1500, "vif_id": "one"},
        {"id": "bond0", "type": "bond", "ethernet_mac_address": MAC, "bond_mode": "802.3ad", "bond_links": ["eth0"]},
        {"id": "vlan7", "type": "vlan", "vlan_mac_address": MAC, "vlan_link": "bond0", "vlan_id": 7},
    ],
    "networks": [
        {"id": "four", "type": "ipv4", "link": "vlan7", "network_id": "a"}
        | {"ip_address": "192.0.2.5", "netmask": "255.255.255.0"}
        | {"routes": [{"network": "0.0.0.0", "netmask": "0.0.0.0", "gateway": "192.0.2.1", "services": [dict(DNS)]}]},
        {"id": "six", "type": "ipv6", "link": "vlan7", "network_id": "b"}
        | {"ip_address": "2001:db8::5", "netmask": "ffff:ffff:ffff:ffff::"}
        | {"routes": [{"network": "::", "netmask": "::", "gateway": "fe80::1"}]},
    ],
    "services": [DNS],
}
REMOVED = object()
OURS = jsonschema.Draft202012Validator(network_data.SCHEMA)


def paths_in(value, path=()):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield (*path, key)
        yield from paths_in(value[key], (*path, key))


def changed(path, value):
    holder = document = copy.deepcopy(VALID)
    for key in path[:-1]:
        holder = holder[key]
    if value is REMOVED:
        del holder[path[-1]]
    else:
        holder[path[-1]] = value
    return document


def test_a_link_without_its_id_or_type_is_refused_and_the_node_keeps_its_data(api):
    node = api.create_node(network_data=VALID)
    for key in ("id", "type"):
        body = {"driver": "fake-hardware", "network_data": changed(("links", 0, key), REMOVED)}
        assert f"links[0]: '{key}'" in api.refused(400, "POST", "/nodes", body)
    api.refused(400, "PATCH", node.path, [{"op": "replace", "path": "/network_data/links/2/vlan_id", "value": "7"}])
    assert node["network_data"] == VALID
    assert node.patch(network_data={})["network_data"] == {}


def test_each_change_gets_the_verdict_of_upstreams_own_schema():
    found = list(
        upstream_ironic.BIN.parent.glob("lib/*/site-packages/ironic/api/controllers/v1/network-data-schema.json")
    )
    if not found:
        pytest.skip("needs upstream Ironic: make peers")
    theirs = jsonschema.Draft7Validator(json.loads(found[0].read_text()))
    values = (REMOVED, None, 0, "text", "192.0.2.256", "2001:db8::1", "1:2:3:4:5:6:7:8:9", {})
    documents = [changed(path, value) for path in paths_in(VALID) for value in values] + [VALID | {"own": 1}]
    assert [document for document in documents if OURS.is_valid(document) != theirs.is_valid(document)] == []
    assert {OURS.is_valid(document) for document in documents} == {True, False}


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.ip_addresses().map(str) | st.lists(st.sampled_from(["", "1", "abcd", "12345"]), max_size=10).map(":".join))
def test_a_name_server_must_be_an_ip_address(text):
    try:
        is_address = bool(ipaddress.ip_address(text).version)
    except ValueError:
        is_address = False
    assert OURS.is_valid({"links": [], "networks": [], "services": [DNS | {"address": text}]}) == is_address

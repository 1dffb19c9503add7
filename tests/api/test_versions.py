import pytest

from tests.api.support import op, unique

HEADER = "X-OpenStack-Ironic-API-Version"


def test_discovery_names_the_range_and_the_resources_of_a_version(api):
    root = api.request("GET", f"{api.url}/")
    assert root.headers["X-OpenStack-Ironic-API-Minimum-Version"] == "1.1"
    assert root.headers["X-OpenStack-Ironic-API-Maximum-Version"] == "1.115"
    [version] = root.json()["versions"]
    assert (version["min_version"], version["version"]) == ("1.1", "1.115")
    assert api.get(version["links"][0]["href"])["id"] == "v1"
    assert "allocations" not in api.at("1.51").get("")
    assert api.at("1.52").get(api.at("1.52").get("")["allocations"][0]["href"]).keys() == {"allocations"}


@pytest.mark.parametrize(
    ("headers", "served"),
    [
        ({HEADER: None}, "1.1"),
        ({HEADER: "latest"}, "1.115"),
        ({HEADER: "1.50"}, "1.50"),
        ({HEADER: None, "OpenStack-API-Version": "baremetal 1.60"}, "1.60"),
        ({HEADER: None, "OpenStack-API-Version": "compute 2.1, baremetal 1.61"}, "1.61"),
        ({HEADER: "1.50", "OpenStack-API-Version": "compute 2.1"}, "1.50"),
    ],
)
def test_the_served_version_is_echoed(api, headers, served):
    assert api.request("GET", "/chassis", headers=headers).headers[HEADER] == served


@pytest.mark.parametrize("version", ["1.0", "1.116", "2.1", "1", "", "x", "+1.5_0", "1. 50", "1.50, 1.60", "1.5.0"])
def test_other_versions_are_refused_with_the_range(api, version):
    response = api.at(version).request("GET", "/nodes")
    assert (response.status_code, response.headers["X-OpenStack-Ironic-API-Maximum-Version"]) == (406, "1.115")


def test_fields_come_with_their_version(api):
    node = api.create_node()
    since = {"name": 5, "resource_class": 21, "traits": 37, "owner": 50, "allocation_uuid": 52, "health": 109}
    for field, minor in since.items():
        old, new = api.at(f"1.{minor - 1}"), api.at(f"1.{minor}")
        assert field not in old.get(node.path)
        assert field in new.get(node.path)
        old.refused(406, "GET", node.path, params={"fields": field})
        old.refused(406, "GET", "/nodes", params={"sort_key": field})
        old.refused(406, "POST", "/nodes", {"driver": "fake-hardware", field: "x"})
        assert f"1.{minor}" in old.refused(406, "PATCH", node.path, [op("add", f"/{field}", "x")])


@pytest.mark.parametrize(
    ("minor", "method", "path", "status"),
    [
        (32, "GET", "/volume/targets", 404),
        (32, "POST", "/volume/connectors", 404),
        (37, "GET", "{node}/traits", 406),
        (37, "PUT", "{node}/traits/CUSTOM_A", 405),
        (37, "DELETE", "{node}/traits", 404),
        (49, "GET", "/conductors", 404),
        (52, "GET", "/allocations", 404),
        (52, "POST", "/allocations", 405),
        (57, "PATCH", "/allocations/none", 405),
        (55, "POST", "/deploy_templates", 405),
        (78, "GET", "{node}/history", 404),
        (82, "GET", "/shards", 404),
        (92, "GET", "/runbooks", 404),
        (92, "DELETE", "/runbooks/none", 405),
    ],
)
def test_routes_come_with_their_version(api, minor, method, path, status):
    path = path.format(node=api.create_node().path if "{" in path else "")
    api.at(f"1.{minor - 1}").refused(status, method, path)
    assert api.at(f"1.{minor}").request(method, path).status_code != status


def test_old_clients_get_the_old_states(api):
    path = f"/nodes/{api.at('1.10').post('/nodes', {'driver': 'fake-hardware'})['uuid']}"
    assert api.at("1.2").get(path)["provision_state"] == "available"
    assert api.at("1.1").get(path)["provision_state"] is None
    assert api.at("1.11").post("/nodes", {"driver": "fake-hardware"})["provision_state"] == "enroll"


def test_paths_work_without_v1_and_once_had_a_json_suffix(api):
    name = unique()
    node = api.create_node(name=name)
    assert api.get(f"{api.url}/nodes/{name}")["uuid"] == node.uuid
    assert api.at("1.90").get(f"/nodes/{name}.json")["uuid"] == node.uuid
    api.at("1.91").refused(404, "GET", f"/nodes/{name}.json")
    api.at("1.4").refused(404, "GET", f"/nodes/{name}")

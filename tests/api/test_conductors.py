from tests.api.support import unique, uuids


def test_the_conductor_is_listed_and_shown(api):
    [brief] = api.get("/conductors")["conductors"]
    assert (brief["hostname"], brief["alive"], "drivers" in brief) == ("test", True, False)
    assert "fake-hardware" in api.get(brief["links"][0]["href"])["drivers"]
    assert api.get("/conductors/test", fields="alive").keys() == {"alive", "links"}
    assert api.get(api.get("/conductors", limit=1)["next"]) == {"conductors": []}
    for key in ("id", "hostname", "alive", "updated_at"):
        assert len(api.get("/conductors", sort_key=key, detail=True)["conductors"]) == 1
    api.refused(404, "GET", "/conductors/nobody")
    api.refused(400, "GET", "/conductors", params={"fields": "nope"})


def test_nodes_name_their_conductor(api):
    owner = unique()
    node = api.create_node(owner=owner)
    assert node["conductor"] == "test"
    assert uuids(api, "/nodes", "nodes", conductor="test", owner=owner) == [node.uuid]
    assert uuids(api, "/nodes", "nodes", conductor="nobody") == []

import base64
import json
import uuid

import pytest

from tests.api.support import unique


@pytest.fixture(scope="module")
def fleet(service):
    """Nodes with null, equal and distinct values to sort by."""
    owner = unique()
    for number in range(11):
        name = unique("Zz"[number % 2]) if number % 3 else None
        node = service.api.create_node(owner=owner, name=name, resource_class=(None, "a", "B", "")[number % 4])
        if number % 2:
            node.patch(maintenance=True, automated_clean=number > 5)
    return owner, service.api.get("/nodes/detail", owner=owner)["nodes"]


def pages(api, **query):
    page = api.get("/nodes", **query)
    yield page["nodes"]
    while "next" in page:
        page = api.get(page["next"])
        yield page["nodes"]


@pytest.mark.parametrize("direction", ["asc", "desc"])
@pytest.mark.parametrize("key", ["name", "resource_class", "updated_at", "maintenance", "automated_clean", "uuid"])
def test_pages_are_whole_and_in_order_with_nulls_first(api, fleet, key, direction):
    owner, nodes = fleet
    ordered = sorted(nodes, key=lambda node: () if node[key] is None else (node[key],))
    expected = [node["uuid"] for node in ordered]
    query = {"owner": owner, "sort_key": key, "sort_dir": direction, "limit": 2, "fields": "uuid"}
    by_link = [node["uuid"] for page in pages(api, **query) for node in page]
    assert by_link == (expected if direction == "asc" else expected[::-1])
    for place in (0, 3, 8):
        by_marker = api.get("/nodes", marker=by_link[place], **query)["nodes"]
        assert [node["uuid"] for node in by_marker] == by_link[place + 1 : place + 3]


@pytest.mark.parametrize("key", ["id", "name"])
def test_pages_stay_whole_while_what_was_listed_is_deleted(api, key):
    owner = unique()
    created = [api.create_node(owner=owner, name=unique() if number % 2 else None).uuid for number in range(7)]
    seen = []
    for page in pages(api, owner=owner, sort_key=key, limit=2):
        for node in page:
            seen.append(node["uuid"])
            api.delete(f"/nodes/{node['uuid']}")
    assert sorted(seen) == sorted(created)


def test_an_unknown_marker_or_a_forged_cursor_is_refused(api):
    marker = str(uuid.uuid4())
    api.refused(404, "GET", "/nodes", params={"marker": marker})
    for key, value, row in [
        ("name", 5, 1),
        ("name", "a\0", 1),
        ("name", "a", "1"),
        ("id", 2**63, 2**63),
        ("created_at", 5, 1),
        ("created_at", "soon", 1),
    ]:
        cursor = base64.urlsafe_b64encode(json.dumps([marker, key, value, row]).encode())
        api.refused(400, "GET", "/nodes", params={"marker": marker, "sort_key": key, "cursor": cursor})
    api.refused(400, "GET", "/nodes", params={"marker": marker, "cursor": "é"})

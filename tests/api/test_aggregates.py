"""Aggregates, by Nova's bodies and status codes."""

import hashlib
import json
import sqlite3
import uuid
from contextlib import closing

import pytest
from oslo_context.context import RequestContext

from ironic_lite.access import policy
from ironic_lite.api.routes import ROUTES
from ironic_lite.conf import CONF
from tests.origin import Origin

DIGEST = hashlib.sha256(b"image").hexdigest()


def create(api, **settings):
    return api.post("/os-aggregates", {"aggregate": {"name": f"site {uuid.uuid4().hex[:8]}", **settings}})["aggregate"]


@pytest.fixture(scope="module")
def origin():
    with Origin() as running:
        running.add("os", b"image")
        yield running


def test_an_aggregate_goes_through_its_life_at_any_version(service):
    api = service.api.at("1.1")
    response = api.request("POST", "/os-aggregates", {"aggregate": {"name": " édge ", "availability_zone": "z"}})
    made = response.json()["aggregate"]
    assert response.status_code == 200
    assert made == {
        **{key: made[key] for key in ("id", "uuid", "created_at")},
        **{"name": "édge", "availability_zone": "z", "deleted": False, "deleted_at": None, "updated_at": None},
    }
    whole = made | {"hosts": [], "metadata": {"availability_zone": "z"}}
    for key in ("id", "uuid", "name"):
        assert api.get(f"/os-aggregates/{made[key]}") == {"aggregate": whole}
    assert whole in api.get("/os-aggregates")["aggregates"]

    renamed = api.put("/os-aggregates/édge", {"aggregate": {"name": "far"}})["aggregate"]
    assert (renamed["name"], renamed["availability_zone"]) == ("far", "z")
    assert renamed["updated_at"] > made["created_at"]
    api.refused(404, "GET", "/os-aggregates/édge")

    add, remove = ({action: {"host": "test"}} for action in ("add_host", "remove_host"))
    assert api.post("/os-aggregates/far/action", add)["aggregate"]["hosts"] == ["test"]
    api.refused(409, "POST", "/os-aggregates/far/action", add)
    assert "nowhere" in api.refused(404, "POST", "/os-aggregates/far/action", {"add_host": {"host": "nowhere"}})
    assert "still has hosts" in api.refused(400, "DELETE", "/os-aggregates/far")
    assert api.post("/os-aggregates/far/action", remove)["aggregate"]["hosts"] == []
    api.refused(404, "POST", "/os-aggregates/far/action", remove)
    deleted = api.request("DELETE", "/os-aggregates/far")
    assert (deleted.status_code, deleted.content) == (200, b"")
    api.refused(404, "DELETE", "/os-aggregates/far")

    with closing(sqlite3.connect(service.state_path / "ironic-lite.db")) as database:
        query = "SELECT event_type, payload FROM outbox WHERE event_type LIKE '%.end' AND payload LIKE ? ORDER BY id"
        events = database.execute(query, [f"%{made['uuid']}%"]).fetchall()
    assert [(name, json.loads(payload)["ironic_object.data"]["hosts"]) for name, payload in events] == [
        ("baremetal.aggregate.create.end", []),
        ("baremetal.aggregate.update.end", []),
        ("baremetal.aggregate.update.end", ["test"]),
        ("baremetal.aggregate.update.end", []),
        ("baremetal.aggregate.delete.end", []),
    ]


def test_names_are_unique(api):
    one, other = create(api), create(api)
    for name in (one["name"], "all"):
        api.refused(409, "POST", "/os-aggregates", {"aggregate": {"name": name}})
        api.refused(409, "PUT", f"/os-aggregates/{other['id']}", {"aggregate": {"name": name}})


@pytest.mark.parametrize("name", ["", " ", "7", str(uuid.UUID(int=7)), "a/b", "a.json", "..", "a\nb", "a\0", None, 3])
def test_a_name_that_no_path_could_hold_is_refused(api, name):
    assert "name" in api.refused(400, "POST", "/os-aggregates", {"aggregate": {"name": name}})


def test_malformed_bodies_are_refused(api):
    path, host = f"/os-aggregates/{create(api)['id']}", {"host": "test"}
    for body in ({}, {"aggregate": {}}, {"name": "x"}, {"aggregate": {"name": "x", "hosts": []}}):
        api.refused(400, "POST", "/os-aggregates", body)
        api.refused(400, "PUT", path, body)
    for body in ({}, {"add_host": {}}, {"set_metadata": {}}, {"add_host": host, "remove_host": host}):
        api.refused(400, "POST", f"{path}/action", body)


def test_all_holds_every_conductor_and_cannot_be_changed(api):
    everyone = api.get("/os-aggregates/all")["aggregate"]
    assert everyone["hosts"] == ["test"]
    assert api.get(f"/os-aggregates/{everyone['id']}")["aggregate"] == everyone
    assert "built in" in api.refused(400, "DELETE", "/os-aggregates/all")
    api.refused(400, "PUT", "/os-aggregates/all", {"aggregate": {"name": "some"}})
    api.refused(400, "POST", "/os-aggregates/all/action", {"remove_host": {"host": "test"}})


def test_an_unknown_aggregate_is_not_found(api, origin):
    for name in ("unknown", "9" * 18, "9" * 40):
        api.refused(404, "GET", f"/os-aggregates/{name}/images")
        api.refused(404, "POST", f"/os-aggregates/{name}/images", {"cache": [{"id": origin.url("os")}]})


def test_a_bad_list_of_images_is_refused_whole_and_names_the_image(service, origin):
    api, good = service.api, {"id": origin.url("os"), "checksum": DIGEST}
    glance, absent = str(uuid.uuid4()), origin.url("absent")
    cases = [
        ([], "not empty"),
        ([good] * 101, "at most 100"),
        ([{"checksum": DIGEST}], "'id'"),
        ([good, good | {"checksum": DIGEST.upper()}], f"{good['id']} is listed twice"),
        ([{"id": glance}, {"id": f"glance://{glance.upper()}"}], "listed twice"),
        ([good, good | {"id": absent}], f"{absent}: The server answered 404"),
        ([good | {"checksum": absent}], f"Sums file {absent}"),
        ([good | {"checksum": "abc"}], f"{good['id']}: The checksum must be"),
        ([{"id": good["id"]}], f"{good['id']} needs a checksum"),
        ([good, {"id": glance}], f"{glance}: Glance is not configured"),
        ([{"id": (service.directory / "log").as_uri()}], "file_url_allowed_paths"),
    ]
    for wanted, complaint in cases:
        assert complaint in api.refused(400, "POST", "/os-aggregates/all/images", {"cache": wanted})
    assert good["id"] not in [row["id"] for row in api.get("/os-aggregates/all/images")["images"]]
    assert origin.downloads("os") == 0


@pytest.mark.parametrize("form", ["http://me:hush@{}/absent?key=hush", "http://me:hush/1@{}/os", "me:hush@{}/os"])
def test_a_refusal_repeats_no_login(service, origin, form):
    image = {"id": form.format(f"127.0.0.1:{origin.port}"), "checksum": DIGEST}
    for wanted in ([image], [image, image]):
        complaint = service.api.refused(400, "POST", "/os-aggregates/all/images", {"cache": wanted})
        assert str(origin.port) in complaint
        assert "hush" not in complaint + service.log


def test_by_default_only_system_administrators_change_anything():
    CONF([], default_config_files=[])
    callers = {
        "admin": RequestContext(roles=["admin", "member", "reader"], system_scope="all", overwrite=False),
        "member": RequestContext(roles=["member", "reader"], system_scope="all", overwrite=False),
        "tenant": RequestContext(roles=["admin", "member", "reader"], project_id="tenant", overwrite=False),
    }
    routes = [route for route in ROUTES if route.path.startswith("/os-aggregates")]
    assert len(routes) == 9
    for route in routes:
        allowed = {name for name, caller in callers.items() if policy.allows(caller, route.rule, {})}
        assert allowed == ({"admin", "member"} if route.method == "GET" else {"admin"}), route

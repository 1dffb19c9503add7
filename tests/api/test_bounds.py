"""No request, reply or table grows without a bound."""

import itertools
import sqlite3
import uuid
from contextlib import closing
from types import SimpleNamespace

import pytest

from ironic_lite import errors
from ironic_lite.api.resources import aggregates, inspection_rules
from ironic_lite.client import events as client_events
from tests.api.support import new_trait, op
from tests.api.test_notification_feed import STREAM, streamed
from tests.service import Api, Service
from tests.steps import step

MIB = 2**20
LARGE = {"text": "x" * 900_000}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """Its own, since these tests fill it."""
    with Service(tmp_path_factory.mktemp("bounds")) as running:
        yield running
    assert "Traceback" not in running.log


def nested(levels):
    return {"a": nested(levels - 1)} if levels else 1


def test_patches_cannot_nest_deeper_and_deeper(api):
    node = api.create_node()
    for count in (2, 13, 24):
        deeper = [op("add", "/extra" + "/a" * (20 * done + 1), nested(20)) for done in range(count)]
        assert "levels deep" in api.refused(400, "PATCH", node.path, deeper)
    api.ok("PATCH", node.path, [op("add", "/extra/a", nested(20)), op("add", "/extra" + "/a" * 21, nested(4))])
    api.refused(400, "PATCH", node.path, [op("add", "/extra" + "/a" * 25, nested(1))])
    api.ok("PATCH", node.path, [op("replace", "/extra" + "/a" * 25, 1)])
    assert node["extra"] == nested(25)


@pytest.mark.parametrize("name", ["copy", "move"])
def test_patches_cannot_multiply_a_value(api, name):
    node = api.create_node(extra={"a": 1})
    api.refused(400, "PATCH", node.path, [{"op": name, "from": "/extra", "path": "/extra/b"}])


def test_a_large_body_of_tiny_values_is_refused(service, api):
    flood = b"[" + b"[]," * (5 * MIB) + b"[]]"
    for url in (service.url, service.provisioning_url):
        assert "values" in Api(url).refused(400, "POST", "/continue_inspection", data=flood)
    assert "values" in api.refused(400, "PUT", f"{api.create_node().path}/states/provision", data=flood)


def test_a_list_of_steps_is_limited_in_bytes(api):
    node, half = api.create_node().make_available(), step("log_passthrough", "vendor") | {"args": {"a": "x" * 600_000}}
    node.refuses(413, "active", deploy_steps=[half | {"priority": 50}] * 2)
    node.refuses(413, "clean", clean_steps=[half] * 2)
    node.refuses(413, "service", service_steps=[half] * 2)
    for path, place in (("/runbooks", "order"), ("/deploy_templates", "priority")):
        made = api.post(path, {"name": (trait := new_trait()), "steps": [half | {place: 50}]})
        api.refused(413, "PATCH", f"{path}/{made['uuid']}", [op("add", "/steps/-", half | {place: 60})])
    api.put(f"{node.path}/traits/{trait}")
    node.patch(instance_info={"traits": [trait]})
    node.refuses(413, "active", deploy_steps=[half | {"priority": 60}])
    assert node["provision_state"] == "available"


@pytest.fixture(scope="module")
def large_chassis(service):
    return [service.api.post("/chassis", {"extra": LARGE})["uuid"] for _ in range(20)]


def test_a_list_is_paged_by_its_size(api, large_chassis):
    first = api.get("/chassis/detail")
    second = api.ok("GET", first["next"])
    assert (len(first["chassis"]), second.get("next")) == (19, None)
    assert [chassis["uuid"] for chassis in first["chassis"] + second["chassis"]] == large_chassis
    assert len(api.get("/chassis")["chassis"]) == 20


def test_the_feed_comes_in_small_pages_and_loses_nothing(api, large_chassis):
    query, events = {"event_type": "baremetal.chassis.create.end", "after": 0}, []
    while page := (response := api.request("GET", "/notifications", params=query)).json()["notifications"]:
        assert len(response.content) < 3 * MIB
        events += page
        query["after"] = response.headers["Notifications-Cursor"]
    assert [event["payload"]["ironic_object.data"]["uuid"] for event in events] == large_chassis
    with api.request("GET", "/notifications", params=query | {"after": 0}, headers=STREAM, stream=True) as response:
        assert list(itertools.islice(streamed(response), len(events))) == events


def fill(service, table, count, **values):
    """Quicker than a request for each row. Text with "{}" gets the row's number."""
    rows = [
        {"uuid": str(uuid.uuid4()), "created_at": "2020-01-01 00:00:00.000000"}
        | {name: value.replace("{}", str(number)) for name, value in values.items()}
        for number in range(count)
    ]
    with closing(sqlite3.connect(service.state_path / "ironic-lite.db", timeout=60)) as database, database:
        database.executemany(f"INSERT INTO {table} ({', '.join(rows[0])}) VALUES (:{', :'.join(rows[0])})", rows)


def test_aggregates_are_limited(service, api):
    fill(service, "aggregates", aggregates.MOST_AGGREGATES - 1, name="site-{}", hosts="[]")
    api.post("/os-aggregates", {"aggregate": {"name": "last"}})
    api.refused(409, "POST", "/os-aggregates", {"aggregate": {"name": "one more"}})


def test_the_status_of_pre_caching_shows_the_newest_rows(service, api):
    most = aggregates.MOST_STATUS_ROWS
    row = {"request_id": "old", "host": "test", "fingerprint": "{}", "image": "{}", "bytes_done": "0"}
    fill(service, "precached_images", most + 1, status="failed", **row)
    assert {int(image["id"]) for image in api.get("/os-aggregates/all/images")["images"]} == set(range(1, most + 1))


def test_unfinished_pre_caching_requests_are_limited(service, api):
    # Another conductor runs them, so that this one leaves them unfinished.
    with closing(sqlite3.connect(service.state_path / "ironic-lite.db", timeout=60)) as database, database:
        database.executescript(
            "CREATE TEMP TABLE other AS SELECT * FROM conductors;"
            "UPDATE other SET id = id + 1, hostname = 'other', alive_until = '2999-01-01 00:00:00.000000';"
            "INSERT INTO conductors SELECT * FROM other;"
        )
    row = {"request_id": "{}", "aggregate": "null", "images": "[]", "hosts": "[]", "hosts_done": "[]", "fence": "1"}
    fill(service, "precache_requests", aggregates.MOST_UNFINISHED_REQUESTS, runner="other", **row)
    api.refused(503, "POST", "/os-aggregates/all/images", {"cache": [{"id": f"{service.url}/no-image"}]})


def test_a_client_gives_up_on_a_frame_that_never_ends():
    def frames(chunks):
        return list(client_events._frames(SimpleNamespace(iter_content=lambda _size: chunks)))

    assert frames([b"id: 1\n", b"\nid: 2\ndata: x\n\nid", b": 3\n"]) == [{"id": "1"}, {"id": "2", "data": "x"}]
    with pytest.raises(errors.Error, match="does not end"):
        frames(itertools.repeat(bytes(MIB), 100))


def test_inspection_rules_are_limited_in_number_and_size(service, api):
    small, large = ([{"op": "log", "args": ["x" * size]}] for size in (1, MIB - 100))
    row = {"priority": "0", "phase": "main", "sensitive": "0", "conditions": "[]"}
    fill(service, "inspection_rules", 16, actions=f'[{{"op":"log","args":["{"x" * (MIB - 10_000)}"]}}]', **row)
    api.refused(409, "POST", "/inspection_rules", {"actions": large})
    path = f"/inspection_rules/{api.post('/inspection_rules', {'actions': small})['uuid']}"
    api.refused(409, "PATCH", path, [op("add", "/actions", large)])
    fill(service, "inspection_rules", inspection_rules.MOST_RULES - 17, actions="[]", **row)
    api.refused(409, "POST", "/inspection_rules", {"actions": small})
    assert api.patch(path, priority=1)["priority"] == 1


def test_metrics_get_no_label_from_a_client(service, api):
    word = uuid.uuid4().hex
    for method, path in (("GET", f"/{word}"), ("GET", f"/nodes/{word}"), (word.upper(), "/nodes")):
        assert not api.request(method, path).ok
    figures = api.request("GET", f"{service.url}/metrics").text
    assert 'route="/nodes/{node}"' in figures
    assert word not in figures.lower()

"""The audit trail: what is recorded, in which transaction, and how it is read."""

import json
import sqlite3
from contextlib import closing, contextmanager

import pytest

from ironic_lite.api.auditing import Allowance
from tests.api.support import op, unique
from tests.logins import PASSWORD, by_password, by_token, run
from tests.service import Service, eventually


@pytest.fixture(scope="module")
def secured(tmp_path_factory, logins):
    discovery = {"enabled": True, "driver": "fake-hardware"}
    with Service(tmp_path_factory.mktemp("secured"), DEFAULT=logins.options, auto_discovery=discovery) as running:
        yield running


@pytest.fixture
def root(secured):
    return by_password(secured, "root")


def records(api, **query):
    return api.get("/audit", **query)["records"]


def record_of(root, response):
    [record] = records(root, request_id=response.headers["X-OpenStack-Request-Id"])
    assert record["status"] == response.status_code
    return record


def change_of(record, resource="node"):
    [change] = [change for change in record["changes"] if change["resource"] == resource]
    return change["before"], change["after"]


def sql(service, statement):
    with closing(sqlite3.connect(service.state_path / "ironic-lite.db", timeout=60)) as database, database:
        database.execute(statement)


def test_a_nodes_life_is_recorded_and_outlives_it(root):
    name = unique()
    node = root.create_node(name=name, extra={"rack": "r1", "row": 1})
    root.ok("PATCH", node.path, [op("add", "/extra/rack", "r2")])
    node.go("manage", "manageable")
    node.power("power on")
    root.post("/ports", {"node_uuid": node.uuid, "address": f"52{node.uuid[-10:]}"})
    root.get(node.path)
    root.delete(node.path)
    created, patched, managed, powered, port, deleted = found = records(root, node=name)
    assert found == records(root, node=node.uuid)
    assert [(record["method"], record["status"]) for record in found] == [
        *(("POST", 201), ("PATCH", 200), ("PUT", 202), ("PUT", 202), ("POST", 201), ("DELETE", 204))
    ]
    assert {(record["user"], record["address"]) for record in found} == {("root", "127.0.0.1")}
    assert (patched["path"], patched["time"][-6:]) == (f"/v1{node.path}", "+00:00")
    assert change_of(patched) == ({"extra": {"rack": "r1"}}, {"extra": {"rack": "r2"}})
    assert [side["provision_state"] for side in change_of(managed)] == ["enroll", "verifying"]
    assert (managed["body"], powered["body"]) == ({"target": "manage"}, {"target": "power on"})
    assert change_of(created)[1]["name"] == change_of(deleted)[0]["name"] == name
    assert change_of(port, "port")[0] is None and change_of(deleted)[1] is None


def test_refusals_are_recorded_with_their_user_and_node(secured, logins, root):
    node = root.create_node(name=unique())
    reader, stranger, roleless = logins.set(unique(), "reader"), logins.set(unique(), "admin", "x"), unique()
    logins.set(roleless, None)
    for name, password, method, status in (
        (reader, PASSWORD, "DELETE", 403),
        (reader, "wrong", "GET", 401),
        (stranger, PASSWORD, "DELETE", 404),
        (roleless, PASSWORD, "GET", 403),
    ):
        response = by_password(secured, name, password).request(method, f"/nodes/{node['name']}")
        record = record_of(root, response)
        assert (record["status"], record["user"], record["node_uuid"]) == (status, name, node.uuid)
        assert record["changes"] == []
    assert record_of(root, by_password(secured, "a-password-by-mistake").request("GET", "/nodes"))["user"] is None
    patch = by_password(secured, reader).request("PATCH", node.path, [op("add", "/extra/a", 1)])
    assert (record_of(root, patch)["status"], record_of(root, patch)["changes"]) == (403, [])
    by_password(secured, reader).refused(403, "GET", "/audit")


def test_reads_mistakes_and_heartbeats_stay_out(secured, root):
    node = root.create_node()
    heartbeat = {"callback_url": "https://127.0.0.1:9", "agent_token": "made-up"}
    for response in (
        root.request("GET", node.path),
        root.request("GET", "/nodes/absent"),
        root.request("PATCH", node.path, [op("add", "/name", "not a name")]),
        root.request("PUT", f"{node.path}/states/provision", {"target": "active"}),
        secured.api.request("POST", f"/heartbeat/{node.uuid}", heartbeat),
    ):
        assert records(root, request_id=response.headers["X-OpenStack-Request-Id"]) == []


def test_a_node_that_an_agent_enrols_is_recorded_once(secured, root):
    report = {"inventory": {"interfaces": [{"name": "eth0", "mac_address": "52:54:00:aa:17:01"}]}}
    first, repeated = (secured.api.post("/continue_inspection", report) for _ in range(2))
    [record] = records(root, node=repeated["uuid"])
    assert (record["user"], record["address"], change_of(record)[0]) == (None, "127.0.0.1", None)
    assert first == repeated and len(records(root, since=record["time"])) == 1


def test_an_action_on_hardware_is_recorded_with_how_it_ended(root):
    path = f"{root.create_node().path}/management/boot_device"
    done, failed = (root.request("PUT", path, {"boot_device": device}) for device in ("pxe", "floppy"))
    assert (record_of(root, done)["status"], record_of(root, done)["body"]["boot_device"]) == (204, "pxe")
    assert record_of(root, failed)["status"] == 400


@contextmanager
def refusing_writes(service, table, action):
    sql(service, f"CREATE TRIGGER refuse BEFORE {action} ON {table} BEGIN SELECT RAISE(ABORT, 'refused'); END")
    try:
        yield
    finally:
        sql(service, "DROP TRIGGER refuse")


def test_a_change_and_its_record_are_stored_together_or_not_at_all(secured, root):
    node = root.create_node()
    before = node.show()
    for table, action in (("audit_records", "INSERT"), ("nodes", "UPDATE")):
        with refusing_writes(secured, table, action):
            assert not root.request("PATCH", node.path, [op("add", "/extra/a", 1)]).ok
            assert not root.request("PUT", f"{node.path}/states/provision", {"target": "manage"}).ok
            assert not root.request("PUT", f"{node.path}/states/power", {"target": "power on"}).ok
        assert node.show() == before
        assert [record["method"] for record in records(root, node=node.uuid)] == ["POST"]


def test_no_secret_is_recorded_but_its_change_is(root):
    planted = unique()
    node = root.create_node(driver_info={"ipmi_password": planted}, extra={"url": f"https://u:{planted}@example.com"})
    rotated = root.request("PATCH", node.path, [op("add", "/driver_info/ipmi_password", f"{planted}-2")])
    assert change_of(record_of(root, rotated)) == ({"driver_info": {"ipmi_password": "******"}},) * 2
    root.ok("PATCH", node.path, [op("add", "/extra/large", {"password": planted, "text": "x" * 100_000})])
    node.make_active(configdrive={"user_data": planted})
    node.go("rescue", "rescue", rescue_password=planted)
    trail = json.dumps(records(root, node=node.uuid))
    assert planted not in trail and len(trail) < 30_000


def test_filters_and_pages(secured, logins, root):
    name = logins.set(unique(), "admin")
    made = by_password(secured, name).post("/tokens", {"name": "ci"})
    for _ in range(4):
        by_token(secured, made["token"]).post("/chassis", {})
    found = records(root, user=name)
    assert [record["token_uuid"] for record in found] == [None, *[made["uuid"]] * 4]
    assert records(root, user=name, since=found[1]["time"], until=found[3]["time"]) == found[1:3]
    first = root.get("/audit", user=name, limit=3, sort_dir="desc")
    assert first["records"] + root.get(first["next"])["records"] == found[::-1]
    root.refused(400, "GET", "/audit?since=yesterday")


def test_the_command_prints_it(secured, root):
    node = root.create_node(name=unique())
    root.put(f"{node.path}/maintenance", {"reason": "fan\u202e\x1b[2J"})
    login = {"OS_AUTH_TYPE": "http_basic", "OS_ENDPOINT": secured.url, "OS_USERNAME": "root", "OS_PASSWORD": PASSWORD}
    text = run("ironic-lite", "audit", "--node", node["name"], **login).stdout
    assert f"root  127.0.0.1  202 PUT /v1{node.path}/maintenance" in text and "maintenance: false -> true" in text
    assert text.replace("\n", "").isprintable()
    last = run("ironic-lite", "audit", "--node", node.uuid, "--last", "1", "--json", **login).stdout
    assert json.loads(last) == records(root, node=node.uuid)[-1]


def test_without_a_login_it_is_off_until_enabled_and_old_records_go(api, tmp_path):
    api.post("/chassis", {})
    assert api.get("/audit") == {"records": [], "recording": False}
    service = Service(tmp_path, audit={"enabled": True, "retention_days": 30})
    with service:
        old, new = (service.api.create_node() for _ in range(2))
        service.stop()
    sql(service, f"UPDATE audit_records SET time = '2001-01-01 00:00:00.000000' WHERE node_uuid = '{old.uuid}'")
    with service:
        eventually(lambda: [record["node_uuid"] for record in records(service.api)] == [new.uuid])


def test_callers_without_a_login_get_only_so_many_records_in_a_minute():
    allowance = Allowance(for_one_address=2, for_all=3)
    assert [allowance.take(address, 1) for address in "aaabc"] == [True, True, False, True, False]
    assert allowance.take("a", 2)

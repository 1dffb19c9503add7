import json
import os
import sqlite3
import subprocess
import threading
import uuid
from contextlib import ExitStack, closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.service import BIN, Api, Service, eventually, free_port

STREAM = {"Accept": "text/event-stream"}


def feed(api, **query):
    return api.get("/notifications", **query)["notifications"]


def kinds(events):
    return [event["event_type"].removeprefix("baremetal.") for event in events]


def data(event):
    return event["payload"]["ironic_object.data"]


def cursor(api):
    return int(api.request("GET", "/notifications?event_type=none").headers["Notifications-Cursor"])


def streamed(response):
    for line in response.iter_lines(None):
        if line.startswith(b"data: "):
            yield json.loads(line[6:])


def mac():
    return "02:" + os.urandom(5).hex(":")


def test_each_change_has_a_start_and_an_end_or_an_error(api):
    before = cursor(api)
    chassis = api.post("/chassis", {})["uuid"]
    node = api.create_node(chassis_uuid=chassis)
    port = api.post("/ports", {"node_uuid": node.uuid, "address": mac()})
    for path in (f"/chassis/{chassis}", node.path, f"/ports/{port['uuid']}"):
        api.patch(path, extra={"rack": 7})
    api.refused(409, "POST", "/ports", {"node_uuid": node.uuid, "address": port["address"]})
    api.refused(400, "DELETE", f"/chassis/{chassis}")
    api.put(f"{node.path}/maintenance", {"reason": "a fan"})
    for path in (f"/ports/{port['uuid']}", node.path, f"/chassis/{chassis}"):
        api.delete(path)

    events = [event for event in feed(api, after=before) if event["publisher_id"] == "ironic-api.test"]
    ends = "chassis.create.end node.create.end port.create.end chassis.update.end node.update.end port.update.end "
    ends += "port.create.error chassis.delete.error node.maintenance_set.end "
    ends += "port.delete.end node.delete.end chassis.delete.end"
    assert kinds(events[1::2]) == ends.split()
    assert kinds(events[::2]) == [f"{end.rpartition('.')[0]}.start" for end in ends.split()]
    assert [event["priority"] == "ERROR" for event in events] == [kind.endswith("error") for kind in kinds(events)]
    assert data(events[9])["extra"] == {"rack": 7}
    assert data(events[9])["updated_at"]
    assert data(events[17])["maintenance_reason"] == "a fan"


def test_provisioning_and_power_are_reported_with_their_states(api):
    node = api.create_node().make_available()
    node.go("manage", "manageable")
    node.power("power on")
    found = [
        (kind.rpartition(".")[2], data(event)["event"], data(event)["previous_provision_state"])
        for event in feed(api, node=node.uuid, event_type="*.provision_set.*")
        for kind in kinds([event])
    ]
    assert found == [
        ("start", "manage", "enroll"),
        ("end", "done", "verifying"),
        ("start", "provide", "manageable"),
        ("end", "done", "cleaning"),
        ("success", "manage", "available"),
    ]
    start, end = feed(api, node=node.uuid, event_type="baremetal.node.power_set.*")[-2:]
    assert (data(start)["to_power"], data(start)["power_state"]) == ("power on", "power off")
    assert (kinds([end]), data(end)["power_state"]) == (["node.power_set.end"], "power on")


def test_inspection_reports_the_ports_that_it_creates(site):
    server, node = site.enrol(port=False)
    node.go("manage", "manageable")
    node.go("inspect", "manageable")
    start, end = feed(site.api, node=node.uuid, event_type="*.port.create.*")[:2]
    assert kinds([start, end]) == ["port.create.start", "port.create.end"]
    assert (end["publisher_id"], data(end)["address"]) == ("ironic-conductor.test", server.mac)


def test_pages_follow_each_other_and_filters_apply(api):
    name = f"paged-{uuid.uuid4()}"
    node, _other = api.create_node(name=name), api.create_node()
    node.patch(description="one")
    whole = feed(api, node=name)
    assert len(whole) == 4
    first = api.request("GET", "/notifications", params={"node": node.uuid, "limit": 3})
    rest = feed(api, node=name, after=first.headers["Notifications-Cursor"])
    assert (first.json()["notifications"], rest) == (whole[:3], whole[3:])
    assert feed(api.at("1.1"), node=name, event_type="*.create.end, *.update.end") == whole[1::2]
    assert feed(api, node=name, event_type="baremetal_node*") == []


@pytest.mark.parametrize(
    ("status", "query"),
    [(400, "after=-1"), (400, "limit=0"), (400, "event_type=%25"), (404, "node=nobody"), (410, f"after={2**62}")],
)
@pytest.mark.parametrize("headers", [{}, STREAM])
def test_a_bad_query_is_refused(api, status, query, headers):
    assert api.refused(status, "GET", f"/notifications?{query}", headers=dict(headers))


def test_a_stream_starts_now_and_resumes_from_its_last_event(api):
    node = api.create_node()
    with api.request("GET", f"/notifications?node={node.uuid}", headers=STREAM, stream=True) as response:
        node.patch(description="live")
        first = next(streamed(response))
    assert kinds([first]) == ["node.update.start"]
    headers = STREAM | {"Last-Event-ID": str(first["sequence"])}
    with api.request("GET", f"/notifications?node={node.uuid}&after=0", headers=headers, stream=True) as response:
        assert next(streamed(response)) == feed(api, node=node.uuid)[-1]


def test_streams_are_capped_and_a_reader_that_has_gone_frees_its_place(service):
    api = Api(service.url)

    def fill(stack):
        def opens():
            return stack.enter_context(api.request("GET", "/notifications", headers=STREAM, stream=True)).ok

        for _ in range(32):
            eventually(opens)

    with ExitStack() as readers:
        fill(readers)
        assert "max_streams" in api.refused(503, "GET", "/notifications", headers=STREAM)
        assert api.create_node().make_available()
    assert eventually(lambda: api.request("HEAD", "/notifications", headers=STREAM).ok)
    with ExitStack() as readers:
        fill(readers)
    assert eventually(lambda: api.request("HEAD", "/notifications", headers=STREAM).ok)


def watch(*arguments, **env):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([BIN / "ironic-lite", "watch", *arguments], env={"HOME": "/nonexistent"} | env, **pipes)


def test_watch_goes_on_across_a_restart_and_old_cursors_get_410(tmp_path):
    with Service(tmp_path, notifications={"max_count": 3}) as service, watch("--endpoint", service.url) as watching:
        try:
            assert watching.stderr.readline() == f"Watching {service.url}\n"
            for name in ("first", "second"):
                service.api.create_node(name=name)
            lines = [watching.stdout.readline() for _ in range(4)]
            service.kill()
            service.start().api.create_node(name="third")
            lines += [watching.stdout.readline() for _ in range(2)]
        finally:
            watching.kill()
        assert [(line.split()[0], *line.split()[3:]) for line in lines][1::2] == [
            ("2", "node.create.end", "first"),
            ("4", "node.create.end", "second"),
            ("6", "node.create.end", "third"),
        ]
        oldest = eventually(lambda: (found := feed(service.api)[0]["sequence"]) > 1 and found)
        assert "no longer kept" in service.api.refused(410, "GET", f"/notifications?after={oldest - 2}")
        assert feed(service.api, after=oldest - 1)[0]["sequence"] == oldest


def test_watch_finds_the_api_in_clouds_yaml(service, tmp_path):
    node = service.api.create_node()
    cloud = {"auth_type": "none", "baremetal_endpoint_override": f"{service.url}/v1/"}
    (clouds := tmp_path / "clouds.yaml").write_text(json.dumps({"clouds": {"lab": cloud}}))
    for env in (
        {"OS_CLIENT_CONFIG_FILE": clouds, "OS_CLOUD": "lab"},
        {"OS_AUTH_TYPE": "none", "OS_ENDPOINT": service.url},
    ):
        with watch("--json", "--after", "0", "--node", node.uuid, **env) as watching:
            line = watching.stdout.readline()
            watching.kill()
            assert line, watching.stderr.read()
            assert json.loads(line) == feed(service.api, node=node.uuid)[0]


def test_watch_says_why_it_cannot_start(service):
    for arguments, cause in (
        (["--endpoint", f"http://me:hunter2@127.0.0.1:{free_port()}"], "cannot be reached"),
        (["--endpoint", "localhost:6385"], "must be a URL"),
        (["--os-cloud", "absent"], "absent was not found"),
        (["--endpoint", service.url, "--node", "nobody"], "There is no node nobody"),
    ):
        with watch(*arguments) as watching:
            (complaint,) = watching.stderr.readlines()
        assert (watching.returncode, cause in complaint, "hunter2" in complaint) == (1, True, False), complaint


def test_unsent_events_outlive_retention_up_to_the_cap(tmp_path):
    options = {
        "DEFAULT": {"notification_level": "error"},
        "oslo_messaging_notifications": {"driver": "messagingv2", "transport_url": f"rabbit://127.0.0.1:{free_port()}"},
        "notifications": {"max_backlog": 4},
    }
    with Service(tmp_path, **options) as service:
        chassis = service.api.post("/chassis", {})
        for _ in range(3):
            service.api.refused(409, "POST", "/chassis", {"uuid": chassis["uuid"]})
        eventually(lambda: "wait in the outbox" in service.log)
        service.kill()
        with closing(sqlite3.connect(service.state_path / "ironic-lite.db")) as database, database:
            database.execute("UPDATE outbox SET created_at = '2001-01-01 00:00:00.000000'")
        service.start()
        eventually(lambda: [event["sequence"] for event in feed(service.api)] == [5, 6, 7, 8])
        assert "3 notifications wait for the bus" in service.log
        assert "1 notifications up to number 4 are dropped unsent" in service.log

        service.kill()
        service.options["oslo_messaging_notifications"]["driver"] = "log"
        service.start()
        eventually(lambda: service.log.count('"event_type": "baremetal.chassis.create.error"') == 2)
        logged = [json.loads(line[line.index("{") :]) for line in service.log.splitlines() if '"event_type"' in line]
        assert [message["event_type"] for message in logged] == ["baremetal.chassis.create.error"] * 2
        service.stop()
        service.start()
        eventually(lambda: [event["sequence"] for event in feed(service.api)] == [8])


def test_an_unknown_driver_is_refused_at_start(tmp_path):
    service = Service(tmp_path, DEFAULT={"notification_level": "info"}, oslo_messaging_notifications={"driver": "mail"})
    assert service.run_to_end() == 1
    assert "[oslo_messaging_notifications] driver" in service.log and "mail" in service.log


class Keystone(BaseHTTPRequestHandler):
    """Confirms any token "role@project", where the project "system" is the system scope."""

    def log_message(self, *_):
        pass

    def do_GET(self):
        domain = {"id": "default", "name": "Default"}
        if token := self.headers.get("X-Subject-Token"):
            role, project = token.split("@")
            scope = {"project": {"id": project, "name": project, "domain": domain}}
            roles = ("admin", "member", "reader") if role == "admin" else (role,)
            details = {
                "methods": ["password"],
                "expires_at": "2999-01-01T00:00:00Z",
                "user": {"id": token, "name": token, "domain": domain},
                "roles": [{"id": name, "name": name} for name in roles],
            }
            body = {"token": details | ({"system": {"all": True}} if project == "system" else scope)}
        else:
            link = {"rel": "self", "href": f"http://127.0.0.1:{self.server.server_port}/v3"}
            body = {"version": {"id": "v3.14", "status": "stable", "links": [link]}}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


@pytest.fixture
def guarded(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Keystone) as keystone:
        threading.Thread(target=keystone.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{keystone.server_port}/v3"
        login = {"auth_type": "admin_token", "endpoint": url, "token": "service", "www_authenticate_uri": url}
        with Service(tmp_path, DEFAULT={"auth_strategy": "keystone"}, keystone_authtoken=login) as service:
            yield service
        keystone.shutdown()


def test_a_project_sees_only_its_nodes_and_what_policy_shows_of_them(guarded):
    def caller(token):
        api = Api(guarded.url)
        api.session.headers["X-Auth-Token"] = token
        return api

    admin, owner, lessee, stranger = map(caller, ("admin@system", "reader@blue", "reader@green", "reader@red"))
    admin.post("/chassis", {})
    admin.create_node(name="taken")
    node = admin.create_node(name="blue", owner="blue", driver_info={"address": "bmc"})
    admin.post("/ports", {"node_uuid": node.uuid, "address": mac()})
    node.patch(lessee="green")
    admin.post("/ports", {"node_uuid": node.uuid, "address": mac()})
    failing = [{"op": "add", "path": "/lessee", "value": "red"}, {"op": "add", "path": "/name", "value": "taken"}]
    admin.refused(409, "PATCH", node.path, failing)
    admin.delete(node.path)

    everything = feed(admin)
    assert len(everything) == 16
    assert feed(owner) == everything[4:]
    assert data(feed(owner)[0])["driver_info"] == {"address": "bmc"}
    assert kinds(feed(lessee)) == kinds(everything[8:])
    with lessee.request("GET", "/notifications?after=0", headers=STREAM, stream=True) as response:
        first = next(streamed(response))
    assert first == feed(lessee)[0]
    assert data(everything[8]).keys() - data(first).keys() == {"driver_info", "last_error"}
    assert feed(stranger) == feed(stranger, node=node.uuid) == []
    stranger.refused(404, "GET", "/notifications?node=taken")
    caller("guest@blue").refused(403, "GET", "/notifications")
    caller("guest@system").refused(403, "GET", "/notifications")
    guarded.api.refused(401, "GET", "/notifications")


def test_a_power_change_that_a_crash_cut_short_ends_in_an_error(tmp_path):
    with Service(tmp_path, fake={"power_delay": 60}) as service:
        node = service.api.at("1.10").create_node()
        node.send("active")
        eventually(lambda: feed(service.api, event_type="*.power_set.start"))
        service.kill()
        service.options["fake"] = {}
        service.start()
        node.reaches("active")
        statuses = [kind.rpartition(".")[2] for kind in kinds(feed(service.api, event_type="*.power_set.*"))]
        assert statuses == ["start", "error", "start", "end"]

"""Pre-caching, in one process and across conductors on a real broker."""

import base64
import hashlib
import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
import sqlalchemy as sa

from ironic_lite.simulator import Fleet
from ironic_lite.simulator.disk import build_qcow2
from tests.origin import Origin
from tests.peers import PostgreSQL, RabbitMQ
from tests.service import Service, eventually
from tests.site import CONTENT, holds_image


def publish(origin, name, data=None, **behaviour):
    data = data or name.encode() * 1000
    return {"id": origin.add(name, data, **behaviour), "checksum": hashlib.sha256(data).hexdigest()}


class Request:
    """One pre-caching request, as the API and the outbox report it."""

    def __init__(self, service, *wanted, aggregate="all"):
        self.api, self.path = service.api, f"/os-aggregates/{aggregate}/images"
        embedded = f"sqlite:///{service.state_path}/ironic-lite.db"
        url = service.options.get("database", {}).get("connection", embedded)
        self.database = sa.create_engine(url, poolclass=sa.NullPool)
        response = self.api.request("POST", self.path, {"cache": wanted})
        assert (response.status_code, response.text) == (202, "")
        self.id = response.headers["X-OpenStack-Request-Id"]

    def query(self, sql):
        with self.database.begin() as connection:
            return connection.execute(sa.text(sql), {"id": self.id}).all()

    def rows(self):
        return self.api.get(self.path, request_id=self.id)["images"]

    def statuses(self):
        return [row["status"] for row in self.rows()]

    def runner(self):
        return self.query("SELECT runner FROM precache_requests WHERE request_id = :id")[0][0]

    def events(self):
        found = self.query("SELECT event_type, payload FROM outbox WHERE request_id = :id ORDER BY id")
        prefix = "baremetal.aggregate.cache_images."
        return [(name.removeprefix(prefix), json.loads(payload)["ironic_object.data"]) for name, payload in found]

    def finish(self):
        """The rows, once it has ended with one notification of each kind, and one for each host."""
        eventually(lambda: "end" in dict(self.events()), describe=self.rows)
        hosts = sorted({row["host"] for row in self.rows()})
        start, *progress, end = self.events()
        assert (start[0], end[0]) == ("start", "end")
        assert sorted((name, data["host"]) for name, data in progress) == [("progress", host) for host in hosts]
        assert [(data["index"], data["total"]) for _, data in progress] == [
            (index, len(hosts)) for index in range(1, len(hosts) + 1)
        ]
        return self.rows()


@pytest.fixture
def origin():
    with Origin() as running:
        yield running


@pytest.fixture(scope="module")
def embedded(tmp_path_factory):
    options = {"conductor": {"heartbeat_interval": 0.2}, "image_cache": {"max_size_mib": 1, "recheck_interval": 5}}
    with Service(tmp_path_factory.mktemp("embedded"), **options) as running:
        yield running
    assert "Traceback" not in running.log


def test_progress_shows_and_asking_again_resets_the_expiry(embedded, origin):
    origin.rate, size = 256 * 1024, 768 * 1024
    image = publish(origin, "slow", os.urandom(size))
    first = Request(embedded, image)
    eventually(lambda: 0 < (row := first.rows()[0])["bytes_done"] < size == row["bytes_total"])
    [row] = first.finish()
    sizes = {"bytes_done": size, "bytes_total": size}
    expected = {"id": image["id"], "host": "test", "status": "cached", "error": None, **sizes}
    assert row == expected | {"expires_at": row["expires_at"]}

    [again] = Request(embedded, image).finish()
    assert again["expires_at"] > row["expires_at"]
    assert [row for row in embedded.api.get(first.path)["images"] if row["id"] == image["id"]] == [again]
    assert origin.downloads("slow") == 1


def test_one_bad_image_does_not_stop_the_others_and_no_login_shows(embedded, origin):
    login = {"authorization": "Basic " + base64.b64encode(b"me:hush").decode()}
    bad, good = publish(origin, "bad", **login) | {"checksum": "0" * 64}, publish(origin, "good", **login)
    good["checksum"] = origin.add("SUMS", f"{good['checksum']}  good\n".encode()) + "?key=hush"
    secret = [image | {"id": image["id"].replace("//", "//me:hush@") + "?key=hush"} for image in (bad, good)]
    request = Request(embedded, *secret)
    rows = request.finish()
    assert [(row["id"], row["status"]) for row in rows] == [(bad["id"], "failed"), (good["id"], "cached")]
    assert "Checksum mismatch" in rows[0]["error"]
    for _, data in request.events()[1:]:
        assert (data["name"], data["images_failed"], data["images_cached"]) == ("all", [bad["id"]], [good["id"]])
    stored = [request.query(f"SELECT * FROM {table}") for table in ("precache_requests", "precached_images")]
    assert "hush" not in f"{rows} {request.events()} {stored} {embedded.log}"


def test_the_status_follows_expiry_and_eviction(embedded, origin):
    image = publish(origin, "old")
    request = Request(embedded, image)
    assert request.finish()[0]["status"] == "cached"
    for stamp in ("used", "held"):
        os.utime(embedded.state_path / "cache" / stamp / image["checksum"], (1, 1))
    eventually(lambda: request.statuses() == ["failed"])
    assert "The copy has" in request.rows()[0]["error"]

    Request(embedded, publish(origin, "large", os.urandom(2**20))).finish()
    [row] = request.rows()
    assert (row["status"], row["expires_at"]) == ("failed", None)
    assert "has left the cache" in row["error"]


def test_a_request_for_an_empty_aggregate_ends(embedded, origin):
    embedded.api.post("/os-aggregates", {"aggregate": {"name": "empty"}})
    assert Request(embedded, publish(origin, "os"), aggregate="empty").finish() == []
    assert origin.downloads("os") == 0


def test_a_request_survives_a_crash_and_old_outcomes_are_forgotten(embedded, origin):
    image = publish(origin, "twice")
    superseded, newest = Request(embedded, image), Request(embedded, image)
    for each in (superseded, newest):
        each.finish()
        each.query(
            "UPDATE precached_images SET updated_at = '2020-01-01 00:00:00.0' WHERE request_id = :id RETURNING id"
        )
    origin.flowing.clear()
    request = Request(embedded, publish(origin, "interrupted"))
    eventually(lambda: origin.active)
    embedded.kill()
    origin.flowing.set()
    embedded.start()
    assert request.finish()[0]["status"] == "cached"
    eventually(lambda: not superseded.rows())
    assert newest.statuses() == ["cached"]


class Cluster(ExitStack):
    GROUPS = {"c1": "west", "c2": "east", "c3": "east"}

    def open(self, directory):
        self.directory, self.origin = directory, self.enter_context(Origin())
        with ThreadPoolExecutor() as pool:
            broker, database = pool.map(self.enter_context, (RabbitMQ(), PostgreSQL()))
            self.urls = broker.url, database.url
            assert self.process("dbsync", "dbsync", "upgrade").run_to_end() == 0
            self.conductors = {host: self.conductor(host, group) for host, group in self.GROUPS.items()}
            self.service = self.process("api", "api")
            list(pool.map(self.enter_context, [self.service, *self.conductors.values()]))
        self.api = self.service.api

    def process(self, host, program, *arguments, DEFAULT=None, **options):
        return Service(
            self.directory / host,
            command=(f"ironic-lite-{program}", *arguments),
            DEFAULT={"transport_url": self.urls[0], "host": host, **(DEFAULT or {})},
            database={"connection": self.urls[1]},
            **options,
        )

    def conductor(self, host, group, **options):
        settings = {"conductor_group": group, "heartbeat_interval": 0.3, "heartbeat_timeout": 4}
        settings |= {f"deploy_{part}": self.origin.url(part) for part in ("kernel", "ramdisk")}
        cache = {"precache_concurrency": 2, "recheck_interval": 5}
        return self.process(
            host, "conductor", conductor=settings | {"automated_clean": False}, image_cache=cache, **options
        )

    def aggregate(self, name, *hosts):
        self.api.post("/os-aggregates", {"aggregate": {"name": name}})
        for host in hosts:
            self.api.post(f"/os-aggregates/{name}/action", {"add_host": {"host": host}})
        return name

    def held_request(self, name, *others):
        """A request to the three conductors, stopped with as many downloads open as the limit allows."""
        self.origin.flowing.clear()
        self.origin.most_active = 0
        aggregate = self.aggregate(name, *self.GROUPS)
        request = Request(self.service, publish(self.origin, name), *others, aggregate=aggregate)
        eventually(lambda: self.origin.active >= 2)
        return request


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster() as running:
        running.open(tmp_path_factory.mktemp("cluster"))
        yield running


def test_a_rack_deploys_from_three_conductors_while_the_origin_is_off(cluster, tmp_path):
    origin, api = cluster.origin, cluster.api
    build_qcow2(tmp_path / "os.qcow2", CONTENT)
    image = publish(origin, "os.qcow2", (tmp_path / "os.qcow2").read_bytes())
    request = cluster.held_request("kernel", publish(origin, "ramdisk"), image)
    eventually(lambda: sum(row["bytes_total"] is not None for row in request.rows()) >= 2)
    # Group by group: both conductors of "east" come before that of "west".
    assert [row["host"] for row in request.rows() if row["status"] == "downloading"] == ["c2", "c3"]
    origin.flowing.set()
    assert [row["status"] for row in request.finish()] == ["cached"] * 9
    assert origin.most_active == 2
    assert [origin.downloads(name) for name in ("kernel", "ramdisk", "os.qcow2")] == [3, 3, 3]

    origin.stop()
    with ExitStack() as stack:
        stack.callback(origin.start)
        fleet = stack.enter_context(Fleet(tmp_path, boot_url=f"{cluster.conductors['c1'].provisioning_url}/boot.ipxe"))
        nodes = []
        for number in range(20):
            server = fleet.add()
            node = api.create_node(
                "ipmi",
                driver_info=server.driver_info,
                conductor_group=("east", "east", "west")[number % 3],
                instance_info={"image_source": image["id"], "image_checksum": image["checksum"]},
            )
            api.post("/ports", {"node_uuid": node.uuid, "address": server.mac})
            nodes.append(node)
        for target, state in (("manage", "manageable"), ("provide", "available"), ("active", "active")):
            for node in nodes:
                node.send(target)
            for node in nodes:
                node.reaches(state)
        assert [holds_image(server.disk) for server in fleet.servers] == [True] * 20
    for service in (cluster.service, *cluster.conductors.values()):
        assert "Traceback" not in service.log


def test_another_conductor_takes_over_from_one_that_freezes_and_the_limit_holds(cluster):
    request = cluster.held_request("frozen")
    frozen = cluster.conductors[first := request.runner()]
    frozen.process.send_signal(signal.SIGSTOP)
    try:
        eventually(lambda: request.runner() != first)
    finally:
        frozen.process.send_signal(signal.SIGCONT)
    eventually(lambda: "has taken over the pre-caching request" in frozen.log)
    cluster.origin.flowing.set()
    assert [row["status"] for row in request.finish()] == ["cached"] * 3
    assert (cluster.origin.most_active, cluster.origin.downloads("frozen")) == (2, 3)


def test_hosts_that_cannot_take_part_are_reported_and_the_rest_go_on(cluster):
    fake_only = {"enabled_hardware_types": "fake-hardware", "enabled_deploy_interfaces": "fake"}
    with cluster.conductor("plain", "", DEFAULT=fake_only):
        with sa.create_engine(cluster.urls[1], poolclass=sa.NullPool).begin() as connection:
            insert = sa.text(
                "INSERT INTO conductors (hostname, conductor_group, drivers, rpc_version, created_at, updated_at, "
                "alive_until, run_format) VALUES (:host, '', '[]', :version, '2020-01-01', '2020-01-01', :until, 1)"
            )
            connection.execute(insert, {"host": "old", "version": "1.0", "until": "2999-01-01"})
            connection.execute(insert, {"host": "gone", "version": "1.1", "until": "2020-01-01"})
        aggregate = cluster.aggregate("mixed", "plain", "old", "gone", "c1")
        request = Request(cluster.service, publish(cluster.origin, "mixed"), aggregate=aggregate)
        assert [(row["host"], row["status"], row["error"]) for row in request.finish()] == [
            ("c1", "cached", None),
            ("gone", "failed", "Conductor gone is down."),
            ("old", "unsupported", "Conductor old speaks RPC 1.0, and pre-caching needs 1.1."),
            ("plain", "unsupported", "No deploy interface of conductor plain can cache images."),
        ]
    logs = "".join(path.read_text() for path in cluster.directory.glob("*/log"))
    assert sum("WARNING" in line and "skips a host" in line for line in logs.splitlines()) == 3


def test_a_request_outlives_the_death_of_the_conductor_that_runs_it(cluster):
    """Last, since the conductor stays dead."""
    request = cluster.held_request("orphaned")
    dead = request.runner()
    cluster.conductors[dead].kill()
    eventually(lambda: {row["host"]: row["status"] for row in request.rows()}[dead] == "queued")
    cluster.origin.flowing.set()
    outcomes = {row["host"]: row["status"] for row in request.finish()}
    assert outcomes == dict.fromkeys(cluster.GROUPS, "cached") | {dead: "failed"}

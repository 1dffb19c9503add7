"""Metrics, the health check, and request ids."""

import signal
import sqlite3
import uuid
from contextlib import closing

import bcrypt
from prometheus_client.parser import text_string_to_metric_families

from tests.peers import RabbitMQ
from tests.service import Service, eventually, free_port


class Scrape:
    def __init__(self, service):
        response = service.api.request("GET", f"{service.url}/metrics")
        assert response.status_code == 200, response.text
        assert response.headers["Content-Type"].startswith("text/plain; version=0.0.4")
        families = list(text_string_to_metric_families(response.text))
        self.samples = [sample for family in families for sample in family.samples]
        # Prometheus drops a whole scrape that has either twice.
        assert len({family.name for family in families}) == len(families)
        assert len({(sample.name, *sorted(sample.labels.items())) for sample in self.samples}) == len(self.samples)

    def __call__(self, name, **labels):
        """The sum over the series that have these labels; None if there is none."""
        named = [sample for sample in self.samples if sample.name == f"ironic_lite_{name}"]
        found = [sample.value for sample in named if labels.items() <= sample.labels.items()]
        return sum(found) if found else None


def health(service, url=None):
    response = service.api.request("GET", f"{url or service.url}/healthcheck")
    return response.status_code, response.json()


def test_a_deployment_shows_in_the_metrics(site):
    before = Scrape(site.service)
    image = site.publish("counted.raw", b"counted\n" * 4096)
    for _ in range(2):
        site.enrol(fields={"automated_clean": False, "instance_info": image})[1].make_active()
    for kind, protocol in (("ipmi", "ipmi"), ("redfish", "redfish")):
        server = site.fleet.add(bmc=kind)
        node = site.api.create_node(kind, driver_info=server.driver_info | {f"{protocol}_password": "not-this-one"})
        node.go("manage", "enroll")
    site.api.put(f"{node.path}/maintenance", {})
    after = Scrape(site.service)

    def growth(name, **labels):
        return after(name, **labels) - (before(name, **labels) or 0)

    active = site.api.get("/nodes", provision_state="active", include_children=True)["nodes"]
    assert after("nodes", state="active") == len(active)
    assert after("nodes", state="adopting") == 0
    assert growth("nodes_in_maintenance") >= 1
    assert growth("step_seconds_count", conductor="test", flow="deploy", step="deploy.write_image") == 2
    assert growth("request_seconds_count", method="POST", route="/nodes", status="201") == 4
    assert growth("bmc_errors_total", protocol="ipmi") >= 1
    assert growth("bmc_errors_total", protocol="redfish") >= 1
    assert 1 <= growth("cache_lookups_total", result="miss") <= 3
    assert growth("cache_lookups_total", result="hit") >= 1
    assert (after("conductor_up", conductor="test"), after("outbox_backlog")) == (1, 0)


def test_queued_work_and_unsent_notifications_are_counted(tmp_path):
    options = {
        "DEFAULT": {"notification_level": "info", "transport_url": f"rabbit://127.0.0.1:{free_port()}/"},
        "oslo_messaging_notifications": {"driver": "messagingv2"},
        "conductor": {"workers_pool_size": 1},
        "fake": {"deploy_delay": 600},
    }
    with Service(tmp_path, **options) as service:
        nodes = [service.api.create_node()]
        assert Scrape(service)("outbox_backlog") == 2
        nodes += [service.api.create_node(), service.api.create_node()]
        for node in [node.make_available() for node in nodes]:
            node.send("deploy")
        eventually(lambda: Scrape(service)("queue_depth", pool="steps") == 2)
        assert Scrape(service)("queue_depth", pool="power") == 0


def test_the_health_check_needs_no_login_and_notices_a_lost_database(tmp_path):
    users = tmp_path / "htpasswd"
    users.write_bytes(b"operator:" + bcrypt.hashpw(b"secret", bcrypt.gensalt(4)))
    with Service(tmp_path, DEFAULT={"auth_strategy": "http_basic", "http_basic_auth_user_file": users}) as service:
        assert health(service) == health(service, service.provisioning_url) == (200, {"healthy": True})
        service.api.refused(401, "GET", f"{service.url}/metrics")
        service.api.refused(404, "GET", f"{service.provisioning_url}/metrics")
        with closing(sqlite3.connect(service.state_path / "ironic-lite.db", timeout=60)) as database:
            database.execute("ALTER TABLE conductors RENAME TO away")
            eventually(lambda: health(service) == (503, {"healthy": False}))
            database.execute("ALTER TABLE away RENAME TO conductors")
        eventually(lambda: health(service)[0] == 200)


def test_a_cluster_reports_each_conductor_and_fails_its_check_with_the_last(tmp_path):
    with RabbitMQ() as broker:

        def member(host, *command):
            shared = {"state_path": tmp_path / "state", "transport_url": broker.url, "host": host}
            return Service(tmp_path / host, command, DEFAULT=shared)

        assert member("migration", "ironic-lite-dbsync", "upgrade").run_to_end() == 0
        one, two = (member(host, "ironic-lite-conductor") for host in ("one", "two"))
        with one, two, member("api", "ironic-lite-api") as api:
            api.api.create_node().make_active()
            eventually(lambda: Scrape(api)("conductor_up") == 2)
            scrape = Scrape(api)
            assert scrape("step_seconds_count", step="deploy.deploy") == 1
            assert scrape("conductor_process_resident_memory_bytes", conductor="two") > 2**20

            two.process.send_signal(signal.SIGSTOP)
            scrape = Scrape(api)
            assert (scrape("conductor_up", conductor="two"), scrape("queue_depth", conductor="two")) == (0, None)
            assert scrape("conductor_up", conductor="one") == 1
            two.process.send_signal(signal.SIGCONT)

            two.stop()
            assert health(api)[0] == 200
            one.stop()
            eventually(lambda: health(api) == (503, {"healthy": False}))
            assert Scrape(api)("conductor_up") == 0


def send(node, kind, body):
    """The request's id, and the one that the caller gave it."""
    given = f"req-{uuid.uuid4()}"
    response = node.api.request("PUT", f"{node.path}/states/{kind}", body, headers={"X-OpenStack-Request-Id": given})
    assert response.status_code == 202
    return response.headers["X-OpenStack-Request-Id"], given


def notifications_of(node):
    return node.api.get("/notifications", node=node.uuid, after=0)["notifications"]


def test_one_request_id_runs_through_work_that_waits(site):
    _, node = site.enrol(fields={"automated_clean": False})
    earlier = len(notifications_of(node.make_available()))
    log_start = len(site.service.log)
    request_id, given = send(node, "provision", {"target": "deploy"})
    node.reaches("active")
    eventually(lambda: f"{node.uuid}: deploying -> active" in site.service.log)

    events = notifications_of(node)[earlier:]
    assert {event["event_type"].split(".")[2] for event in events} == {"provision_set", "power_set"}
    assert {event["_context_request_id"] for event in events} == {request_id}
    lines = site.service.log[log_start:].splitlines()
    transitions = [line for line in lines if f"Node {node.uuid}: " in line]
    assert any("wait call-back -> deploying" in line for line in transitions)
    assert all(request_id in line for line in transitions)
    assert any(given in line and request_id in line for line in lines)

"""The record of a node's runs, and runs that meet a fault of the database or a crash."""

import resource
import sqlite3
import time
from contextlib import closing, contextmanager

import psutil
import pytest

from tests.cluster import REBOOT, adopted
from tests.service import Service, eventually
from tests.site import Site
from tests.steps import hardware_events, step, steps_done

LOG_STEP = step("log_passthrough", "vendor")


def runs(node, **query):
    return node.api.get(f"{node.path}/runs", **query)["runs"]


@contextmanager
def database_of(service):
    with closing(sqlite3.connect(service.state_path / "ironic-lite.db", timeout=60)) as database, database:
        yield database


def test_each_piece_of_work_leaves_a_record(api):
    node = api.create_node().make_active()
    secret = step("apply_configuration", "bios", settings=[{"name": "AdminPassword", "value": "open-sesame"}])
    body = {"target": "service", "service_steps": [secret, step("pause", seconds=600), LOG_STEP]}
    request_id = api.request("PUT", f"{node.path}/states/provision", body).headers["X-OpenStack-Request-Id"]
    node.reaches("service wait")
    waiting = runs(node)[-1]
    assert (waiting["result"], waiting["finished_at"], waiting["waiting_for"]["kind"]) == (None, None, "time")
    assert [each["status"] for each in waiting["steps"]] == ["succeeded", "waiting", "pending"]
    assert node["driver_internal_info"]["service_step_index"] == 1

    node.go("abort", "service failed")
    node.power("power off")
    found = runs(node)
    assert [(run["flow"], run["result"]) for run in found] == [
        *((flow, "succeeded") for flow in ("verify", "clean", "deploy")),
        ("service", "aborted"),
        ("power", "succeeded"),
    ]
    aborted = api.get(f"{node.path}/runs/{waiting['uuid']}")
    assert aborted == found[3]
    assert aborted["requested_by"]["request_id"] == request_id
    assert aborted["error"]
    first, second, third = aborted["steps"]
    assert [each["status"] for each in aborted["steps"]] == ["succeeded", "aborted", "skipped"]
    assert aborted["created_at"] <= first["started_at"] <= first["finished_at"] <= second["started_at"]
    assert third["started_at"] is None
    assert "open-sesame" not in f"{waiting}{found}"

    page = api.get(f"{node.path}/runs", limit=2, sort_dir="desc")
    assert [run["flow"] for run in page["runs"] + api.get(page["next"])["runs"]] == [
        "power",
        "service",
        "deploy",
        "clean",
    ]
    api.refused(404, "GET", f"{api.create_node().path}/runs/{waiting['uuid']}")


def test_finished_runs_keep_no_secret_and_are_trimmed_by_flow(tmp_path):
    with Service(tmp_path, conductor={"node_runs_max_entries": 2}) as service:
        node = adopted(service.api.create_node())
        secret = step("apply_configuration", "bios", settings=[{"name": "AdminPassword", "value": "open-sesame"}])
        node.go("service", "active", service_steps=[secret])
        node.go("rescue", "rescue", rescue_password="let-me-in")
        for target in ("power on", "power off", "rebooting", "power on"):
            node.power(target)
        newest = runs(node, flow="power")[-2:]
        with database_of(service) as database:
            stored = str(database.execute("SELECT state FROM node_runs").fetchall())
        assert "open-sesame" not in stored
        assert "password_hash" not in stored
        # Retention also runs at each start.
        service.stop()
        service.start()
        eventually(lambda: runs(node, flow="power") == newest)
        assert len(runs(node)) == 6


def test_a_run_that_cannot_be_stored_fails_with_the_cause(tmp_path):
    with Service(tmp_path) as service:
        node = service.api.create_node()
        node.go("manage", "manageable")
        with database_of(service) as database:
            database.execute(
                "CREATE TRIGGER refuse BEFORE INSERT ON node_history WHEN NEW.event_type = 'step' "
                "BEGIN SELECT RAISE(ABORT, 'never'); END"
            )
        failed = node.go("clean", "clean failed", clean_steps=[LOG_STEP])
        assert "database" in failed["last_error"]
        assert runs(node)[-1]["result"] == "failed"
        assert service.log.count("log_passthrough ran") == 1
        node.go("manage", "manageable")
        service.api.delete(node.path)


def test_work_outlasts_a_full_disk(tmp_path):
    with Service(tmp_path, fake={"power_delay": 1}) as service:
        node = adopted(service.api.create_node())
        node.power("power on")
        node.send("service", service_steps=[REBOOT, step("hold")])
        node.until(lambda found: found["service_step"])
        process, unlimited = psutil.Process(service.process.pid), resource.RLIM_INFINITY
        # No file of the process can grow or be written to.
        process.rlimit(resource.RLIMIT_FSIZE, (0, unlimited))
        for _ in range(8):
            reply = service.api.request("PATCH", node.path, [{"op": "add", "path": "/extra/key", "value": 1}])
            assert (reply.status_code, "disk" in reply.text) == (503, True)
            assert node["last_error"] is None
            time.sleep(0.5)
        process.rlimit(resource.RLIMIT_FSIZE, (unlimited, unlimited))
        node.reaches("service hold")
        assert node.go("unhold", "active")["last_error"] is None
        assert steps_done(node) == ["reboot", "hold"]


def test_a_forced_abort_frees_a_node_from_a_thread_that_is_stuck(tmp_path):
    with Service(tmp_path, fake={"vendor_delay": 600}, conductor={"workers_pool_size": 2}) as service:
        node = adopted(service.api.create_node())
        node.send("service", service_steps=[LOG_STEP])
        node.until(lambda found: found["service_step"])
        service.api.post(f"{node.path}/force_abort")
        node.reaches("service failed")
        node.go("unservice", "active")


def test_acknowledged_operations_are_carried_out_or_reported_after_a_crash(tmp_path):
    with Site(tmp_path, fake={"vendor_delay": 600}, conductor={"workers_pool_size": 1}) as site:
        api = site.api
        begun, queued, with_media = (api.create_node() for _ in range(3))
        for node in (begun, queued):
            assert api.request("POST", f"{node.path}/vendor_passthru/log_passthrough").status_code == 202
        api.post(f"{with_media.path}/vmedia", {"device_type": "cdrom", "image_url": site.origin.url("kernel")})

        def has_begun():
            with database_of(site.service) as database:
                return database.execute("SELECT 1 FROM node_runs WHERE state LIKE '%begun%'").fetchone()

        eventually(has_begun)
        site.service.kill()
        site.service.options["fake"] = {}
        site.service.start()
        results = [eventually(lambda node=node: runs(node)[0]["result"]) for node in (begun, queued, with_media)]
        assert results == ["failed", "succeeded", "succeeded"]
        assert "log_passthrough" in begun["last_error"]
        assert site.service.log.count("log_passthrough ran") == 1
        assert api.get(f"{with_media.path}/vmedia")[0]["inserted"]


@pytest.fixture(scope="module")
def restarted(tmp_path_factory):
    """Servers that were booting their ramdisk during a graceful restart. Each has booted it quickly once before."""
    with Site(tmp_path_factory.mktemp("restarted"), conductor={"interrupted_boot_timeout": 8}) as site:
        slow, lost = pairs = [site.enrol() for _ in range(2)]
        for server, node in pairs:
            node.make_available()
            server.options.boot_delay = 600
            server.events.clear()
            node.go("active", "wait call-back")
        # This one has never booted, so nobody knows how long that takes it.
        new = site.enrol(boot_delay=600, fields={"automated_clean": False})
        new[1].make_available().go("active", "wait call-back")
        assert site.service.stop() == 0
        site.service.start()
        for server, _ in pairs:
            server.options.boot_delay = 0
        # Its self-test ends now, without the service having a hand in it.
        slow[0].set_boot_device("pxe")
        slow[0].reset()
        yield slow, lost, new


def test_a_graceful_restart_leaves_a_booting_server_alone(restarted):
    server, node = restarted[0]
    node.reaches("active")
    before_agent = server.events[: server.events.index("boot agent")]
    assert [event for event in before_agent if event.startswith("power")] == ["power on"]


def test_a_boot_that_is_really_lost_is_made_again(restarted):
    (server, node), (new_server, new_node) = restarted[1:]
    node.reaches("active")
    assert server.events.count("boot agent") == 1
    assert new_node["provision_state"] == "wait call-back"
    assert "power off" not in hardware_events(new_server)

"""From the previous release to this code, with real processes of both."""

import pytest

from ironic_lite.simulator import Step
from tests.cluster import Cluster, adopted, chosen_database, each
from tests.service import BIN, PREVIOUS_RELEASE, eventually
from tests.site import Site, holds_image
from tests.steps import agent_steps, step, steps_done

pytestmark = pytest.mark.skipif(not PREVIOUS_RELEASE.exists(), reason="needs the previous release: make peers")

FLASH = Step("flash", ["service"], abortable=False)
LOG_STEP = step("log_passthrough", "vendor")


@pytest.fixture(scope="module")
def upgraded(tmp_path_factory):
    """An embedded service of the previous release was killed in the middle of things, and this one has its state."""
    with Site(tmp_path_factory.mktemp("upgraded"), programs=PREVIOUS_RELEASE) as site:
        servers, nodes = {}, {}
        for name in ("booting", "writing", "erasing", "flashing", "aborting", "held", "shutting down"):
            servers[name], nodes[name] = site.enrol(extra_steps=[FLASH], ignores_soft_off=name == "shutting down")
        each(lambda node: node.make_active(), nodes.values())
        for name in ("repeatable", "unrepeatable", "paused", "power", "rescuing"):
            nodes[name] = site.api.create_node().make_active()
        site.service.stop()
        site.service.options["fake"] = {f"{kind}_delay": 600 for kind in ("vendor", "power", "rescue")}
        site.service.start()

        marks = {name: len(server.events) for name, server in servers.items()}
        gated = {"writing": "write_image", "erasing": "erase_devices", "flashing": "flash", "aborting": "flash"}
        gates = [servers[name].gate(last) for name, last in gated.items()]
        servers["booting"].options.boot_delay = 600
        nodes["booting"].go("rebuild", "wait call-back")
        nodes["writing"].send("rebuild")
        nodes["erasing"].send("deleted")
        for name in ("flashing", "aborting"):
            nodes[name].send("service", service_steps=[step("flash"), step("burnin_cpu")])
        nodes["held"].go("service", "service hold", service_steps=[step("burnin_cpu"), step("hold"), step("flash")])
        nodes["repeatable"].send("service", service_steps=[LOG_STEP])
        nodes["unrepeatable"].send("service", service_steps=[step("reboot", "power")])
        nodes["paused"].go("service", "service wait", service_steps=[step("pause", seconds=8), LOG_STEP])
        nodes["rescuing"].send("rescue", rescue_password="let-me-in")
        site.api.put(f"{nodes['power'].path}/states/power", {"target": "power off"})
        site.api.put(f"{nodes['shutting down'].path}/states/power", {"target": "soft rebooting"})
        for name, last in gated.items():
            eventually(lambda name=name, last=last: last in agent_steps(servers[name], marks[name]))
        nodes["aborting"].reaches("service wait")
        nodes["aborting"].send("abort")
        nodes["shutting down"].until(lambda found: not found["reservation"])
        for name in ("repeatable", "unrepeatable"):
            nodes[name].until(lambda found: found["service_step"])

        site.service.kill()
        site.service.programs, site.service.options["fake"] = BIN, {}
        site.service.start()
        # The migrated run is guarded as a new one would be.
        site.api.refused(409, "PUT", f"{nodes['flashing'].path}/states/power", {"target": "power off"})
        for gate in gates:
            gate.set()
        servers["booting"].options.boot_delay = 0
        servers["booting"].set_boot_device("pxe")
        servers["booting"].reset()
        servers["shutting down"].power_off()
        yield {name: (servers.get(name), node, marks.get(name)) for name, node in nodes.items()}
        assert "Traceback" not in site.service.log


@pytest.mark.parametrize(
    ("name", "state", "steps"),
    [
        ("booting", "active", ["write_image"]),
        ("writing", "active", ["write_image"]),
        ("erasing", "available", ["erase_devices_metadata", "erase_devices"]),
        ("flashing", "active", ["flash", "burnin_cpu"]),
        ("aborting", "service failed", ["flash"]),
    ],
)
def test_work_on_an_agent_goes_on_where_it_stood(upgraded, name, state, steps):
    server, node, mark = upgraded[name]
    node.reaches(state)
    assert agent_steps(server, mark) == steps
    assert server.events[mark:].count("boot agent") == 1
    assert holds_image(server.disk) == (name != "erasing")


def test_a_hold_stays_and_then_goes_on(upgraded):
    server, node, mark = upgraded["held"]
    assert node.reaches("service hold")["service_step"]["step"] == "hold"
    node.go("unhold", "active")
    assert agent_steps(server, mark) == ["burnin_cpu", "flash"]
    [run] = node.api.get(f"{node.path}/runs")["runs"]
    assert [each["status"] for each in run["steps"]] == ["succeeded"] * 3
    assert run["requested_by"]["request_id"]


def test_steps_on_the_conductor_go_on_if_that_is_safe(upgraded):
    for name in ("repeatable", "paused"):
        upgraded[name][1].reaches("active")
        assert steps_done(upgraded[name][1])[-1] == "log_passthrough"
    upgraded["rescuing"][1].reaches("rescue")
    upgraded["unrepeatable"][1].reaches("service failed")


def test_power_requests_are_carried_out(upgraded):
    for name, state in (("power", "power off"), ("shutting down", "power on")):
        found = upgraded[name][1].until(lambda found: not found["target_power_state"])
        assert (found["power_state"], found["last_error"]) == (state, None)
    server, _, mark = upgraded["shutting down"]
    assert server.events[mark:].count("soft off") == 1


def test_a_cluster_is_upgraded_in_the_order_of_the_manual(tmp_path):
    quick = {"conductor": {"heartbeat_interval": 1}}
    with Cluster(tmp_path, chosen_database("mariadb"), hosts=("c1",), programs=PREVIOUS_RELEASE, **quick) as cluster:
        old_api, old_conductor = cluster.api, cluster.conductors["c1"]
        server, writing = cluster.enrol()
        gate = server.gate("write_image")
        writing.make_available().send("active")
        held = adopted(old_api.create_node())
        held.go("service", "service hold", service_steps=[step("hold"), LOG_STEP])
        eventually(lambda: "write_image" in agent_steps(server))

        # Too early: the schema is old, and an old conductor is running.
        cluster.programs = BIN
        for program, arguments, advice in (("conductor", (), "dbsync"), ("dbsync", ("upgrade",), "c1")):
            refused = cluster.process(f"early-{program}", program, *arguments)
            assert (refused.run_to_end(), advice in refused.log) == (1, True)
        assert cluster.query("SELECT version_num FROM alembic_version") == [("0006",)]

        assert old_conductor.stop() == 0
        assert cluster.process("migration", "dbsync", "upgrade").run_to_end() == 0
        # Too late: an old conductor would not see the runs.
        assert old_conductor.run_to_end() == 1
        assert "this_conductor_is_too_old" in old_conductor.log
        enrolled = old_api.request("PATCH", held.path, [{"op": "add", "path": "/extra/during", "value": True}])
        assert enrolled.ok

        old_conductor.programs = BIN
        old_conductor.start()
        gate.set()
        # The old API drives the new conductor.
        cluster.await_ring("c1")
        writing.reaches("active")
        assert holds_image(server.disk)
        held.go("unhold", "active")
        assert steps_done(held) == ["hold", "log_passthrough"]
        node = old_api.create_node().make_active()
        node.power("rebooting")
        old_api.put(f"{node.path}/management/boot_device", {"boot_device": "cdrom"})
        with cluster.process("new-api", "api") as new:
            flows = [run["flow"] for run in new.api.get(f"{node.path}/runs")["runs"]]
            assert flows == ["verify", "clean", "deploy", "power"]
        assert "Traceback" not in cluster.front.log

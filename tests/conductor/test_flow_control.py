"""hold, pause and wait, in each flow, with an agent and without."""

from dataclasses import dataclass
from datetime import datetime

import pytest

from tests.service import eventually
from tests.site import Site, holds_image
from tests.steps import agent_steps, step, steps_done


@dataclass
class Flow:
    name: str
    verb: str
    waiting: str
    ends: str

    def prepare(self, node):
        node.go("manage", "manageable")
        if self.name != "clean":
            node.go("provide", "available")
        if self.name == "service":
            node.go("active", "active")
        return len(steps_done(node))

    def body(self, *steps):
        """In a deployment, between the boot of the agent and the writing of the image."""
        if self.name == "deploy":
            steps = [entry | {"priority": 95 - place} for place, entry in enumerate(steps)]
        return {f"{self.name}_steps": list(steps)}


FLOWS = [
    Flow("clean", "clean", "clean wait", "manageable"),
    Flow("deploy", "active", "wait call-back", "active"),
    Flow("service", "service", "service wait", "active"),
]
each_flow = pytest.mark.parametrize("flow", FLOWS, ids=lambda flow: flow.name)


@pytest.fixture(params=["agent", "fake"])
def node(request, site):
    return site.enrol()[1] if request.param == "agent" else site.api.create_node()


def own_steps(node, since):
    return [name for name in steps_done(node)[since:] if name in ("hold", "pause", "wait", "power_on")]


@each_flow
def test_hold_parks_the_node_until_unhold(flow, node):
    mark = flow.prepare(node)
    body = flow.body(step("pause", "bios", seconds=0), step("hold", "raid"), step("wait", "power", seconds="0"))
    held = node.go(flow.verb, f"{flow.name} hold", **body)
    assert held[f"{flow.name}_step"]["step"] == "hold"
    assert own_steps(node, mark) == ["pause"]
    assert "unhold" in node.refuses(400, "manage")
    node.go("unhold", flow.ends)
    assert own_steps(node, mark) == ["pause", "hold", "wait"]


@each_flow
def test_new_steps_replace_the_rest_and_abort_ends_a_hold(flow, node):
    mark = flow.prepare(node)
    node.go(flow.verb, f"{flow.name} hold", **flow.body(step("hold"), step("pause", seconds=600)))
    node.go(flow.verb, f"{flow.name} hold", **flow.body(step("wait", seconds=0), step("hold")))
    assert own_steps(node, mark) == ["hold", "wait"]
    assert "aborted" in node.go("abort", f"{flow.name} failed")["last_error"]


def test_a_hold_before_the_image_leaves_the_disk_alone_and_new_steps_keep_the_deployment(site):
    server, node = site.enrol()
    node.make_available()
    node.go("active", "deploy hold", deploy_steps=[step("hold", priority=200)])
    heard = node["driver_internal_info"]["agent_last_heartbeat"]
    server.agent.heartbeat()
    assert node.until(lambda found: found["driver_internal_info"]["agent_last_heartbeat"] > heard)["deploy_step"]
    assert not holds_image(server.disk)
    assert "unhold" in node.refuses(400, "active")
    node.go("active", "active", deploy_steps=[step("inject_files", priority=70)])
    assert agent_steps(server)[-2:] == ["write_image", "inject_files"]
    assert holds_image(server.disk)


@pytest.mark.parametrize(
    ("wrong", "named"),
    [
        (step("hold", priority=0), "would not run"),
        (step("write_image", priority=10), "fixed priority"),
        (step("inject_files", priority=30), "above 40"),
    ],
)
def test_a_deploy_step_that_could_not_run_in_its_place_is_refused(site, wrong, named):
    _, node = site.enrol(fields={"automated_clean": False})
    assert named in node.make_available().refuses(400, "active", deploy_steps=[wrong])


@each_flow
def test_pause_lasts_its_seconds(flow, api):
    node = api.create_node()
    flow.prepare(node)
    node.go(flow.verb, flow.ends, **flow.body(step("pause", seconds=1)))
    rows = api.get(f"{node.path}/history")["history"]
    began = [
        row for row in rows if f"-> {flow.name}ing".replace("ei", "i") in row["event"] and "resume" not in row["event"]
    ][-1]
    ended = next(row for row in rows if "pause is done" in row["event"])
    assert (
        datetime.fromisoformat(ended["created_at"]) - datetime.fromisoformat(began["created_at"])
    ).total_seconds() >= 1


@each_flow
def test_wait_for_a_power_state(flow, site):
    files = {part: site.origin.url(part) for part in ("kernel", "ramdisk")}
    server, node = site.enrol(fields={"deploy_interface": "ramdisk", "instance_info": files})
    mark = flow.prepare(node)
    node.go(flow.verb, flow.waiting, **flow.body(step("power_on"), step("wait", power_state="power off", timeout=120)))
    assert own_steps(node, mark) == ["power_on"]
    server.power_off()
    node.reaches(flow.ends)


def test_a_bare_wait_lasts_until_the_next_heartbeat(site):
    server, node = site.enrol()
    node.make_available()
    node.send("active", deploy_steps=[step("wait", priority=90)])
    node.until(lambda found: found["deploy_step"].get("step") == "wait" and not found["reservation"])
    assert not holds_image(server.disk)
    server.agent.heartbeat()
    node.reaches("active")


@each_flow
def test_wait_for_a_file_on_the_agent(flow, site):
    server, node = site.enrol(conditions=set())
    flow.prepare(node)
    node.send(flow.verb, **flow.body(step("wait", file="/run/ready", timeout=120)))
    eventually(lambda: agent_steps(server).count("check_condition") >= 2)
    assert node[f"{flow.name}_step"]["step"] == "wait"
    server.options.conditions.add("/run/ready")
    node.reaches(flow.ends)


def test_wait_for_a_command_gives_up_at_its_timeout(site):
    _, node = site.enrol(conditions={"test -d /run"})
    node.go("manage", "manageable")
    node.go("clean", "manageable", clean_steps=[step("wait", command=["test", "-d", "/run"], timeout=60)])
    failed = node.go("clean", "clean failed", clean_steps=[step("wait", command=["false"], timeout=0.5)])
    assert "did not come true in 0.5 s" in failed["last_error"]


def test_a_stock_agent_says_what_it_lacks_before_any_step(site, api):
    server, node = site.enrol()
    node.go("manage", "manageable")
    steps = [step("burnin_disk"), step("wait", file="/run/ready", timeout=5)]
    assert "ironic-lite-agent-extras" in node.go("clean", "clean failed", clean_steps=steps)["last_error"]
    assert agent_steps(server) == []
    fake = api.create_node()
    fake.go("manage", "manageable")
    assert "runs no agent" in fake.refuses(400, "clean", clean_steps=steps[1:])


@pytest.fixture(scope="module")
def impatient(tmp_path_factory):
    options = [f"{name}_callback_timeout" for name in ("deploy", "clean", "service", "rescue")]
    conductor = dict.fromkeys([*options, "inspect_wait_timeout"], 1) | {
        "workers_pool_size": 1,
        "automated_clean": False,
    }
    with Site(tmp_path_factory.mktemp("impatient"), conductor=conductor) as site:
        yield site


@pytest.mark.parametrize(
    ("verb", "body", "failure"),
    [
        ("inspect", {}, "inspect failed"),
        ("clean", {"clean_steps": [step("burnin_disk")]}, "clean failed"),
        ("active", {}, "deploy failed"),
        ("service", {"service_steps": [step("burnin_cpu")]}, "service failed"),
        ("rescue", {"rescue_password": "let-me-in"}, "rescue failed"),
    ],
)
def test_every_wait_times_out_and_says_what_it_waited_for(impatient, verb, body, failure):
    _, node = impatient.enrol(boot_delay=600)
    node.go("manage", "manageable")
    if verb == "active":
        node.go("provide", "available")
    elif verb in ("service", "rescue"):
        node.go("adopt", "active")
    reason = node.go(verb, failure, **body)["last_error"]
    assert "Timed out after 1 s" in reason
    assert "boot script; check DHCP" in reason


def test_hold_and_pause_outlast_the_time_out_and_need_no_thread(impatient):
    held, paused, other = (impatient.api.create_node().make_active() for _ in range(3))
    held.go("service", "service hold", service_steps=[step("hold")])
    paused.go("service", "service wait", service_steps=[step("pause", seconds=600)])
    other.go("service", "active", service_steps=[step("pause", seconds=2)])
    assert (held["provision_state"], paused["provision_state"]) == ("service hold", "service wait")
    paused.go("abort", "service failed")

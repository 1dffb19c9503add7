"""What a node refuses while a step must finish, while it is protected, and while it is being deployed."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from ironic_lite.simulator import Step
from ironic_lite.simulator.redfish.firmware import build_firmware
from tests.cluster import adopted, each
from tests.service import eventually
from tests.steps import agent_steps, hardware_events, step

FLASH = Step("flash", ["deploy", "service"], abortable=False)
ON_CHILDREN = {"execute_on_child_nodes": True}
POWER_CUTS = ("power off", "rebooting", "soft power off", "soft rebooting")


def refuses_power(node, target, status=409):
    return node.api.refused(status, "PUT", f"{node.path}/states/power", {"target": target})


def redfish(site, **fields):
    server = site.fleet.add(bmc="redfish")
    node = site.api.create_node("redfish", driver_info=server.driver_info, **fields)
    return server, node


def firmware_update(site):
    image = site.publish("guarded-bios.bin", build_firmware("bios", "2.0"))
    settings = [{"component": "bios", "url": image["image_source"], "checksum": image["image_checksum"]}]
    return step("update", "firmware", settings=settings)


def flashing_in_band(site):
    server, node = site.enrol(extra_steps=[FLASH])
    gate = server.gate("flash")
    adopted(node).send("service", service_steps=[step("flash")])
    eventually(lambda: "flash" in agent_steps(server))
    return server, node, gate, "deploy.flash"


def flashing_out_of_band(site):
    server, node = redfish(site)
    gate = server.gate("flash")
    adopted(node).send("service", service_steps=[firmware_update(site)])
    eventually(lambda: "flash bios" in server.events)
    return server, node, gate, "firmware.update"


@pytest.mark.parametrize("flashing", [flashing_in_band, flashing_out_of_band])
def test_nothing_cuts_a_flash_short(site, flashing):
    server, node, gate, title = flashing(site)
    mark = len(server.events)
    for target in POWER_CUTS:
        assert title in refuses_power(node, target)
    assert title in node.refuses(409, "deleted")
    assert title in site.api.refused(409, "PUT", f"{node.path}/management/inject_nmi", {})
    assert "undeploy" not in site.api.get(f"{node.path}/explanation")["verbs"]
    site.api.put(f"{node.path}/maintenance", {})
    assert title in refuses_power(node, "power off")
    assert title in site.api.refused(409, "DELETE", node.path)
    site.api.delete(f"{node.path}/maintenance")
    assert not hardware_events(server, mark)
    gate.set()
    node.reaches("active")
    assert node.power("power off")["last_error"] is None


def test_a_forced_abort_ends_a_step_that_hangs_and_leaves_the_server_alone(site):
    server, node, _, title = flashing_in_band(site)
    mark = len(server.events)
    eventually(lambda: site.api.request("PUT", f"{node.path}/states/provision", {"target": "abort"}).ok)
    assert "servic" in node["provision_state"] != "service failed"
    site.service.openstack("node", "force", "abort", node.uuid)
    assert title in node.reaches("service failed")["last_error"]
    run = site.api.get(f"{node.path}/runs", flow="service")["runs"][0]
    assert (run["result"], run["steps"][0]["status"]) == ("aborted", "aborted")
    assert not hardware_events(server, mark)
    site.api.refused(409, "POST", f"{node.path}/force_abort")
    assert node.power("power off")["power_state"] == "power off"


def test_a_flash_on_a_child_guards_the_child_and_the_parent(site):
    parent = site.api.create_node().make_active()
    server, child = redfish(site, parent_node=parent.uuid)
    _, spared = redfish(site, parent_node=parent.uuid)
    adopted(child)
    gate = server.gate("flash")
    only = {"limit_child_node_execution": [child.uuid]}
    parent.send("service", service_steps=[firmware_update(site) | ON_CHILDREN | only])
    eventually(lambda: "flash bios" in server.events)
    for node in (child, parent):
        for target in POWER_CUTS:
            assert "firmware.update" in refuses_power(node, target)
        assert "firmware.update" in node.refuses(409, "deleted")
    site.api.refused(409, "PATCH", child.path, [{"op": "remove", "path": "/parent_node"}])
    assert spared.power("power off")["last_error"] is None
    assert not hardware_events(server)
    gate.set()
    parent.reaches("active")
    assert server.bmc.firmware.versions["bios"] == "2.0"


def test_a_childs_own_flash_guards_its_parent(site):
    parent = site.api.create_node().make_active()
    server, child = redfish(site, parent_node=parent.uuid)
    gate = server.gate("flash")
    adopted(child).send("service", service_steps=[firmware_update(site)])
    assert "firmware.update" in refuses_power(parent, "power off")
    assert "firmware.update" in parent.refuses(409, "deleted")
    assert "firmware.update" in parent.refuses(409, "service", service_steps=[step("reboot", "power")])
    gate.set()
    child.reaches("active")
    parent.go("deleted", "available")


def test_a_deployment_that_fails_in_a_flash_leaves_the_power_on(site):
    server, node = site.enrol(extra_steps=[FLASH], failing_steps={"flash"}, fields={"automated_clean": False})
    node.make_available().go("active", "deploy failed", deploy_steps=[step("flash", priority=90)])
    assert server.power


def test_a_protected_node_refuses_steps_that_destroy_data(site):
    fake, (_, real) = site.api.create_node().make_active(), site.enrol()
    wipe = step("delete_configuration", "raid")
    child = site.api.create_node(parent_node=fake.uuid).make_active()
    child.patch(protected=True)
    assert wipe["step"] in fake.refuses(403, "service", service_steps=[wipe | ON_CHILDREN])
    for node in (fake, adopted(real)):
        node.patch(protected=True)
    assert wipe["step"] in fake.refuses(403, "service", service_steps=[step("hold"), wipe])
    assert "erase_devices" in real.refuses(403, "service", service_steps=[step("erase_devices")])
    fake.go("service", "service hold", service_steps=[step("hold")])
    fake.refuses(403, "service", service_steps=[wipe])
    fake.go("service", "active", service_steps=[step("log_passthrough", "vendor")])


def test_the_api_says_what_each_step_does(site):
    _, node = site.enrol()
    effects = ("destroys_data", "stops_instance", "must_finish")

    def declared(steps):
        return {each["step"]: {name for name in effects if each[name]} for each in steps}

    listed = site.api.get(f"{node.path}/steps", flow="deploy")["steps"]
    assert declared(listed)["write_image"] == {"destroys_data", "stops_instance"}
    assert declared(listed)["hold"] == set()
    assert [each["step"] for each in listed if each["effects_depend_on_args"]] == ["wait"]

    def preview(*steps):
        return site.api.post(f"{node.path}/steps/preview", {"flow": "service", "steps": steps})

    adopted(node).patch(protected=True)
    assert preview(step("wait", seconds=1)) == {
        "steps": [{"interface": "deploy", "step": "wait", **dict.fromkeys(effects, False)}],
        "refusal": None,
    }
    assert declared(preview(step("wait", file="/ready", timeout=1))["steps"]) == {"wait": {"stops_instance"}}
    assert "protected" in preview(step("erase_devices"))["refusal"]
    site.api.refused(400, "POST", f"{node.path}/steps/preview", {"flow": "service", "steps": [step("pause")]})
    assert [run["flow"] for run in site.api.get(f"{node.path}/runs")["runs"]] == ["verify", "adopt"]


def test_a_power_off_that_the_work_would_undo_is_refused(site):
    server, node = site.enrol(fields={"automated_clean": False})
    node.make_available()
    server.options.boot_delay = 600
    node.go("active", "wait call-back")
    for target in ("power off", "soft power off"):
        refuses_power(node, target)
    assert server.power
    node.go("abort", "deploy failed")
    assert node.power("power off")["last_error"] is None


def test_a_power_off_is_taken_in_a_hold_and_by_a_step_that_waits_for_it(api):
    node = api.create_node().make_active()
    steps = [step("hold"), step("wait", power_state="power off", timeout=120), step("power_on", "power")]
    node.go("service", "service hold", service_steps=steps)
    node.power("power off")
    node.power("power on")
    node.go("unhold", "service wait")
    api.put(f"{node.path}/states/power", {"target": "power off"})
    assert node.reaches("active")["power_state"] == "power on"


def both_at_once(*requests):
    """Whether each was acknowledged."""
    barrier = threading.Barrier(len(requests))

    def send(request):
        barrier.wait()
        return request().ok

    with ThreadPoolExecutor(len(requests)) as pool:
        return list(pool.map(send, requests))


def verb(node, target):
    return lambda: node.api.request("PUT", f"{node.path}/states/provision", {"target": target})


def flag(node, name):
    return lambda: node.api.request("PATCH", node.path, [{"op": "add", "path": f"/{name}", "value": True}])


def test_protection_and_an_undeploy_are_never_both_acknowledged(api):
    for node in each(lambda _: adopted(api.create_node()), range(40)):
        protected, undeployed = both_at_once(flag(node, "protected"), verb(node, "deleted"))
        assert protected != undeployed
        node.reaches("active" if protected else "available")


def test_a_node_that_is_retired_meanwhile_never_becomes_available(api):
    for node in each(lambda _: api.create_node(), range(20)):
        node.go("manage", "manageable")
        retired, provided = both_at_once(flag(node, "retired"), verb(node, "provide"))
        assert retired or provided
        node.reaches("manageable" if retired else "available")


def test_a_deletion_and_a_deployment_are_never_both_acknowledged(api):
    for node in each(lambda _: api.at("1.10").create_node(), range(20)):
        deleted, deployed = both_at_once(lambda node=node: api.request("DELETE", node.path), verb(node, "active"))
        assert deleted != deployed


class Watched:
    """A deployed server. Its events also show when a flag was known to be set: from the reply, until it is unset."""

    def __init__(self, site, **fields):
        self.server, self.node = site.enrol(
            extra_steps=[FLASH, Step("erase_secrets", ["service"])], step_delays={"flash": 0.3}, fields=fields
        )
        self.api, self.image = site.api, site.image
        self.changing = {"protected": threading.Lock(), "maintenance": threading.Lock()}
        # For each flag: an object that is new each time it is set, or None.
        self.periods = dict.fromkeys(self.changing)
        adopted(self.node)

    def toggle(self, name):
        with self.changing[name]:
            wanted = self.periods[name] is None
            if not wanted:
                self.periods[name] = None
                self.server.record(f"not {name}")
            reply = self.api.request("PATCH", self.node.path, [{"op": "add", "path": f"/{name}", "value": wanted}])
            assert reply.status_code in ((200, 409) if wanted else (200,)), reply.text
            if wanted and reply.ok:
                self.periods[name] = object()
                self.server.record(name)

    def send(self, route, target, barred_by=(), **body):
        before = dict(self.periods)
        reply = self.api.request("PUT", f"{self.node.path}/states/{route}", {"target": target, **body})
        assert reply.status_code in (202, 400, 403, 409), reply.text
        for name in barred_by:
            assert not (reply.ok and before[name] and before[name] is self.periods[name]), f"{target} while {name}"

    def do_anything(self, chance):
        def service(name, *barred_by):
            self.send("provision", "service", ("maintenance", *barred_by), service_steps=[step(name)])

        def towards_active():
            for target in ("unservice", "manage", "adopt"):
                self.send("provision", target)

        choices = {
            lambda: service("flash"): 8,
            lambda: service("erase_secrets", "protected"): 3,
            lambda: self.send("power", chance.choice(POWER_CUTS)): 6,
            lambda: self.send("provision", "deleted", ("protected",)): 1,
            lambda: self.send("provision", "abort"): 1,
            towards_active: 4,
            lambda: self.toggle("protected"): 3,
            lambda: self.toggle("maintenance"): 1,
        }
        chance.choices(list(choices), list(choices.values()))[0]()

    def flashes(self):
        return sum(event.startswith("finished") and event.endswith("flash") for event in self.server.events)

    def check(self):
        flashing = protected = False
        for event in self.server.events:
            if event.endswith(" flash"):
                flashing = event.startswith("step")
            if event.endswith("protected"):
                protected = event == "protected"
            assert not (flashing and event in ("power off", "reset", "soft off")), self.server.events
            assert not (protected and event.startswith("step") and " erase" in event), self.server.events


def test_random_concurrent_requests_break_no_promise(site):
    watched = each(lambda _: Watched(site), range(6))
    deadline = time.monotonic() + 120

    def operate(seed):
        chance, sent = random.Random(seed), 0
        # However slow the machine is, requests go on until they have met some flashes.
        while sent < 150 or (sum(one.flashes() for one in watched) < 10 and time.monotonic() < deadline):
            chance.choice(watched).do_anything(chance)
            time.sleep(chance.uniform(0, 0.05))
            sent += 1

    each(operate, range(4))
    for one in watched:
        one.node.until(lambda found: not (found["target_provision_state"] and "failed" not in found["provision_state"]))
        one.check()
    assert sum(one.flashes() for one in watched) >= 10

"""Nova's real driver, and the power changes that Nova is told of."""

import json
import uuid

import pytest

from tests import glance
from tests.namespace import run_isolated
from tests.programs import require
from tests.service import Service, eventually
from tests.site import Site
from tests.yardsticks.nova_cases import NOVA_PYTHON, run_in_nova

needs_nova = pytest.mark.skipif(not NOVA_PYTHON.exists(), reason="needs Nova in .venv-nova: make .venv-nova/ready")


@needs_nova
@pytest.mark.timeout(600)
def test_novas_driver_passes_its_checks_and_spawns_from_glance(tmp_path, capfd):
    require("xorrisofs")
    if not glance.VENV.exists():
        pytest.skip(f"needs Glance: {glance.INSTALL}")
    assert run_isolated("tests.yardsticks.nova_cases", f"--basetemp={tmp_path}/cases") == 0
    assert " 3 passed" in capfd.readouterr().out


def with_instance(node):
    return node.patch(instance_uuid=str(uuid.uuid4()))["instance_uuid"]


@needs_nova
def test_nova_hears_of_requested_and_observed_changes(tmp_path, nova):
    with Site(tmp_path, nova={"endpoint_override": nova.url}, conductor={"sync_power_state_interval": 1}) as site:
        site.api.create_node().power("power on")
        stranger = site.api.create_node()
        nova.unknown.add(allocation := with_instance(stranger))
        stranger.power("power on")
        nova.hears(allocation, "POWER_ON")

        server, node = site.enrol()
        instance = with_instance(node)
        node.power("power on")
        nova.hears(instance, "POWER_ON")
        node.go("manage", "manageable")
        server.power_off()
        nova.hears(instance, "POWER_ON", "POWER_OFF")
    assert sum(len(body["events"]) for body in nova.bodies) == 3
    assert set(nova.asked) == {("/v2.1/os-server-external-events", "compute 2.76")}
    wrong = {"events": [nova.bodies[0]["events"][0] | {"name": "power"}]}
    assert json.loads(run_in_nova("nova_events", stdin=json.dumps([*nova.bodies, wrong]))) == [True] * 3 + [False]


def test_no_change_is_lost_or_held_up_by_an_outage_or_a_crash(tmp_path, nova):
    with Service(tmp_path, nova={"endpoint_override": nova.url}) as service:
        settled, node = service.api.create_node(), service.api.create_node()
        reported, instance = with_instance(settled), with_instance(node)
        nova.failure = 503
        settled.power("power on")
        eventually(lambda: len(nova.asked) > 1)
        nova.failure = None
        nova.hears(reported, "POWER_ON")

        nova.answering.clear()
        asked = len(nova.asked)
        node.power("power on")
        eventually(lambda: len(nova.asked) > asked)
        assert node.power("power off")["power_state"] == "power off"
        service.kill()
        nova.answering.set()

        service.options["nova"]["send_power_notifications"] = False
        service.start()
        assert node.power("power on")["power_state"] == "power on"
        node.power("power off")
        service.stop()
        assert nova.heard(instance) == []

        del service.options["nova"]["send_power_notifications"]
        service.start()
        nova.hears(instance, "POWER_OFF")
        assert nova.heard(reported) == ["POWER_ON"]
    assert "Traceback" not in service.log

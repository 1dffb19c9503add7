"""Searchlight 9 accepts the service's own notifications, for every event type that it knows."""

import json
import socket
import subprocess
from pathlib import Path

import pytest

from tests.service import eventually, free_port
from tests.site import Site

PYTHON = Path(__file__).parents[2] / ".venv-searchlight/bin/python"

pytestmark = pytest.mark.skipif(not PYTHON.exists(), reason="needs Searchlight in .venv-searchlight: make peers")


def verdicts(events):
    command = [PYTHON, "-W", "ignore", Path(__file__).with_name("searchlight_check.py")]
    done = subprocess.run(command, input=json.dumps(events), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def cause_every_event(site):
    api = site.api

    def reported(event_type):
        eventually(
            lambda: api.get("/notifications", event_type=event_type)["notifications"], describe=lambda: event_type
        )

    chassis = f"/chassis/{api.post('/chassis', {})['uuid']}"
    fake = api.create_node().make_available()
    fake.go("manage", "manageable")
    port = f"/ports/{api.post('/ports', {'node_uuid': fake.uuid, 'address': '02:00:00:00:00:01'})['uuid']}"
    api.put(f"{fake.path}/maintenance", {"reason": "a fan"})
    for path in (port, fake.path, chassis):
        api.patch(path, extra={"rack": 7})
        api.delete(path)

    server, node = site.enrol()
    node.go("manage", "manageable")
    node.power("power on")
    server.power_off()
    reported("*.power_state_corrected.success")

    console_port, console = free_port(), f"{node.path}/states/console"
    node.patch(**{"driver_info/ipmi_terminal_port": console_port})
    api.put(console, {"enabled": True})
    reported("*.console_set.end")
    site.service.kill()
    with socket.create_server(("127.0.0.1", console_port)):
        site.service.start()
        reported("*.console_restore.error")
        api.put(console, {"enabled": True})
        reported("*.console_set.error")

    _, locked_out = site.enrol()
    locked_out.patch(**{"driver_info/ipmi_password": "wrong"})
    locked_out.go("manage", "enroll")
    locked_out.power("power on")


def test_searchlight_accepts_all_twenty_event_types(tmp_path):
    with Site(tmp_path, conductor={"sync_power_state_interval": 1}) as site:
        cause_every_event(site)
        events = site.api.get("/notifications")["notifications"]
    found = verdicts(events)
    assert len(found) == 20
    assert [event_type for event_type, each in found.items() if not each] == []
    assert {event_type: each for event_type, each in found.items() if any(each)} == {}

    # The check can fail.
    broken = next(event for event in events if event["event_type"] == "baremetal.node.update.end")
    del broken["payload"]["ironic_object.data"]["updated_at"]
    assert any(verdicts([broken])["baremetal.node.update.end"])

"""Each flow is interrupted at each of its commits. The work must finish, and the server must see nothing twice.

The interruption comes just before the commit, when the server has been acted on and nothing of that is stored.
TEST_INTERRUPT=after puts it just after each commit instead.
"""

import itertools
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from ironic_lite.simulator import Step
from tests.service import eventually
from tests.site import Site, holds_image
from tests.steps import step

FLASH = Step("flash", ["service"], abortable=False)
RESCUE = {"target": "rescue", "rescue_password": "let-me-in"}
MANAGED, ADOPTED = (
    [({"target": "manage"}, "manageable")],
    [({"target": "manage"}, "manageable"), ({"target": "adopt"}, "active")],
)
# flow: the requests that lead to it, its own request, and the state that must follow
FLOWS = {
    "verify": ([], {"target": "manage"}, "manageable"),
    "adopt": (MANAGED, {"target": "adopt"}, "active"),
    "inspect": (MANAGED, {"target": "inspect"}, "manageable"),
    "clean": (MANAGED, {"target": "clean", "clean_steps": [step("erase_devices_metadata")]}, "manageable"),
    "deploy": ([*MANAGED, ({"target": "provide"}, "available")], {"target": "active"}, "active"),
    "service": (ADOPTED, {"target": "service", "service_steps": [step("flash")]}, "active"),
    "rescue": (ADOPTED, RESCUE, "rescue"),
    "unrescue": ([*ADOPTED, (RESCUE, "rescue")], {"target": "unrescue"}, "active"),
    "undeploy": (ADOPTED, {"target": "deleted"}, "available"),
    "reboot": (ADOPTED, {"target": "rebooting"}, "active"),
    "soft reboot": (ADOPTED, {"target": "soft rebooting"}, "active"),
}
# Setting the boot device, and asking the agent for its steps, may be repeated. These may not.
ACTIONS = ("power", "reset", "soft off", "boot agent", "step ", "command finalize_rescue", "command install_bootloader")
WHEN = os.environ.get("TEST_INTERRUPT", "before")
AT_ONCE = 6


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    command = ("python", "-m", "tests.interrupting", "serve")
    options = {
        "DEFAULT": {"debug": False},
        "conductor": {"automated_clean": False, "sync_power_state_interval": 0},
        "facts": {"refresh_interval": 0},
        "image_cache": {"recheck_interval": None},
    }
    with Site(tmp_path_factory.mktemp("interrupting"), command=command, **options) as site:
        yield site
    assert "Traceback" not in site.service.log


def run(site, flow, interrupt=None):
    """What the server saw and how it was left, and whether the flow was interrupted."""
    before, body, state = FLOWS[flow]
    server, node = site.enrol(extra_steps=[FLASH])
    server.power_on()
    for request, reached in before:
        node.go(state=reached, **request)
    node.patch(extra={"interrupt": interrupt})
    mark = len(server.events)
    reply = site.api.request("PUT", f"{node.path}/states/{'power' if 'reboot' in flow else 'provision'}", body)
    assert reply.status_code == 202, reply.text
    eventually(lambda: all(run["result"] for run in site.api.get(f"{node.path}/runs")["runs"]), 120, node.history)
    assert node.reaches(state)["last_error"] is None, interrupt
    actions = [event for event in server.events[mark:] if event.startswith(ACTIONS)]
    outcome = actions, server.power, server.boot_device, holds_image(server.disk)
    return outcome, f"Interrupted {reply.headers['X-OpenStack-Request-Id']}" in site.service.log


@pytest.mark.parametrize("flow", FLOWS)
def test_a_flow_survives_an_interruption_at_each_commit(site, flow):
    undisturbed, _ = run(site, flow)
    for first in itertools.count(1, AT_ONCE):
        choices = [{"commit": first + n, "when": WHEN} for n in range(AT_ONCE)]
        with ThreadPoolExecutor(len(choices)) as pool:
            outcomes, interrupted = zip(*pool.map(lambda choice: run(site, flow, choice), choices), strict=True)
        for choice, outcome in zip(choices, outcomes, strict=True):
            assert outcome == undisturbed, choice
        assert first > 1 or interrupted[0]
        if not interrupted[-1]:
            # The flow has fewer commits than the last one tried.
            break

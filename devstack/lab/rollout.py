"""One command that runs a step in the agent of several deployed guests, one after the other."""

import json
import subprocess
from collections.abc import Sequence

from scenario import TIMEOUT, Scenario
from testbed import API_URL, PROGRAMS, LabError, Testbed

STEP = "burnin_cpu"


def roll_out(testbed: Testbed, scenarios: Sequence[Scenario]) -> None:
    """It is judged by the guests' consoles and BMCs, and not by what the service says of itself."""
    for scenario in scenarios:
        scenario.forget_console()
    marks = [len(scenario.guest.power_changes()) for scenario in scenarios]
    request = {
        "name": "lab",
        "where": f"name in ({','.join(scenario.name for scenario in scenarios)})",
        "steps": [{"interface": "deploy", "step": STEP}],
        "max_parallel": 1,
    }
    file = testbed.directory / "rollout.json"
    file.write_text(json.dumps(request))
    command = [PROGRAMS / "ironic-lite", "rollout", "create", "--endpoint", API_URL, "--file", file, "--yes"]
    with (testbed.directory / "rollout.log").open("w") as log:
        done = subprocess.run(command, stdout=log, stderr=log, timeout=TIMEOUT * len(scenarios))
    if done.returncode:
        raise LabError(f"ironic-lite rollout create exited with {done.returncode}")
    for scenario in scenarios:
        scenario.see_agent_complete("Service", STEP)
    changes = sorted(scenario.guest.power_changes()[mark:] for scenario, mark in zip(scenarios, marks, strict=True))
    if [moment for moments in changes for moment in moments] != sorted(moment for each in changes for moment in each):
        raise LabError("two guests were serviced at the same time, although max_parallel is 1")

"""How long a server sits idle during an operation, seen from outside the control plane. See doc/lab.md."""

import math
import re
import threading
import time
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from guests import Guest
from scenario import AGENT_STEPS, Scenario
from testbed import LabError, Testbed

Event = tuple[float, str]
Span = tuple[float, float]

PHASES = ["enroll", "manage", "provide", "deploy", "boot", "service", "undeploy"]
CONSOLE_POLL = 0.01
STATE_POLL = 0.1
TARGET_SHARE = 0.03
HEARTBEAT = re.compile(r"sleeping before next heartbeat")
COMMAND_STARTED = re.compile(r"Asynchronous command (?!power_off)\w+ started")
COMMAND_COMPLETED = re.compile(r"Asynchronous command (?!power_off)\w+ completed")
COMMAND_REQUEST = re.compile(r"POST /v1/commands/\S* - 200 \(([\d.]+)ms\)")
SHUTDOWN_STARTED = re.compile(r"Asynchronous command power_off started")
POWERED_DOWN = re.compile(r"reboot: Power down|^set power 0")


@dataclass(frozen=True)
class Measurement:
    total: float
    dead: float
    longest_delay: float
    bmc_commands: list[str]


def measure(events: list[Event], start: float, end: float) -> Measurement:
    """`events` are the lines of the console and of the BMC's log, in order of time."""
    events = [(at, line) for at, line in events if start <= at <= end]

    def times(pattern: re.Pattern[str]) -> list[float]:
        return [at for at, line in events if pattern.search(line)]

    # The last power-on may be that of the user's image, which is not waited for.
    power_ons = [at for at, line in events if line == "set power 1"]
    heartbeats = [_next(times(HEARTBEAT), at) for at in power_ons]
    boots = [(at, beat) for at, beat in zip(power_ons, heartbeats, strict=True) if beat < _next(power_ons, at)]
    started, completed = times(COMMAND_STARTED), times(COMMAND_COMPLETED)
    if not boots or not started or len(started) != len(completed):
        raise LabError(f"the console shows {len(boots)} boots, and {len(completed)} ends of {len(started)} commands")

    # The agent logs a request when it has answered it, with its duration.
    requests = [(at - float(found[1]) / 1000, at) for at, line in events if (found := COMMAND_REQUEST.search(line))]
    # A soft power-off through the emulated BMC is instant, so only the agent's takes time.
    shutdowns = [(at, _next(times(POWERED_DOWN), at)) for at in times(SHUTDOWN_STARTED)]
    commands = _merged([*requests, *zip(started, completed, strict=True), *shutdowns])
    bmc = [(at, line.removeprefix("set ")) for at, line in events if line.startswith("set ")]
    actions = [*(at for at, _ in commands), *(at for at, _ in bmc), end]
    return Measurement(
        total=end - start,
        dead=end - start - sum(until - since for since, until in _merged(boots + commands)),
        longest_delay=max(_next(actions, until) - until for _, until in commands),
        bmc_commands=[command for _, command in bmc],
    )


def _next(times: list[float], after: float) -> float:
    return min((at for at in times if at > after), default=math.inf)


def _merged(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for since, until in sorted(map(sorted, spans)):
        if merged and since <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(until, merged[-1][1]))
        else:
            merged.append((since, until))
    return merged


class TimedScenario(Scenario):
    """Only what both products can do."""

    def __init__(self, testbed: Testbed, guest: Guest) -> None:
        super().__init__(testbed, guest)
        self.measurements: dict[str, Measurement] = {}
        self._lines: list[Event] = []
        threading.Thread(target=self._follow_console, daemon=True).start()

    def provide(self) -> None:
        self._cli("node", "set", self.name, "--no-automated-clean")
        self._cli("node", "provide", self.name)
        self._reach("available")
        self._cli("node", "set", self.name, "--automated-clean")

    def deploy(self) -> None:
        self._set_image()
        self._time("deploy", "active", target="active", configdrive={"meta_data": {"lab_run": self._secret}})

    def service(self) -> None:
        steps = [{"interface": "deploy", "step": name} for name in AGENT_STEPS]
        self._time("service", "active", target="service", service_steps=steps)
        for step in AGENT_STEPS:
            self.see_agent_complete("Service", step)
        self._see_image_boot()

    def undeploy(self) -> None:
        self._time("undeploy", "available", target="deleted")
        self.see_agent_complete("Clean", "erase_devices_metadata")

    def meets_target(self) -> bool:
        return all(found.dead / found.total < TARGET_SHARE for found in self.measurements.values())

    def print_measurements(self) -> None:
        print(f"\n{'':<10}{'total s':>9}{'dead s':>9}{'share':>9}{'delay s':>9}  BMC changes")
        for name, found in self.measurements.items():
            figures = f"{found.total:9.1f}{found.dead:9.1f}{found.dead / found.total:9.1%}{found.longest_delay:9.2f}"
            print(f"{name:<10}{figures}  {len(found.bmc_commands)}: {', '.join(found.bmc_commands)}")

    def _time(self, operation: str, goal: str, **body: Any) -> None:
        self.forget_console()
        start = time.time()
        self._request_state(**body)
        self._reach(goal, STATE_POLL)
        end = time.time()

        log = (self.guest.directory / "machine.log").read_text()
        bmc = [(datetime.fromisoformat(at).timestamp(), line) for at, line in re.findall(r"(?m)^(\S+) (set .*)", log)]
        events = sorted(self._lines + bmc)
        with (self.guest.directory / f"{operation}.timeline").open("w") as timeline:
            for at, line in [*events, (end, goal)]:
                if at >= start:
                    print(f"{at - start:8.3f} {line!a}", file=timeline)
        self.measurements[operation] = measure(events, start, end)

    def _follow_console(self) -> None:
        """Note when each line begins by this machine's clock: the guest's is off by a second or two."""
        began, line = 0.0, b""
        with (self.guest.directory / "console.log").open("rb") as console:
            while not self.testbed.stopping.wait(CONSOLE_POLL):
                for piece in console.readlines():
                    began, line = began if line.strip(b"# ") else time.time(), line + piece
                    if line.endswith(b"\n"):
                        self._lines.append((began, line.decode("latin-1").strip()))
                        line = b""

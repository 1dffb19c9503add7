"""What an operator does to one server, with the stock CLI, and what must come of it."""

import json
import re
import secrets
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.request import Request, urlopen

from guests import DISK_GB, MEMORY_MB, Guest
from testbed import API_URL, IMAGE_URL, PROGRAMS, LabError, Testbed

Node = dict[str, Any]

# Each is a method of Scenario. "boot" is the deployed image starting.
PHASES = ("enroll", "manage", "inspect", "provide", "deploy", "boot", "service", "undeploy")
RESTING_STATES = ("enroll", "manageable", "available", "active", "error")
API_HEADERS = {"X-OpenStack-Ironic-API-Version": "1.87", "Content-Type": "application/json"}
TIMEOUT = 900
PAUSE_SECONDS = 3
WATCH_SECONDS = 10
READY_FILE = "/run/lab-ready"
AGENT_STEPS = ("burnin_cpu", "renew_dhcp")
SERVICE_STEPS = [
    *({"interface": "deploy", "step": name} for name in AGENT_STEPS),
    {"interface": "deploy", "step": "hold"},
    {"interface": "deploy", "step": "pause", "args": {"seconds": PAUSE_SECONDS}},
    {"interface": "deploy", "step": "wait", "args": {"file": READY_FILE, "timeout": 300}},
]


def phases_for(guest: Guest, until: str, servicing: bool) -> list[str]:
    left_out = set() if servicing else {"service"}
    if not guest.model.full_life_cycle:
        left_out = {"service", "undeploy"}
    return [phase for phase in PHASES[: PHASES.index(until) + 1] if phase not in left_out]


def _expect(what: str, found: Any, *allowed: Any) -> None:
    if found not in allowed:
        raise LabError(f"{what} is {found!r}, not {' or '.join(map(repr, allowed))}")


def _options(option: str, values: dict[str, Any]) -> list[str]:
    return [f"{option}={key}={value}" for key, value in values.items()]


def _service_step(node: Node) -> str | None:
    return (node["service_step"] or {}).get("step")


class Scenario:
    def __init__(self, testbed: Testbed, guest: Guest) -> None:
        self.testbed = testbed
        self.guest = guest
        self.name = guest.name
        self.seconds: dict[str, float] = {}
        self.failed_phase: str | None = None
        self._secret = secrets.token_hex(16)
        self._console_start = 0
        self._config_drive = ""
        self.headers = dict(API_HEADERS)
        self._has_config_drive = guest.model.image != "live-iso"

    def run(self, phases: list[str]) -> None:
        for phase in phases:
            started = time.monotonic()
            try:
                getattr(self, phase)()
            except Exception:
                self.failed_phase = phase
                raise
            self.seconds[phase] = time.monotonic() - started
            print(f"{self.name}: {phase} took {self.seconds[phase]:.0f} s", flush=True)

    def enroll(self) -> None:
        model = self.guest.model
        options = ["--name", self.name, "--driver", model.driver, "--inspect-interface", "agent"]
        options += _options("--driver-info", {**self.guest.driver_info(), "agent_burnin_cpu_timeout": 1})
        if model.firmware == "bios":
            options += ["--property", "capabilities=boot_mode:bios"]
        if model.driver == "redfish":
            options += ["--boot-interface", "redfish-virtual-media"]
        if model.http_boot:
            options += ["--boot-interface", "http-ipxe"]
        if model.image == "live-iso":
            options += ["--deploy-interface", "ramdisk"]
        if model.secure_boot:
            options += ["--driver-info", f"bootloader={IMAGE_URL}/signed-esp.img"]
        self._cli("node", "create", *options)
        self._cli("port", "create", self.guest.mac, "--node", self.node()["uuid"])

    def manage(self) -> None:
        self._cli("node", "manage", self.name)
        self._reach("manageable")

    def inspect(self) -> None:
        self._cli("node", "inspect", self.name)
        properties = self._reach("manageable")["properties"]
        _expect("cpus", str(properties.get("cpus")), "1")
        _expect("memory_mb", str(properties.get("memory_mb")), str(MEMORY_MB))
        # By convention, local_gb may leave 1 GiB for partitioning.
        _expect("local_gb", str(properties.get("local_gb")), str(DISK_GB), str(DISK_GB - 1))

    def provide(self) -> None:
        self._clean_by("provide")

    def deploy(self) -> None:
        self._set_image()
        self.forget_console()
        config_drive = json.dumps({"meta_data": {"lab_run": self._secret}})
        self._cli("node", "deploy", self.name, *(["--config-drive", config_drive] if self._has_config_drive else []))
        self._reach("active")
        if self.testbed.fast_track:
            _expect("the number of ramdisk boots", self.guest.console().count("ramdisk: root mounted"), 1)

    def boot(self) -> None:
        self._config_drive = self._see_image_boot()
        if self._has_config_drive and self._secret not in self._config_drive:
            raise LabError(f"the config drive lacks this run's {self._secret}: {self._config_drive}")

    def service(self) -> None:
        self.forget_console()
        self._cli("node", "service", self.name, "--service-steps", json.dumps(SERVICE_STEPS))
        _expect("the step on hold", _service_step(self._reach("service hold")), "hold")
        for step in AGENT_STEPS:
            self.see_agent_complete("Service", step)
        _expect("secure boot while servicing", self.guest.has_secure_boot_on(), self.guest.model.secure_boot)
        self._unhold_through_pause()
        self._see_waiting()
        self.forget_console()
        self.guest.type(f"touch {READY_FILE}")
        self._reach("active")
        _expect("the config drive after servicing", self._see_image_boot(), self._config_drive)

    def undeploy(self) -> None:
        self._clean_by("undeploy")
        _expect("secure boot after undeploying", self.guest.has_secure_boot_on(), False)

    def node(self) -> Node:
        with urlopen(Request(f"{API_URL}/v1/nodes/{self.name}", headers=self.headers), timeout=60) as reply:
            return json.load(reply)

    def _cli(self, *arguments: str) -> None:
        command = [str(PROGRAMS / "openstack"), "baremetal", *arguments]
        done = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT)
        with (self.guest.directory / "cli.log").open("a") as log:
            print("$ openstack baremetal", *arguments, f"\n{done.stdout}{done.stderr}", file=log)
        if done.returncode:
            raise LabError(f"openstack baremetal {' '.join(arguments[:2])}: {done.stderr.strip()}")

    def _request_state(self, **body: Any) -> None:
        """Without the seconds that the CLI takes to start."""
        url = f"{API_URL}/v1/nodes/{self.name}/states/provision"
        urlopen(Request(url, json.dumps(body).encode(), API_HEADERS, method="PUT"), timeout=60).close()

    def _set_image(self) -> None:
        image = {"image_source": f"{IMAGE_URL}/user.qcow2", "image_checksum": f"{IMAGE_URL}/SHA256SUMS"}
        if self.guest.model.secure_boot:
            image |= {"image_source": f"{IMAGE_URL}/signed.qcow2", "capabilities": '{"secure_boot": "true"}'}
        if self.guest.model.image == "oci":
            image = {"image_source": self.testbed.oci_image}
        elif self.guest.model.image == "live-iso":
            image = {"boot_iso": f"{IMAGE_URL}/live.iso"}
        self._cli("node", "set", self.name, *_options("--instance-info", image))

    def _clean_by(self, verb: str) -> None:
        self.forget_console()
        if verb == "provide" and self.testbed.fast_track:
            # The hard case: the agent has reported its inventory, but has yet to send a heartbeat.
            self._request_state(target=verb)
        else:
            self._cli("node", verb, self.name)
        self._reach("available")
        self.see_agent_complete("Clean", "erase_devices_metadata")

    def _reach(self, goal: str, poll: float = 0.5) -> Node:
        def look() -> Node | None:
            node = self.node()
            state = node["provision_state"]
            if state in RESTING_STATES or state.endswith("failed"):
                _expect("the provision state", state, goal)
            return node if state == goal and not node["reservation"] else None

        return self.testbed.wait_for(f"state {goal!r}", look, TIMEOUT, poll)

    def _unhold_through_pause(self) -> None:
        """The pause lies between the last sight of the hold and the first of the wait."""
        last_held = time.monotonic()

        def is_waiting() -> bool:
            nonlocal last_held
            if unhold.done():
                unhold.result()
            asked = time.monotonic()
            node = self.node()
            _expect("the state", node["provision_state"], "service hold", "servicing", "service wait")
            if node["provision_state"] == "service hold":
                last_held = asked
            return _service_step(node) == "wait"

        with ThreadPoolExecutor() as pool:
            unhold = pool.submit(self._cli, "node", "unhold", self.name)
            self.testbed.wait_for("the wait step", is_waiting, TIMEOUT)
            paused = time.monotonic() - last_held
        if paused < PAUSE_SECONDS:
            raise LabError(f"a pause of {PAUSE_SECONDS} s was over in {paused:.1f} s")

    def _see_waiting(self) -> None:
        until = time.monotonic() + WATCH_SECONDS

        def has_waited() -> bool:
            node = self.node()
            _expect(f"without {READY_FILE}, the state", node["provision_state"], "servicing", "service wait")
            _expect(f"without {READY_FILE}, the step", _service_step(node), "wait")
            return time.monotonic() > until

        self.testbed.wait_for("the node to keep waiting", has_waited, TIMEOUT)

    def forget_console(self) -> None:
        self._console_start = len(self.guest.console())

    def _see(self, what: str, pattern: str, timeout: float) -> re.Match[str]:
        expression = re.compile(pattern)
        return self.testbed.wait_for(
            f"{what} on the console",
            lambda: expression.search(self.guest.console(), self._console_start),
            timeout,
        )

    def see_agent_complete(self, flow: str, step: str) -> None:
        self._see(f"the agent's report of {step}", rf"{flow} step completed: .*'{step}'", 30)

    def _see_image_boot(self) -> str:
        """Return the config drive's metadata, as the deployed image printed it."""
        seen = self._see("the image's marker", r"LAB-IMAGE-BOOTED (\w+)\n[\s\S]*?LAB-CONFIG-DRIVE (.*)\n", 300)
        model = self.guest.model
        _expect("the firmware that booted the image", seen[1], "uefi_secure" if model.secure_boot else model.firmware)
        return seen[2]

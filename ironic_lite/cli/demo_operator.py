"""The demo's operator: takes simulated servers from enrolment to a serviced instance, over the public API."""

import hashlib
import random
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import requests
from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from ironic_lite import errors, states
from ironic_lite.cli.demo_recording import RecordedBMC
from ironic_lite.simulator import Fleet, Server
from ironic_lite.simulator.disk import build_qcow2

_IMAGE = b"The operating system of a simulated server.\n" * 25_000
_BURN_IN = [
    {"interface": "deploy", "step": "burnin_cpu"},
    {"interface": "deploy", "step": "pause", "args": {"seconds": 1}},
]
# what to show, the request, and the state that it ends in
_STAGES: list[tuple[str, dict[str, Any], str]] = [
    ("verify", {"target": "manage"}, states.MANAGEABLE),
    ("inspect", {"target": "inspect"}, states.MANAGEABLE),
    ("clean", {"target": "provide"}, states.AVAILABLE),
    ("deploy", {"target": "active", "configdrive": {"user_data": "#cloud-config\n"}}, states.ACTIVE),
    ("service", {"target": "service", "service_steps": _BURN_IN}, states.ACTIVE),
]
_STEP_FIELDS = ("clean_step", "deploy_step", "service_step")
_FIELDS = ",".join(("name", "provision_state", "power_state", "last_error", *_STEP_FIELDS))
_SERVERS_IN_RACK = 3
_MAX_ROWS = 20
_TIMEOUT = 900


@dataclass
class _Progress:
    server: Server
    requested: int = 0
    done: int = 0
    failure: str | None = None
    node: dict[str, Any] = field(default_factory=dict)

    @property
    def finished(self) -> bool:
        return self.failure is not None or self.done == len(_STAGES)


class DemoOperator:
    def __init__(
        self, url: str, fleet: Fleet, images: Path, size: int, recording: dict[str, Any] | None = None
    ) -> None:
        self._url = url
        self._recording = recording
        self._session = requests.Session()
        self._session.trust_env = False
        self._session.headers["X-OpenStack-Ironic-API-Version"] = "latest"
        image = _build_images(images)
        self._servers = [_Progress(self._enrol(fleet, number, image)) for number in range(size)]

    def _call(self, method: str, path: str, body: Any = None) -> Any:
        response = self._session.request(method, f"{self._url}/v1{path}", json=body, timeout=120)
        if not response.ok:
            raise errors.Error(f"{method} {path} was answered with {response.status_code}: {response.text}")
        return response.json() if response.content else None

    def _enrol(self, fleet: Fleet, number: int, image: dict[str, str]) -> Server:
        # Slow enough to watch, and no two alike. A recording is run to find a fault, so it gets no delays.
        pace = 0 if self._recording else random.Random(number).uniform(0.5, 1.5)
        delays = dict.fromkeys(("erase_devices", "write_image", "burnin_cpu"), pace)
        is_redfish = self._recording or number % 3 != 2
        server = fleet.add(bmc="redfish" if is_redfish else "ipmi", boot_delay=pace, step_delays=delays)
        bmc = RecordedBMC(self._recording, server, number) if self._recording else server.bmc
        node = {"name": server.name, "driver": server.driver, "driver_info": bmc.driver_info, "instance_info": image}
        labels = {"resource_class": "simulated", "extra": {"rack": f"r{number // _SERVERS_IN_RACK + 1}"}}
        uuid = self._call("POST", "/nodes", node | labels)["uuid"]
        self._call("POST", "/ports", {"node_uuid": uuid, "address": server.mac})
        return server

    def run(self, console: Console, stop: threading.Event) -> list[str]:
        """Show the fleet until it is done; return what went wrong."""
        deadline = time.monotonic() + _TIMEOUT
        with Live(console=console, auto_refresh=False) as live:
            while not all(progress.finished for progress in self._servers):
                if stop.wait(0.1 + len(self._servers) / 1000):
                    return []
                if time.monotonic() > deadline:
                    return [f"The fleet was not done after {_TIMEOUT} s."]
                nodes = {node["name"]: node for node in self._call("GET", f"/nodes?fields={_FIELDS}")["nodes"]}
                for progress in self._servers:
                    if not progress.finished:
                        self._advance(progress, nodes[progress.server.name])
                live.update(self._table(), refresh=True)
        return [f"{progress.server.name}: {progress.failure}" for progress in self._servers if progress.failure]

    def _advance(self, progress: _Progress, node: dict[str, Any]) -> None:
        progress.node = node
        if node["provision_state"] in states.BUSY:
            return
        if progress.requested and (node["last_error"] or node["provision_state"] != _STAGES[progress.done][2]):
            progress.failure = node["last_error"] or f"It is {node['provision_state']}."
            return
        progress.done = progress.requested
        if progress.done < len(_STAGES):
            self._call("PUT", f"/nodes/{node['name']}/states/provision", _STAGES[progress.done][1])
            progress.requested += 1
            return
        with progress.server.disk.open("rb") as disk:
            if disk.read(len(_IMAGE)) != _IMAGE:
                progress.failure = "Its disk does not hold the image."

    def _table(self) -> Table:
        finished = sum(progress.finished for progress in self._servers)
        table = Table(box=None, caption=f"{finished} of {len(self._servers)} done", caption_justify="left")
        for heading, width in (
            ("Node", 8),
            ("BMC", 7),
            ("Power", 5),
            ("Stage", 7),
            ("", 10),
            ("State", 14),
            ("Step", 14),
        ):
            table.add_column(heading, min_width=width, no_wrap=True)
        # A large fleet shows those that are still on their way.
        shown = self._servers if len(self._servers) <= _MAX_ROWS else sorted(self._servers, key=lambda p: p.finished)
        for progress in shown[:_MAX_ROWS]:
            node = progress.node
            step = next((node[name]["step"] for name in _STEP_FIELDS if node[name]), "")
            table.add_row(
                node["name"],
                progress.server.driver,
                (node["power_state"] or "").removeprefix("power "),
                "done" if progress.done == len(_STAGES) else _STAGES[progress.done][0],
                ProgressBar(total=len(_STAGES), completed=progress.done, width=10),
                Text(
                    node["provision_state"], "red" if progress.failure else "green" if progress.finished else "yellow"
                ),
                step,
            )
        return table


def _build_images(directory: Path) -> dict[str, str]:
    """The simulated ramdisk's files, and instance_info for an image."""
    directory.mkdir(exist_ok=True)
    for name in ("kernel", "ramdisk"):
        (directory / name).write_text(f"The {name} of a simulated agent.\n")
    image = directory / "os.qcow2"
    build_qcow2(image, _IMAGE)
    return {"image_source": image.as_uri(), "image_checksum": hashlib.sha256(image.read_bytes()).hexdigest()}

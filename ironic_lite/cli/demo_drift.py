"""The demo's last part: it shows where servers differ from a baseline, and mends that, with the real commands."""

import hashlib
import os
import shlex
import subprocess
import sys
import threading
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console

from ironic_lite import errors
from ironic_lite.simulator import Server
from ironic_lite.simulator.redfish.bmc import RedfishBMC
from ironic_lite.simulator.redfish.firmware import build_firmware

BASELINE = "standard"
_BIOS_VERSION, _OLD_BIOS_VERSION = "2.10", "2.9"
_SETTING, _WANTED, _UNWANTED = "Hyperthreading", "Enabled", "Disabled"
# The BIOS version and the setting with which the servers arrive, in turn.
_ARRIVALS = (
    (_OLD_BIOS_VERSION, _WANTED),
    (_BIOS_VERSION, _UNWANTED),
    (_OLD_BIOS_VERSION, _UNWANTED),
    (_BIOS_VERSION, _WANTED),
)


def _bmcs(servers: Sequence[Server]) -> list[RedfishBMC]:
    return [server.bmc for server in servers if isinstance(server.bmc, RedfishBMC)]


def let_drift(servers: Sequence[Server]) -> None:
    for number, bmc in enumerate(_bmcs(servers)):
        bmc.firmware.versions["bios"], bmc.firmware.settings[_SETTING] = _ARRIVALS[number % len(_ARRIVALS)]


def show_and_mend(url: str, servers: Sequence[Server], images: Path, console: Console, stop: threading.Event) -> None:
    image = images / f"bios-{_BIOS_VERSION}.bin"
    image.write_bytes(build_firmware("bios", _BIOS_VERSION))
    firmware = ["bios", _BIOS_VERSION, image.as_uri(), hashlib.sha256(image.read_bytes()).hexdigest()]
    content = ["--where", "driver=redfish", "--firmware", *firmware, "--bios", f"{_SETTING}={_WANTED}"]
    _run(["baseline", "create", BASELINE, *content], url, stop, subprocess.DEVNULL)
    console.print(f"\nThe baseline {BASELINE} says: BIOS {_BIOS_VERSION} and {_SETTING}={_WANTED} on Redfish servers.")
    for words in (
        ["baseline", "drift", BASELINE, "--refresh"],
        ["baseline", "apply", BASELINE, "--spread-by", "extra.rack", "--max-parallel", "50", "--yes"],
        ["baseline", "drift", BASELINE, "--check"],
    ):
        if stop.is_set():
            return
        console.print(f"\n$ ironic-lite {shlex.join(words)}", style="bold", highlight=False, soft_wrap=True)
        _run(words, url, stop)
    found = {(bmc.firmware.versions["bios"], bmc.firmware.settings[_SETTING]) for bmc in _bmcs(servers)}
    if not stop.is_set() and found != {(_BIOS_VERSION, _WANTED)}:
        raise errors.Error("A simulated server still differs from the baseline.")


def _run(words: list[str], url: str, stop: threading.Event, stdout: int | None = None) -> None:
    """In a process of its own, so that the demo can end while the command waits."""
    arguments = [sys.executable, sys.argv[0], *words, "--endpoint", url]
    with subprocess.Popen(arguments, stdout=stdout, env=os.environ | {"no_proxy": "127.0.0.1"}) as command:
        while command.poll() is None:
            if stop.wait(0.05):
                command.kill()
                command.wait()
    if command.returncode and not stop.is_set():
        raise errors.Error(f"`ironic-lite {shlex.join(words[:3])}` ended with the status {command.returncode}.")

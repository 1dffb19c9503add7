"""ironic-lite demo: the real service, with simulated servers to deploy."""

import argparse
import shlex
import shutil
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from rich.console import Console

from ironic_lite import errors
from ironic_lite.cli import demo_drift, demo_recording
from ironic_lite.cli.demo_operator import DemoOperator
from ironic_lite.cli.terminal import printable
from ironic_lite.cmd import services
from ironic_lite.conf import CONF, provisioning_url
from ironic_lite.runtime import http, process
from ironic_lite.simulator import Fleet

_MAX_NODES = 1000
# Each server holds its own copy of the recording.
_MAX_RECORDED_NODES = 50


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="ironic-lite demo", description=__doc__)
    parser.add_argument("--nodes", type=int, default=6, metavar="N", help="servers in the fleet (%(default)s)")
    parser.add_argument(
        "--port", type=int, help="of the API and the dashboard; default: 6385, or a free one if that is taken"
    )
    parser.add_argument("--exit", action="store_true", help="end when the work is done, instead of staying up")
    parser.add_argument(
        "--recording", type=Path, metavar="FILE", help="give each server a BMC that replays a file of `bmc record`"
    )
    options = parser.parse_args(arguments)
    most = _MAX_RECORDED_NODES if options.recording else _MAX_NODES
    if not 1 <= options.nodes <= most:
        parser.error(f"--nodes must be from 1 to {most}")
    if options.port is not None and not 1 <= options.port <= 65535:
        parser.error("--port must be from 1 to 65535")
    try:
        options.recording = options.recording and demo_recording.load(options.recording)
    except errors.Invalid as error:
        parser.error(str(error))
    return options


def _api_port(chosen: int | None, console: Console) -> int:
    """The usual port gives way to a free one if another program has it. A port that the user chose does not."""
    try:
        probe = http.bind("127.0.0.1", chosen or CONF.api.port, "--port")
    except http.PortTaken:
        if chosen:
            raise errors.ConfigurationError(f"Port {chosen} is taken. Give another with --port.") from None
        probe = http.bind("127.0.0.1", 0, "--port")
        console.print(f"Port {CONF.api.port} is taken, so the demo uses {probe.getsockname()[1]}. --port chooses one.")
    with probe:
        return int(probe.getsockname()[1])


def _configure(directory: Path, port: int) -> None:
    """Use a configuration file of the demo's own, so that no real configuration on this machine is read."""
    images = (directory / "images").as_uri()
    config = directory / "ironic-lite.conf"
    config.write_text(
        f"[DEFAULT]\nstate_path = {directory}\nlog_file = {directory}/log\nhost = demo\nmy_ip = 127.0.0.1\n"
        f"[api]\nport = {port}\n"
        f"[conductor]\ndeploy_kernel = {images}/kernel\ndeploy_ramdisk = {images}/ramdisk\n"
    )
    process.configure(["--config-file", str(config)], "ironic-lite")


def _print_next_steps(console: Console, url: str, node: str) -> None:
    beside = Path(sys.executable).with_name("openstack")
    lines = [
        f"export OS_AUTH_TYPE=none OS_ENDPOINT={url}",
        *([f"export PATH={shlex.quote(str(beside.parent))}:$PATH"] if beside.exists() else []),
        "openstack baremetal node list",
        f"openstack baremetal node history list {node}",
        f"openstack baremetal node undeploy {node} --wait",
        "ironic-lite nodes --count-by firmware.bios",
    ]
    console.print("\nTo drive it with the stock CLI, paste this into another terminal:\n")
    if not beside.exists() and not shutil.which("openstack"):
        lines.insert(0, "pip install python-openstackclient python-ironicclient")
    for line in lines:
        console.print(f"  {line}", highlight=False, markup=False, soft_wrap=True)


def main(arguments: list[str]) -> None:
    options = _parse(arguments)
    console = Console()

    def start(stack: ExitStack) -> None:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ironic-lite-demo-")))
        _configure(directory, _api_port(options.port, console))
        services.start_embedded(stack)
        url = f"http://127.0.0.1:{CONF.api.port}"
        fleet = stack.enter_context(Fleet(directory / "fleet", boot_url=f"{provisioning_url()}/boot.ipxe"))
        operator = DemoOperator(url, fleet, directory / "images", options.nodes, options.recording)
        demo_drift.let_drift(fleet.servers)
        failures = operator.run(console, process.STOP)
        if failures:
            raise errors.Error(printable("; ".join(failures)))
        if process.STOP.is_set():
            return
        console.print(f"\n[green]{options.nodes} servers are deployed and serviced[/], and each disk holds the image.")
        # A recorded BMC cannot take the simulator's firmware.
        if not options.recording:
            demo_drift.show_and_mend(url, fleet.servers, directory / "images", console, process.STOP)
        if process.STOP.is_set():
            return
        console.print(f"\nThe dashboard is at {url}/ui/")
        _print_next_steps(console, url, fleet.servers[0].name)
        if options.exit:
            process.STOP.set()
        else:
            console.print(f"\nThe log is {directory}/log. Ctrl-C ends the demo and removes its files.", soft_wrap=True)

    process.run(start)

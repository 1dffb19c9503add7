"""The lab's network and the processes on it."""

import ctypes
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self, TypeVar

from artifacts import Artifacts
from guests import Guest

from tests.registry import Registry

T = TypeVar("T")

CLONE_NEWNET = 0x40000000
ICMPV6 = socket.IPPROTO_ICMPV6
PROGRAMS = Path(sys.executable).parent
ADDRESS = "10.77.0.1"
API_PORT = 6385
IMAGE_PORT = 8080
API_URL = f"http://127.0.0.1:{API_PORT}"
IMAGE_URL = f"http://{ADDRESS}:{IMAGE_PORT}"
# With fixed addresses, QEMU can reuse the code that it has translated for earlier processes.
KERNEL_ARGUMENTS = "console=ttyS0,115200 quiet norandmaps mitigations=off cryptomgr.notests ramdisk_shell=1"
SERVICE_CONFIGURATION = """\
[DEFAULT]
state_path = {state}
my_ip = {address}
grub_config_path = EFI/debian/grub.cfg

[dhcp]
dhcp_provider = dnsmasq
dhcp_range = 10.77.0.100,10.77.0.150

[conductor]
deploy_kernel = {kernel}
deploy_ramdisk = {ramdisk}
bootloader = {esp}

[pxe]
kernel_append_params = {kernel_arguments}

[deploy]
erase_devices_priority = 0
fast_track = {fast_track}

[oci]
verify_ca = {registry_ca}
"""


class LabError(Exception):
    """The lab did not see what it should have."""


class Testbed:
    """Entering moves this process into a new network namespace; leaving ends everything else in it."""

    def __init__(self, directory: Path, artifacts: Artifacts, guests: Sequence[Guest], fast_track: bool) -> None:
        self.directory = directory
        self.artifacts = artifacts
        self.guests = guests
        self.fast_track = fast_track
        self.stopping = threading.Event()
        self.oci_image = ""
        self._peers = ExitStack()
        self._processes: dict[Path, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> Self:
        # The namespace has no name, so it goes with its last process, and runs cannot collide.
        if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNET):
            raise LabError(f"cannot make a network namespace: {os.strerror(ctypes.get_errno())}")
        # A proxy is out of reach from here, and the caller's cloud must not steer the CLI.
        for name in list(os.environ):
            if name.startswith("OS_") or name.lower().endswith("_proxy"):
                del os.environ[name]
        (self.directory / "tmp").mkdir()
        os.environ.update(OS_AUTH_TYPE="none", OS_ENDPOINT=API_URL, TMPDIR=str(self.directory / "tmp"))
        return self

    def __exit__(self, *_: object) -> None:
        self._peers.close()
        for process in self._processes.values():
            process.terminate()
        for process in self._processes.values():
            with suppress(subprocess.TimeoutExpired):
                process.wait(15)
        # QEMU detaches from the BMC that starts it, and a service that crashed leaves its dnsmasq.
        for pid in _others_in_namespace():
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        shutil.rmtree(self.directory / "tmp")
        for path in self.directory.rglob("*"):
            if path.is_file() and not path.is_symlink() and _is_bulk(path):
                path.unlink()

    def start_hardware(self) -> None:
        links = ["link set lo up", "link add lab address 52:54:00:77:00:fe type bridge"]
        links += [f"address add {ADDRESS}/24 dev lab", "link set lab up"]
        for tap in (tap for guest in self.guests for tap in guest.taps):
            links += [f"tuntap add {tap} mode tap", f"link set {tap} master lab up"]
        subprocess.run(["ip", "-batch", "-"], input="\n".join(links), text=True, check=True)
        threading.Thread(target=self._advertise_no_ipv6_router, daemon=True).start()

        server = ["http.server", "-b", ADDRESS, "-d", str(self.artifacts.http_root), str(IMAGE_PORT)]
        self.spawn(self.directory / "images.log", [sys.executable, "-m", *server])
        for guest in self.guests:
            guest.assemble()
            self.spawn(guest.directory / "bmc.log", guest.prepare_bmc())
        self.wait_for_port("the image server", ADDRESS, IMAGE_PORT)
        for guest in self.guests:
            if guest.model.driver == "redfish":
                self.wait_for_port("the Redfish BMC", "127.0.0.1", guest.bmc_port)

    def start_service(self) -> None:
        registry = self._peers.enter_context(Registry())
        self.oci_image = registry.push_disk("lab/user:1", (self.artifacts.http_root / "user.qcow2").read_bytes())
        configuration = self.directory / "ironic-lite.conf"
        (self.directory / "state").mkdir()
        configuration.write_text(
            SERVICE_CONFIGURATION.format(
                state=self.directory / "state",
                address=ADDRESS,
                kernel=self.artifacts.kernel.as_uri(),
                ramdisk=self.artifacts.ramdisk.as_uri(),
                esp=self.artifacts.esp.as_uri(),
                kernel_arguments=KERNEL_ARGUMENTS,
                fast_track=self.fast_track,
                registry_ca=registry.ca_file,
            )
        )
        command = [str(PROGRAMS / "ironic-lite"), "serve", "--config-file", str(configuration)]
        self.spawn(self.directory / "service.log", command)
        self.wait_for_port("the API", "127.0.0.1", API_PORT)

    def spawn(self, log: Path, command: Sequence[str | Path]) -> None:
        """Start a server in the directory of its log. Ctrl-C does not reach it: leaving stops it."""
        with log.open("w") as output:
            self._processes[log] = subprocess.Popen(
                command,
                cwd=log.parent,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    def wait_for(self, what: str, look: Callable[[], T | None], timeout: float, poll: float = 0.5) -> T:
        """Poll until `look` returns something true, for as long as the lab is in one piece."""
        deadline = time.monotonic() + timeout
        interval = 0.02
        while not (found := look()):
            for log, process in self._processes.items():
                if process.poll() is not None:
                    raise LabError(f"the process that writes {log} exited with {process.returncode}")
            if time.monotonic() > deadline:
                raise LabError(f"waited {timeout:g} s for {what}")
            if self.stopping.wait(interval):
                raise LabError("interrupted")
            interval = min(interval * 2, poll)
        return found

    def _advertise_no_ipv6_router(self) -> None:
        """iPXE waits 13 s at each boot for a router advertisement. An empty one lets it go on."""
        advertisement = bytes([134]).ljust(16, b"\0")
        while not self.stopping.wait(1):
            # This fails until a guest brings the bridge up, and on a host without IPv6.
            with suppress(OSError), socket.socket(socket.AF_INET6, socket.SOCK_RAW, ICMPV6) as sender:
                sender.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_MULTICAST_HOPS, 255)
                sender.sendto(advertisement, ("ff02::1", 0, 0, socket.if_nametoindex("lab")))

    def wait_for_port(self, what: str, host: str, port: int) -> None:
        def is_open() -> bool:
            with socket.socket() as probe:
                return probe.connect_ex((host, port)) == 0

        self.wait_for(what, is_open, 120)


def _is_bulk(path: Path) -> bool:
    """Disks and cached images, which would fill the machine over many runs."""
    return path.suffix not in (".log", ".gz", ".db", ".sqlite") and path.stat().st_size > 5_000_000


def _others_in_namespace() -> list[int]:
    """The lab made this namespace, so it started, directly or not, every process in it."""
    ours = Path("/proc/self/ns/net").readlink()
    pids = []
    for link in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (link / "ns/net").readlink() == ours and int(link.name) != os.getpid():
                pids.append(int(link.name))
    return pids

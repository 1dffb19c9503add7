"""One simulated machine: its power, firmware, disks and console. It knows no BMC protocol."""

import asyncio
import ipaddress
import logging
import threading
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, Protocol

from ironic_lite.simulator import cdrom, http, httpboot, netboot
from ironic_lite.simulator.agent import Agent
from ironic_lite.simulator.disk import GIB, Disk
from ironic_lite.simulator.options import Options

if TYPE_CHECKING:
    from ironic_lite.simulator.fleet import Fleet

LOG = logging.getLogger(__name__)


class BMC(Protocol):
    """A server's management front end, and the faults that it can be given."""

    silent: bool
    # The share of packets lost, in each direction.
    loss: float
    # How many of the next logins are turned away.
    failing_logins: int
    logins: int

    @property
    def driver_info(self) -> dict[str, Any]: ...

    @property
    def open_sessions(self) -> int: ...

    def drop_sessions(self, *, silently: bool = True) -> None: ...

    def close(self) -> None: ...


class Server:
    """Any thread may read the attributes and call the methods."""

    bmc: BMC
    # The hardware type that can manage it.
    driver: str

    def __init__(self, fleet: "Fleet", number: int, name: str, uefi: bool, options: Options) -> None:
        self.fleet = fleet
        self.name = name
        self.options = options
        self.serial = f"SIM{number:06}"
        self.mac = "52:54:01:" + number.to_bytes(3).hex(":")
        self.bmc_address = str(ipaddress.ip_address("127.64.0.0") + number)
        self.address = str(ipaddress.ip_address("127.128.0.0") + number)
        self.directory = fleet.directory / name
        self.directory.mkdir(parents=True, exist_ok=True)
        self.disks = [
            Disk(self.directory / "sda.img", "/dev/sda", 8 * GIB, f"{self.serial}A", rotational=False),
            Disk(self.directory / "sdb.img", "/dev/sdb", 16 * GIB, f"{self.serial}B", rotational=True),
        ]
        self.disk = self.disks[0].path
        self.configdrive: bytes | None = None
        self.power = False
        self.uefi = uefi
        # What the next boot will use. After a one-time boot it is the last persistent choice again.
        self.boot_device = self._persistent_device = "disk"
        self.boot_persistent = True
        self.running: Literal["off", "firmware", "setup", "agent", "disk"] = "off"
        # The URL of the image in the virtual drive.
        self.cdrom: str | None = None
        # The last ISO that was booted.
        self.disc: cdrom.Disc | None = None
        # What UEFI HTTP boot starts: the URL that the BMC was given, or else the one that DHCP names.
        self.http_boot_uri: str | None = None
        self.dhcp_http_url: str | None = None
        # Called in each boot, once the firmware has tested the hardware.
        self.after_post: list[Callable[[], None]] = []
        self.agent: Agent | None = None
        self.events: list[str] = []
        self.console: deque[str] = deque(maxlen=1000)
        self.console_readers: list[Callable[[bytes], None]] = []
        self._boot: asyncio.Task[None] | None = None

    def __repr__(self) -> str:
        return f"<Server {self.name}: {self.running}, after {self.events[-5:]}>"

    @property
    def driver_info(self) -> dict[str, Any]:
        return self.bmc.driver_info

    def gate(self, step: str) -> threading.Event:
        """Make `step` wait, once it has started, until the returned event is set."""
        gate = self.options.gates[step] = threading.Event()
        return gate

    def record(self, event: str) -> None:
        self.events.append(event)
        self.print(event)

    def print(self, line: str) -> None:
        self.console.append(line)
        for reader in self.console_readers:
            reader(f"{line}\r\n".encode())

    def power_on(self) -> None:
        self.fleet.call(lambda: None if self.power else self._switch("power on", True))

    def power_off(self) -> None:
        self.fleet.call(lambda: self._switch("power off", False) if self.power else None)

    def reset(self) -> None:
        self.fleet.call(lambda: self._switch("reset", True) if self.power else None)

    def press_power_button(self) -> None:
        """Ask whatever is running to shut down."""

        def press() -> None:
            self.record("soft off")
            if not self.options.ignores_soft_off:
                self.power_off()

        self.fleet.call(press)

    def set_boot_device(self, device: str, *, persistent: bool = False, uefi: bool | None = None) -> None:
        def choose() -> None:
            self.record(f"boot device {device}")
            self.boot_device, self.boot_persistent = device, persistent
            if persistent:
                self._persistent_device = device
            if uefi is not None:
                self.uefi = uefi

        self.fleet.call(choose)

    def forget_boot_device(self) -> None:
        self.boot_device = self._persistent_device = "disk"

    def _switch(self, event: str, power: bool) -> None:
        if self._boot:
            self._boot.cancel()
        self.record(event)
        self._boot = self.agent = None
        self.running = "firmware" if power else "off"
        self.power = power
        if power:
            self._boot = self.fleet.loop.create_task(self._run(self.boot_device))
            self.boot_device, self.boot_persistent = self._persistent_device, True

    async def _run(self, device: str) -> None:
        try:
            await asyncio.sleep(self.options.boot_delay)
            for pending in self.after_post:
                pending()
            loader = {
                "pxe": self._boot_from_network,
                "cdrom": lambda: cdrom.boot(self),
                "uefihttp": lambda: httpboot.boot(self, self.http_boot_uri or self.dhcp_http_url),
            }.get(device)
            if loader and (arguments := await loader()) is not None:
                self.record("boot agent")
                self.agent = Agent(self, arguments)
                self.running = "agent"
                await self.agent.run()
            elif device == "bios":
                self.record("firmware setup")
                self.running = "setup"
            elif self.bootable:
                self.record("boot disk")
                self.running = "disk"
                self.print(f"{self.name} login:")
            else:
                self.record("no bootable disk")
        except Exception as error:
            LOG.exception("Simulated server %s crashed", self.name)
            self.record(f"crash: {error!r}")

    @property
    def bootable(self) -> bool:
        return any(disk.has_image() for disk in self.disks)

    async def _boot_from_network(self) -> list[str] | None:
        """Return the command line of the kernel that was loaded, or None to go on to the disk."""
        if self.dhcp_http_url:
            return await httpboot.boot(self, self.dhcp_http_url)
        pauses = http.back_off()
        while self.fleet.boot_url:
            try:
                return await netboot.boot(self, self.fleet.boot_url)
            except netboot.Failed as error:
                self.record(f"netboot failed: {error}")
            if self.bootable:
                return None
            # With nothing else to boot, firmware goes round its boot order again.
            await asyncio.sleep(next(pauses))
        return [f"ipa-api-url={self.fleet.api_url}"] if self.fleet.api_url else None

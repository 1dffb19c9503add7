"""What can be set on a simulated server. Every option may be changed while the server runs."""

import ssl
import threading
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from ironic_lite.simulator.ipmi_options import IpmiOptions
from ironic_lite.simulator.redfish.protocol import MAKES, Quirk


@dataclass(frozen=True)
class Step:
    """An in-band step that the agent offers."""

    name: str
    flows: Collection[str] = ("clean",)
    priority: int = 0
    abortable: bool = True
    reboot_requested: bool = False
    interface: str = "deploy"
    argsinfo: dict[str, Any] | None = None


@dataclass(slots=True)
class Options:
    username: str = "admin"
    password: str = "password"
    password_lengths: tuple[int, int] = (8, 20)
    refuses_new_passwords: bool = False
    kg: bytes | None = None
    ipmi: IpmiOptions = field(default_factory=IpmiOptions)
    # 0 is a free port. It cannot be changed later.
    bmc_port: int = 0

    # These are of a Redfish BMC.
    # With this the BMC speaks HTTPS. It cannot be changed later.
    bmc_tls: ssl.SSLContext | None = None
    quirks: Collection[Quirk] = ()
    # A key of MAKES. It sets the manufacturer's name, and adds that make's quirks.
    make: str | None = None
    # The share of requests that fail. Some of those are carried out, and only their answer is lost.
    fault_rate: float = 0
    # Decides which requests fail. While None, it is the server's name.
    seed: int | None = None
    # Seconds before each answer.
    bmc_delay: float = 0
    # How long a quirk's passing refusal lasts.
    busy_seconds: float = 0.2
    # How long the BMC is away when it restarts.
    bmc_restart_seconds: float = 0
    session_limit: int = 16
    health: str = "OK"

    # Seconds in the firmware, after each power-on.
    boot_delay: float = 0
    # The MAC of a further NIC, on which iPXE starts.
    first_nic: str | None = None
    # An operating system that takes no notice of the power button.
    ignores_soft_off: bool = False

    # None is an agent so old that it sends no version.
    agent_version: str | None = "13.0.0"
    hardware_manager_version: str = "1.2"
    calls_home: bool = True
    # None follows the time-out that the service gives at lookup, as the real agent does.
    heartbeat_interval: float | None = None
    # Replaces top-level keys of the inventory.
    inventory: dict[str, Any] = field(default_factory=dict)
    extra_steps: list[Step] = field(default_factory=list)
    # Files that exist and commands that succeed. None is a ramdisk without ironic-lite-agent-extras.
    conditions: set[str] | None = None

    # These take the name of a step, or of a command such as "install_bootloader".
    failing_steps: Collection[str] = field(default_factory=set)
    step_delays: dict[str, float] = field(default_factory=dict)
    # The step starts, then waits until its event is set.
    gates: dict[str, threading.Event] = field(default_factory=dict)

    def change_password(self, password: str) -> bool:
        """False if it is refused. Like many real BMCs, this one refuses the password that it has already."""
        shortest, longest = self.password_lengths
        if self.refuses_new_passwords or password == self.password or not shortest <= len(password) <= longest:
            return False
        self.password = password
        return True

    def has(self, quirk: Quirk) -> bool:
        return quirk in self.quirks or (self.make is not None and quirk in MAKES[self.make].habits)

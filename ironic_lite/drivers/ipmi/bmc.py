"""A node's BMC: its login from driver_info, and the way that commands get there."""

import threading
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import ClassVar

from futurist import periodics

from ironic_lite import errors, metrics
from ironic_lite.conf import CONF
from ironic_lite.conf.ipmi import DEFAULT_CIPHER_SUITES, LONGEST_COMMAND_INTERVAL
from ironic_lite.drivers import bmc_password
from ironic_lite.drivers.interfaces import Interface
from ironic_lite.drivers.ipmi import rmcp, sensors, session
from ironic_lite.drivers.ipmi.link import Login
from ironic_lite.drivers.parameters import DriverInfo
from ironic_lite.drivers.task import Task
from ironic_lite.objects import Node

CHASSIS = 0x00
PRIVILEGES = {"user": 2, "operator": 3, "administrator": 4}
_IDLE_SECONDS = 30


def login_of(node: Node, known_suites: Collection[int]) -> Login:
    info = DriverInfo(node)
    address = info.host("ipmi_address")
    username, password = info.text("ipmi_username", ""), bmc_password.current(node, "ipmi")
    for key, value, longest in (("ipmi_username", username, 16), ("ipmi_password", password, 20)):
        if len(value.encode()) > longest:
            raise info.invalid(key, f"at most {longest} bytes long, as IPMI allows")
    try:
        kg = bytes.fromhex(info.text("ipmi_hex_kg_key", "").removeprefix("0x"))
    except ValueError:
        raise info.invalid("ipmi_hex_kg_key", "an even number of hexadecimal digits") from None
    privilege = PRIVILEGES[info.choice("ipmi_priv_level", PRIVILEGES, "administrator")]
    if len(kg) > 20:
        raise info.invalid("ipmi_hex_kg_key", "at most 20 bytes long, as IPMI allows")
    port = info.integer("ipmi_port", 623, 1, 65535)
    return Login(address, port, username, password, kg or None, privilege, _suites_of(info, known_suites))


def _suites_of(info: DriverInfo, known: Collection[int]) -> tuple[int, ...]:
    names = [str(number) for number in known]
    if info.text("ipmi_cipher_suite", ""):
        return (int(info.choice("ipmi_cipher_suite", names, "")),)
    configured = CONF.ipmi.cipher_suite_versions or DEFAULT_CIPHER_SUITES
    if suites := tuple(suite for suite in reversed(configured) if suite in known):
        return suites
    raise info.invalid("ipmi_cipher_suite", f"one of {', '.join(names)}, since [ipmi] cipher_suite_versions has none")


def _rest_of(node: Node) -> float:
    default = CONF.ipmi.min_command_interval
    return DriverInfo(node).seconds("ipmi_min_command_interval", default, LONGEST_COMMAND_INTERVAL)


class _Pace:
    def __init__(self) -> None:
        self.turn = threading.Lock()
        self.finished_at = float("-inf")


# Only for the BMCs that need a rest, and shared by all interfaces.
_paces: dict[tuple[str, int], _Pace] = {}


class Ipmi(Interface):
    """Base of the IPMI interfaces. It sends commands with pyghmi; a subclass may override `transmit`."""

    properties: ClassVar[dict[str, str]] = {
        "ipmi_address": "IP address or host name of the BMC. Required.",
        "ipmi_port": "UDP port of the BMC; 623 by default. Optional.",
        "ipmi_username": "User on the BMC. Optional.",
        "ipmi_password": "That user's password. Optional.",
        "ipmi_pending_password": "Set by management.rotate_password while it works. Optional.",
        "ipmi_hex_kg_key": "The BMC's Kg key, in hexadecimal. Optional.",
        "ipmi_priv_level": "USER, OPERATOR or ADMINISTRATOR, which is the default. Optional.",
        "ipmi_cipher_suite": "Number of the cipher suite; by default each of [ipmi] cipher_suite_versions. Optional.",
        "ipmi_min_command_interval": "Seconds of rest between commands, for a fragile BMC. Optional.",
        "ipmi_force_boot_device": "Whether to send the boot device again before each power-on. Optional.",
        "ipmi_disable_boot_timeout": "Whether to ask the BMC to keep a boot device for over a minute. Optional.",
    }

    def login(self, node: Node) -> Login:
        info = DriverInfo(node)
        # Ignoring the bridging would switch the chassis manager instead of the blade behind it.
        for key, plain in (("ipmi_protocol_version", "2.0"), ("ipmi_bridging", "no")):
            if info.text(key, plain).strip().lower() != plain:
                raise info.invalid(key, f"{plain}; only ipmitool's power and management interfaces take more")
        return login_of(node, rmcp.CIPHER_SUITES)

    def validate(self, task: Task) -> None:
        self.login(task.node)
        _rest_of(task.node)

    @contextmanager
    def turn(self, task: Task) -> Iterator[None]:
        """Entered once the BMC has had its rest, and only if the lease still holds."""
        if not (rest := _rest_of(task.node)):
            task.check_lease()
            yield
            return
        login = self.login(task.node)
        pace = _paces.setdefault((login.address, login.port), _Pace())
        with pace.turn:
            time.sleep(max(0, pace.finished_at + rest - time.monotonic()))
            task.check_lease()
            try:
                yield
            finally:
                pace.finished_at = time.monotonic()

    def command(self, task: Task, netfn: int, command: int, data: Sequence[int] = ()) -> bytes:
        """Raises BMCError; `failures.Refused` carries the BMC's completion code."""
        with self.turn(task), metrics.IPMI_ERRORS.count_exceptions(errors.BMCError):
            return self.transmit(task.node, netfn, command, data)

    def sender(self, task: Task) -> sensors.Send:
        return partial(self.command, task)

    def transmit(self, node: Node, netfn: int, command: int, data: Sequence[int]) -> bytes:
        return bmc_password.with_either(node, "ipmi", lambda: session.command(self.login(node), netfn, command, data))

    @periodics.periodic(spacing=10)
    def log_out_idle_sessions(self) -> None:
        """A BMC has only a handful of session slots."""
        session.close_idle(_IDLE_SECONDS)

    def close(self) -> None:
        session.close_all()

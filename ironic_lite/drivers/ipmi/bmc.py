"""A node's BMC: its login from driver_info, and the way that commands get there."""

import threading
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import ClassVar

from futurist import periodics

from ironic_lite import errors, metrics
from ironic_lite.conf import CONF
from ironic_lite.conf.ipmi import LONGEST_COMMAND_INTERVAL
from ironic_lite.drivers.interfaces import Interface
from ironic_lite.drivers.ipmi import session
from ironic_lite.drivers.parameters import DriverInfo
from ironic_lite.drivers.task import Task
from ironic_lite.objects import Node

CHASSIS = 0x00
PRIVILEGES = {"user": 2, "operator": 3, "administrator": 4}
_IDLE_SECONDS = 30


def login_of(node: Node, cipher_suites: Collection[int] = (3, 17)) -> session.Login:
    info = DriverInfo(node)
    address = info.host("ipmi_address")
    username, password = info.text("ipmi_username", ""), info.text("ipmi_password", "")
    for key, value, longest in (("ipmi_username", username, 16), ("ipmi_password", password, 20)):
        if len(value.encode()) > longest:
            raise info.invalid(key, f"at most {longest} bytes long, as IPMI allows")
    try:
        kg = bytes.fromhex(info.text("ipmi_hex_kg_key", "").removeprefix("0x"))
    except ValueError:
        raise info.invalid("ipmi_hex_kg_key", "an even number of hexadecimal digits") from None
    info.choice("ipmi_protocol_version", ("2.0",), "2.0")
    # Ignoring it would switch the chassis manager instead of the blade behind it.
    info.choice("ipmi_bridging", ("no",), "no")
    privilege = PRIVILEGES[info.choice("ipmi_priv_level", PRIVILEGES, "administrator")]
    if len(kg) > 20:
        raise info.invalid("ipmi_hex_kg_key", "at most 20 bytes long, as IPMI allows")
    suite = None
    if info.text("ipmi_cipher_suite", ""):
        suite = int(info.choice("ipmi_cipher_suite", [str(number) for number in cipher_suites], ""))
    port = info.integer("ipmi_port", 623, 1, 65535)
    return session.Login(address, port, username, password, kg or None, privilege, suite)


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
        "ipmi_hex_kg_key": "The BMC's Kg key, in hexadecimal. Optional.",
        "ipmi_priv_level": "USER, OPERATOR or ADMINISTRATOR, which is the default. Optional.",
        "ipmi_cipher_suite": "Number of the cipher suite; by default 17 is tried, then 3. Optional.",
        "ipmi_min_command_interval": "Seconds of rest between commands, for a fragile BMC. Optional.",
    }
    cipher_suites: ClassVar[Collection[int]] = (3, 17)

    def login(self, node: Node) -> session.Login:
        return login_of(node, self.cipher_suites)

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
        """Raises BMCError; `session.Refused` carries the BMC's completion code."""
        with self.turn(task), metrics.IPMI_ERRORS.count_exceptions(errors.BMCError):
            return self.transmit(task.node, netfn, command, data)

    def transmit(self, node: Node, netfn: int, command: int, data: Sequence[int]) -> bytes:
        return session.command(self.login(node), netfn, command, data)

    @periodics.periodic(spacing=10)
    def log_out_idle_sessions(self) -> None:
        """A BMC has only a handful of session slots."""
        session.close_idle(_IDLE_SECONDS)

    def close(self) -> None:
        session.close_all()

"""A node's BMC: its login from driver_info, and the way that commands get there."""

from collections.abc import Sequence
from typing import ClassVar

from futurist import periodics

from ironic_lite.drivers.interfaces import Interface
from ironic_lite.drivers.ipmi import session
from ironic_lite.drivers.parameters import DriverInfo
from ironic_lite.drivers.task import Task
from ironic_lite.objects import Node

CHASSIS = 0x00
PRIVILEGES = {"user": 2, "operator": 3, "administrator": 4}
_IDLE_SECONDS = 30


def login_of(node: Node) -> session.Login:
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
    return session.Login(address, info.integer("ipmi_port", 623, 1, 65535), username, password, kg or None, privilege)


class Ipmi(Interface):
    """Base of the IPMI interfaces. It sends commands with pyghmi; a subclass may override `transmit`."""

    properties: ClassVar[dict[str, str]] = {
        "ipmi_address": "IP address or host name of the BMC. Required.",
        "ipmi_port": "UDP port of the BMC; 623 by default. Optional.",
        "ipmi_username": "User on the BMC. Optional.",
        "ipmi_password": "That user's password. Optional.",
        "ipmi_hex_kg_key": "The BMC's Kg key, in hexadecimal. Optional.",
        "ipmi_priv_level": "USER, OPERATOR or ADMINISTRATOR, which is the default. Optional.",
    }

    def validate(self, task: Task) -> None:
        login_of(task.node)

    def command(self, task: Task, netfn: int, command: int, data: Sequence[int] = ()) -> bytes:
        """Raises BMCError; `session.Refused` carries the BMC's completion code."""
        task.check_lease()
        return self.transmit(task.node, netfn, command, data)

    def transmit(self, node: Node, netfn: int, command: int, data: Sequence[int]) -> bytes:
        return session.command(login_of(node), netfn, command, data)

    @periodics.periodic(spacing=10)
    def log_out_idle_sessions(self) -> None:
        """A BMC has only a handful of session slots."""
        session.close_idle(_IDLE_SECONDS)

    def close(self) -> None:
        session.close_all()

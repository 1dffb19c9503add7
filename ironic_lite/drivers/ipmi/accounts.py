"""Changing the password of an IPMI user."""

from collections.abc import Sequence
from dataclasses import replace

from ironic_lite import errors
from ironic_lite.drivers import bmc_password
from ironic_lite.drivers.ipmi import rmcp, session
from ironic_lite.drivers.ipmi.bmc import Ipmi, login_of
from ironic_lite.drivers.ipmi.link import Deadline, link_to
from ironic_lite.drivers.rotation.step import PasswordRotation
from ironic_lite.drivers.task import Task

_APP = 0x06
_GET_SESSION_INFO, _GET_USER_NAME, _SET_USER_PASSWORD = 0x3D, 0x46, 0x47
_THIS_SESSION = 0
_SET_PASSWORD = 0x02
_USER_ID_BITS = 0x3F
_SHORT_FORM, _LONG_FORM = 16, 20
_LONG_FORM_FLAG = 0x80


class IpmiPasswordRotation(Ipmi, PasswordRotation):
    """It never uses ipmitool, on whose command line every user of the host could read the password."""

    protocol = "ipmi"

    def password_lengths(self, task: Task) -> tuple[int, int | None]:
        self._user_id(task)
        return 0, _SHORT_FORM

    def send_password(self, task: Task, password: str) -> None:
        user_id, encoded = self._user_id(task), password.encode()
        # Only a password that a Redfish node has chosen for the same account can need the long form.
        flag, size = (0, _SHORT_FORM) if len(encoded) <= _SHORT_FORM else (_LONG_FORM_FLAG, _LONG_FORM)
        self._ask(task, _SET_USER_PASSWORD, [user_id | flag, _SET_PASSWORD, *encoded.ljust(size, b"\0")])

    def log_in_with(self, task: Task, password: str) -> None:
        login = replace(login_of(task.node, rmcp.CIPHER_SUITES), password=password)
        with self.turn(task):
            session.log_in(login, Deadline(link_to(login.address, login.port).patience)).close()

    def _user_id(self, task: Task) -> int:
        """The name is checked too, because a wrong number would change somebody else's password."""
        info = self._ask(task, _GET_SESSION_INFO, [_THIS_SESSION])
        user_id = info[3] & _USER_ID_BITS if len(info) > 3 else 0
        name = self._ask(task, _GET_USER_NAME, [user_id]).partition(b"\0")[0] if user_id else None
        if name != self.login(task.node).username.encode():
            raise errors.Unsupported(f"The BMC of node {task.node.label} has no local user for this login.")
        return user_id

    def _ask(self, task: Task, command: int, data: Sequence[int]) -> bytes:
        def send() -> bytes:
            return session.command(login_of(task.node, rmcp.CIPHER_SUITES), _APP, command, data)

        with self.turn(task):
            return bmc_password.with_either(task.node, "ipmi", send)

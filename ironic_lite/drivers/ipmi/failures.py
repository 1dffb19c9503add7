"""What each IPMI failure means to the caller. The native and the ipmitool interfaces both use these."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from pyghmi.ipmi.private import util

from ironic_lite import errors
from ironic_lite.conf import CONF
from ironic_lite.drivers.ipmi.link import Deadline, Login

CHASSIS_CONTROL = (0x00, 0x02)
WRONG_STATE = 0xD5
# Completion codes (IPMI 2.0, table 5-2) with which a BMC says that it has done nothing, for now:
# busy, out of space, updating its sensor records, updating its firmware, starting.
_NOT_NOW = (0xC0, 0xC4, 0xD0, 0xD1, 0xD2)
# With these it may have acted all the same: timed out, no response to give, duplicate request.
_UNCERTAIN = (0xC3, 0xCE, 0xCF)
_further_action: ContextVar[tuple[int, int] | None] = ContextVar("further_action", default=None)


class Refused(errors.BMCError):
    """The BMC answered with a completion code that will not change by itself."""

    def __init__(self, message: str, code: int = 0xFF) -> None:
        super().__init__(message)
        self.code = code


class Unconfirmed(errors.BMCError):
    """An action was sent, and nobody knows whether it was carried out.

    This is no BMCBusy, because calling again could reset a server twice.
    """


def is_action(netfn: int, command: int) -> bool:
    """Whether a request must never be sent twice. Many BMCs carry out every copy that they get."""
    return (netfn, command) in (CHASSIS_CONTROL, _further_action.get())


@contextmanager
def as_action(netfn: int, command: int) -> Iterator[None]:
    """In this thread, count a further request as an action: nobody knows what an operator's raw command does."""
    token = _further_action.set((netfn, command))
    try:
        yield
    finally:
        _further_action.reset(token)


def code_in_words(netfn: int, command: int, code: int) -> str:
    return f"{util.get_ipmi_error({'netfn': netfn + 1, 'command': command, 'code': code})} ({code:#04x})"


def is_configured_to_pass(message: str) -> bool:
    return any(text and text.lower() in message.lower() for text in CONF.ipmi.additional_retryable_ipmi_errors)


def of_completion_code(login: Login, netfn: int, command: int, code: int, said: str = "") -> errors.BMCError:
    """`said` is ipmitool's own wording, which an operator may have listed as an error that passes."""
    detail = f"command {netfn:#04x} {command:#04x}: {code_in_words(netfn, command, code)}"
    if code in _UNCERTAIN and is_action(netfn, command):
        return Unconfirmed(f"{login.bmc} may or may not have carried out {detail}")
    if code in _NOT_NOW + _UNCERTAIN or is_configured_to_pass(f"{detail} {said}"):
        return errors.BMCBusy(f"{login.bmc} is not ready for {detail}")
    return Refused(f"{login.bmc} refused {detail}", code)


def silence(login: Login, deadline: Deadline) -> errors.BMCTimeout:
    return errors.BMCTimeout(
        f"No answer from {login.bmc}; the request timed out after {deadline.spent:.0f} s. "
        "Check its address and port, and that IPMI over LAN is enabled."
    )


def unanswered_login(login: Login) -> errors.BMCTimeout:
    return errors.BMCTimeout(
        f"The login to {login.bmc} timed out, although it answers. "
        f"Packets are being lost, or it ignores cipher suite {_suites(login)}."
    )


def unanswered_action(login: Login) -> Unconfirmed:
    return Unconfirmed(f"The command to {login.bmc} timed out, and may or may not have been carried out")


def login_postponed(login: Login, reason: str) -> errors.BMCBusy:
    return errors.BMCBusy(f"Cannot log in to {login.bmc} for now: {reason}")


def wrong_password(login: Login) -> errors.BMCLoginRefused:
    return _login_refused(login, f"wrong password for user {login.username!r}")


def unknown_user(login: Login) -> errors.BMCLoginRefused:
    return _login_refused(login, f"unknown user {login.username!r}")


def wrong_key(login: Login) -> errors.BMCLoginRefused:
    return _login_refused(login, "wrong Kg key")


def privilege_refused(login: Login) -> errors.BMCLoginRefused:
    return _login_refused(
        login, f"user {login.username!r} may not have privilege level {login.privilege}. Set a lower ipmi_priv_level."
    )


def suites_refused(login: Login) -> errors.BMCError:
    return errors.BMCError(f"Cannot log in to {login.bmc}: it refuses cipher suite {_suites(login)}")


def only_ipmi_15(login: Login) -> errors.BMCError:
    return errors.BMCError(
        f"{login.bmc} offers only IPMI 1.5. Use the ipmitool interfaces, and set ipmi_protocol_version to 1.5."
    )


def _login_refused(login: Login, cause: str) -> errors.BMCLoginRefused:
    return errors.BMCLoginRefused(f"Cannot log in to {login.bmc}: {cause}")


def _suites(login: Login) -> str:
    return " and ".join(map(str, login.cipher_suites))

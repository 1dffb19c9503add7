"""IPMI commands through the ipmitool program, for BMCs whose quirks only it knows."""

import itertools
import math
import re
import shutil
import signal
import subprocess
import time
from collections.abc import Sequence
from typing import ClassVar

from ironic_lite import errors
from ironic_lite.drivers import bmc_password
from ironic_lite.drivers.ipmi import failures, session
from ironic_lite.drivers.ipmi.bmc import PRIVILEGES, Ipmi, login_of
from ironic_lite.drivers.ipmi.link import CipherSuites, Deadline, Login, link_to
from ironic_lite.drivers.parameters import DriverInfo
from ironic_lite.objects import Node

_PRIVILEGE_NAMES = {level: name.upper() for name, level in PRIVILEGES.items()}
# By ipmi_bridging: ipmitool's flag for each key that is then required.
_TARGET = {"ipmi_target_channel": "-b", "ipmi_target_address": "-t"}
_BRIDGES = {"no": {}, "single": _TARGET, "dual": _TARGET | {"ipmi_transit_channel": "-B", "ipmi_transit_address": "-T"}}
# To log in, send one command and log out.
_ROUND_TRIPS = 8
_MEASURING_SECONDS = 3

# What ipmitool -v prints.
_COMPLETION_CODE = re.compile(r"Unable to send RAW command .*netfn=(\w+) .*cmd=(\w+) rsp=(\w+)\): (.*)")
_NOT_LOGGED_IN = re.compile(r"Unable to establish (IPMI|LAN)")
_NO_ANSWER = re.compile(r"Unable to send RAW command|Get Auth Capabilities error|no response", re.I)
_BUSY = re.compile(r"insufficient resources|No (session )?slot|Node busy|Out of space|in progress|: Timeout", re.I)
_WRONG_SUITE = re.compile(r"open session response.*(algorithm|cipher|illegal|invalid role)|Unsupported cipher", re.I)
_LOGIN_FAULTS = {
    re.compile(r"RAKP 2 HMAC is invalid"): failures.wrong_password,
    re.compile(r"unauthorized name|Invalid user name"): failures.unknown_user,
    re.compile(r"RAKP 4 message has invalid integrity"): failures.wrong_key,
    re.compile(r"Privilege Level to \w+ failed: .*0x8[01]|(unauthorized|invalid) role"): failures.privilege_refused,
}


def _route(node: Node) -> list[str]:
    """The arguments that choose the protocol, and the controller behind the BMC."""
    info = DriverInfo(node)
    is_old = info.choice("ipmi_protocol_version", ("1.5", "2.0"), "2.0") == "1.5"
    if is_old and info.text("ipmi_cipher_suite", ""):
        raise info.invalid("ipmi_cipher_suite", "unset with IPMI 1.5, which has no cipher suites")
    arguments = ["-I", "lan" if is_old else "lanplus"]
    bridging = info.choice("ipmi_bridging", _BRIDGES, "no")
    flags = _BRIDGES[bridging]
    if not flags:
        # Naming the BMC's usual address saves the two requests with which ipmitool would look for it.
        return [*arguments, "-m", "0x20"]
    if missing := [key for key in flags if not info.text(key, "")]:
        raise info.invalid("ipmi_bridging", f"no, unless {' and '.join(missing)} are set")
    for key, flag in (flags | {"ipmi_local_address": "-m"}).items():
        if value := info.text(key, "").strip():
            if not re.fullmatch(r"0x[0-9a-f]{1,2}|[0-9]{1,3}", value, re.I):
                raise info.invalid(key, "a number of one byte, such as 7 or 0x72")
            arguments += [flag, value]
    return arguments


class Ipmitool(Ipmi):
    properties: ClassVar[dict[str, str]] = Ipmi.properties | {
        "ipmi_protocol_version": "1.5, or 2.0, which is the default. Optional.",
        "ipmi_bridging": "no, which is the default; single or dual for a controller behind the BMC. Optional.",
        "ipmi_target_channel": "The channel of that controller. Required with bridging.",
        "ipmi_target_address": "The address of that controller. Required with bridging.",
        "ipmi_transit_channel": "The channel of the controller in between. Required with dual bridging.",
        "ipmi_transit_address": "The address of the controller in between. Required with dual bridging.",
        "ipmi_local_address": "The BMC's own address on the bus, for bridging. Optional.",
    }

    def __init__(self) -> None:
        program = shutil.which("ipmitool")
        if program is None:
            raise errors.ConfigurationError("the program ipmitool is not on the PATH")
        self._program = program

    def login(self, node: Node) -> Login:
        login = login_of(node, range(18))
        _route(node)
        # Both travel in the environment, which cannot hold a zero byte.
        for key, secret in (("ipmi_password", login.password.encode()), ("ipmi_hex_kg_key", login.kg or b"")):
            if b"\0" in secret.rstrip(b"\0"):
                raise DriverInfo(node).invalid(key, "free of zero bytes for ipmitool; ipminative takes them")
        return login

    def transmit(self, node: Node, netfn: int, command: int, data: Sequence[int]) -> bytes:
        words = ["raw", *(f"{byte:#04x}" for byte in (netfn, command, *data))]
        output = self.run(node, *words, is_action=failures.is_action(netfn, command))
        try:
            return bytes.fromhex(output)
        except ValueError:
            raise errors.BMCError(f"ipmitool printed {output[:80]!r} instead of a BMC's answer") from None

    def run(self, node: Node, *words: str, is_action: bool = False, timeout: float | None = None) -> str:
        """The output of `ipmitool WORDS`. An action is run again only if it is certain that it was not sent."""
        return bmc_password.with_either(node, "ipmi", lambda: self._run(node, words, is_action, timeout))

    def _run(self, node: Node, words: Sequence[str], is_action: bool, timeout: float | None) -> str:
        login = self.login(node)
        link = link_to(login.address, login.port)
        deadline = Deadline(timeout or link.patience)
        # ipmitool must be told how long to wait. If it gives up too soon, it takes a late answer for a wrong password.
        answers = session.measure(login, Deadline(min(_MEASURING_SECONDS, deadline.left / 2)))
        # Left to choose, ipmitool asks the BMC for its suites, and waits 10 s for one that does not say.
        suites = CipherSuites(login, link)
        doubted_login = False
        failure: errors.BMCError | None = None
        attempts = itertools.count()
        while True:
            wait = math.ceil(link.wait(3, at_least=4 if is_action or doubted_login else 1))
            deadline.extend(link.wait(_ROUND_TRIPS, at_least=0))
            # An action is left to end by itself, so that ipmitool can say whether it was sent.
            limit = 3 * _ROUND_TRIPS * wait if is_action else deadline.left
            timing = ["-N", str(wait), "-R", "1" if is_action else "3", "-C", str(suites.current)]
            started = time.monotonic()
            done = self._spawn(login, [*_route(node), *timing, *words], limit)
            if not done.returncode:
                suites.worked()
                link.answered_at = time.monotonic()
                return done.stdout
            if failure and done.returncode == -signal.SIGKILL and not is_action:
                # This attempt had only the time that was left, so the one before says more.
                raise failure
            if _WRONG_SUITE.search(done.stderr):
                suites.refused()
                if not suites.left:
                    raise failures.suites_refused(login)
                continue
            failure = _failure_of(done, login, deadline, is_action=is_action, answers=answers)
            if isinstance(failure, errors.BMCLoginRefused) and not doubted_login and time.monotonic() - started > wait:
                # Some answer may have come late. Only a second refusal, with longer waits, is believed.
                doubted_login, failure = True, None
                deadline.extend(2 * (time.monotonic() - started))
                continue
            if not isinstance(failure, errors.BMCBusy) or not deadline.pause(next(attempts)):
                raise failure
            is_silent = isinstance(failure, errors.BMCTimeout)
            if _NOT_LOGGED_IN.search(done.stderr) and "Get Auth Capabilities" not in done.stderr:
                suites.failed(busy=not is_silent)
            if is_silent and not (answers := session.measure(login, deadline)):
                raise failures.silence(login, deadline)

    def _spawn(self, login: Login, words: Sequence[str], timeout: float) -> subprocess.CompletedProcess[str]:
        secrets = {b"IPMI_PASSWORD": login.password.encode(), b"IPMI_KGKEY": login.kg or b""}
        arguments = [
            *(self._program, "-v", "-H", login.address, "-p", str(login.port)),
            *("-L", _PRIVILEGE_NAMES[login.privilege], "-E"),
            *(("-U", login.username) if login.username else ()),
            *(("-K",) if login.kg else ()),
            *words,
        ]
        try:
            return subprocess.run(
                arguments,
                env={name: value.rstrip(b"\0") for name, value in secrets.items()},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=timeout,
            )
        except subprocess.TimeoutExpired:
            return subprocess.CompletedProcess(arguments, -signal.SIGKILL, "", "")


def _failure_of(
    done: subprocess.CompletedProcess[str], login: Login, deadline: Deadline, *, is_action: bool, answers: bool
) -> errors.BMCError:
    said = done.stderr
    if found := _COMPLETION_CODE.search(said):
        netfn, command, code = (int(number, 16) for number in found.groups()[:3])
        return failures.of_completion_code(login, netfn, command, code, found[4])
    if _NOT_LOGGED_IN.search(said):
        for sign, failure in _LOGIN_FAULTS.items():
            if sign.search(said):
                return failure(login)
        if busy := _BUSY.search(said):
            is_full = "resources" in busy[0] or "slot" in busy[0]
            return failures.login_postponed(login, "it has no free session" if is_full else "it is busy")
        return failures.unanswered_login(login) if answers else failures.silence(login, deadline)
    if is_action:
        return failures.unanswered_action(login)
    # A late answer can also make ipmitool abort.
    if done.returncode < 0 or _NO_ANSWER.search(said):
        return failures.silence(login, deadline)
    kind = errors.BMCBusy if _BUSY.search(said) or failures.is_configured_to_pass(said) else errors.BMCError
    return kind(f"ipmitool failed on {login.bmc}: {'; '.join(said.strip().splitlines()[-3:])}")

"""IPMI commands through the ipmitool program, for BMCs whose quirks only it knows."""

import re
import shutil
import subprocess
import time
from collections.abc import Sequence

from ironic_lite import errors
from ironic_lite.drivers.ipmi import session
from ironic_lite.drivers.ipmi.bmc import PRIVILEGES, Ipmi
from ironic_lite.drivers.parameters import DriverInfo
from ironic_lite.objects import Node

_TIMEOUT = 8.0
_PRIVILEGE_NAMES = {level: name.upper() for name, level in PRIVILEGES.items()}
_REFUSAL = re.compile(r"Unable to send RAW command .*rsp=0x([0-9a-f]+)\): (.*)")
_WRONG_SUITE = re.compile(r"open session response.*(algorithm|cipher|illegal|invalid)|Unsupported cipher", re.I)
# What ipmitool -v prints, and what it means.
_LOGIN_FAULTS = {
    "RAKP 2 HMAC is invalid": "wrong password for user {user!r}",
    "unauthorized name": "unknown user {user!r}",
    "RAKP 4 message has invalid integrity": "wrong Kg key",
    "Set Session Privilege Level": "user {user!r} may not have privilege level {level}",
    "unauthorized role": "user {user!r} may not have privilege level {level}",
    "insufficient resources": "it has no free session",
    "Address lookup": "its name does not resolve",
}


class Ipmitool(Ipmi):
    cipher_suites = range(18)

    def __init__(self) -> None:
        program = shutil.which("ipmitool")
        if program is None:
            raise errors.ConfigurationError("the program ipmitool is not on the PATH")
        self._program = program
        self._last_suite: dict[tuple[str, int], int] = {}

    def login(self, node: Node) -> session.Login:
        login = super().login(node)
        # Both travel in the environment, which cannot hold a zero byte.
        for key, secret in (("ipmi_password", login.password.encode()), ("ipmi_hex_kg_key", login.kg or b"")):
            if b"\0" in secret.rstrip(b"\0"):
                raise DriverInfo(node).invalid(key, "free of zero bytes for ipmitool; ipminative takes them")
        return login

    def transmit(self, node: Node, netfn: int, command: int, data: Sequence[int]) -> bytes:
        output = self.run(node, "raw", *(f"{byte:#04x}" for byte in (netfn, command, *data)))
        try:
            return bytes.fromhex(output)
        except ValueError:
            raise errors.BMCError(f"ipmitool printed {output[:80]!r} instead of a BMC's answer") from None

    def run(self, node: Node, *words: str, timeout: float = _TIMEOUT) -> str:
        """The output of `ipmitool WORDS`."""
        login = self.login(node)
        bmc, key, deadline = session.describe(login), (login.address, login.port), time.monotonic() + timeout
        silence = f"No answer from {bmc}: check its address and port, and that IPMI over LAN is enabled"
        # Left to choose, ipmitool asks the BMC for its suites, and waits 10 s for one that does not say.
        suites = [3, 17] if self._last_suite.get(key) == 3 else [17, 3]
        if login.cipher_suite is not None:
            suites = [login.cipher_suite]
        for suite in suites:
            try:
                done = self._spawn(login, suite, words, deadline - time.monotonic())
            except subprocess.TimeoutExpired:
                raise errors.BMCError(silence) from None
            if not done.returncode:
                self._last_suite[key] = suite
                return done.stdout
            if not _WRONG_SUITE.search(done.stderr):
                break
        else:
            raise errors.BMCError(f"Cannot log in to {bmc}: it refuses cipher suite {' and '.join(map(str, suites))}")
        if refusal := _REFUSAL.search(done.stderr):
            code = int(refusal[1], 16)
            raise session.Refused(f"{bmc} refused command {' '.join(words[1:3])}: {refusal[2]} ({code:#04x})", code)
        for sign, cause in _LOGIN_FAULTS.items():
            if sign in done.stderr:
                cause = cause.format(user=login.username, level=login.privilege)
                raise errors.BMCError(f"Cannot log in to {bmc}: {cause}")
        if "Get Auth Capabilities error" in done.stderr:
            raise errors.BMCError(silence)
        raise errors.BMCError(f"ipmitool failed on {bmc}: {'; '.join(done.stderr.strip().splitlines()[-3:])}")

    def _spawn(
        self, login: session.Login, suite: int, words: Sequence[str], timeout: float
    ) -> subprocess.CompletedProcess[str]:
        secrets = {b"IPMI_PASSWORD": login.password.encode(), b"IPMI_KGKEY": login.kg or b""}
        arguments = [
            *(self._program, "-v", "-I", "lanplus", "-H", login.address, "-p", str(login.port), "-C", str(suite)),
            *("-L", _PRIVILEGE_NAMES[login.privilege], "-N", "1", "-R", "3", "-E"),
            *(("-U", login.username) if login.username else ()),
            *(("-K",) if login.kg else ()),
            *words,
        ]
        return subprocess.run(
            arguments,
            env={name: value.rstrip(b"\0") for name, value in secrets.items()},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=timeout,
        )

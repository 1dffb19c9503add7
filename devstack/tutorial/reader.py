"""Someone who follows the tutorial: types each command into a terminal, and answers as the page says."""

import re
import secrets
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import page
import pexpect
from guests import BMC_PASSWORD
from premises import Premises, bare
from testbed import KERNEL_ARGUMENTS, LabError

TIMEOUT = 1800
HOST_NAME = "server1"
# ssh takes the home directory from /etc/passwd. The files are replaced for this one command only.
_WITH_OWN_FILES = 'mount --bind "$1/passwd" /etc/passwd; mount --bind "$1/resolv.conf" /etc/resolv.conf; '


@dataclass(frozen=True)
class Outside:
    """The machine as it was before the lab made its namespace. Only there can packages be downloaded."""

    namespace: str
    environment: Mapping[str, str]


class Reader:
    def __init__(self, premises: Premises, programs: Path, outside: Outside) -> None:
        self._premises, self._outside = premises, outside
        self._home, self._directory = premises.directory / "home", premises.directory / "empty"
        self._path = f"{programs}:/usr/sbin:/usr/bin"
        self._service_log = premises.directory / "serve.log"
        self._directory.mkdir()
        (self._home / ".ssh").mkdir(parents=True)
        subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", self._home / ".ssh/id_ed25519"], check=True)
        (self._home / "resolv.conf").write_text(f"nameserver {bare(premises.network.router)}\n")
        users = re.sub(r"(?m)^root:.*$", f"root:x:0:0::{self._home}:/bin/sh", Path("/etc/passwd").read_text())
        (self._home / "passwd").write_text(users)

    def follow(self, commands: Sequence[str]) -> None:
        for command in commands:
            print(f"$ {command}", flush=True)
            name, started = page.name_of(command), time.monotonic()
            if name == "serve":
                self._serve(command)
            elif name == "ssh":
                self._log_in(command)
            else:
                self._run(name, command)
            print(f"  {time.monotonic() - started:.0f} s", flush=True)
        self._check_who_gave_the_address()

    def _shell(self, command: str, *variables: str) -> list[str]:
        if command.startswith("ironic-lite ramdisk build"):
            environment = {**self._outside.environment, "PATH": self._path}
            settings = [f"{name}={value}" for name, value in environment.items()]
            shell = ["nsenter", f"--net={self._outside.namespace}", "bash", "-ec", command]
        else:
            settings = [f"PATH={self._path}", f"HOME={self._home}", "TERM=dumb", "LANG=C.UTF-8", *variables]
            shell = ["unshare", "--mount", "bash", "-ec", f"{_WITH_OWN_FILES}exec {command}", "bash", str(self._home)]
        return ["env", "--ignore-environment", f"--chdir={self._directory}", *settings, *shell]

    def _converse(self, name: str, command: str, replies: Mapping[str, str]) -> str:
        """All that the command has printed. `replies` are by the patterns of its questions."""
        program, *arguments = self._shell(command)
        log = self._premises.directory / f"{name}.log"
        with log.open("w") as output:
            terminal = pexpect.spawn(program, arguments, encoding="utf-8", timeout=TIMEOUT, dimensions=(50, 160))
            terminal.logfile_read = output
            try:
                # A command that refuses an answer asks again, and would do so for ever.
                for _ in range(20):
                    if (asked := terminal.expect([*replies, pexpect.EOF])) == len(replies):
                        break
                    terminal.sendline(list(replies.values())[asked])
                else:
                    raise LabError(f"{name} keeps asking")
                terminal.wait()
            except pexpect.TIMEOUT:
                raise LabError(f"{name} did not end in {TIMEOUT} s") from None
            finally:
                terminal.close(force=True)
        if terminal.exitstatus != 0:
            raise LabError(f"{name} exited with {terminal.exitstatus}")
        return log.read_text()

    def _run(self, name: str, command: str) -> None:
        replies = {
            "init": {r"\[\S+\]: $": "", r"Password( again)?: $": secrets.token_hex(8)},
            "discover": {r"Password[^\n]*: $": BMC_PASSWORD, r"\[y/N[^\n]*\] $": "y"},
            "deploy": {r"\[y/N\] $": "y"},
        }
        self._converse(name, command, replies.get(name, {}))

    def _serve(self, command: str) -> None:
        # The guest has only a serial console, and a failure could not be understood without it.
        console = f"OS_PXE__KERNEL_APPEND_PARAMS={KERNEL_ARGUMENTS}"
        self._premises.spawn(self._service_log, self._shell(command, console))
        self._premises.wait_for("the API", lambda: "The API is at" in self._service_log.read_text(), TIMEOUT)

    def _log_in(self, command: str) -> None:
        premises = self._premises
        premises.wait_for("the image to boot", lambda: "LAB-IMAGE-READY" in premises.guest.console(), TIMEOUT)
        if "ADDRESS" in command:
            pattern = rf"DHCPREPLY\S* (\S+) .* {HOST_NAME}\b"
            leases = premises.wait_for("the lease", lambda: re.findall(pattern, self._service_log.read_text()), 120)
            command = command.replace("ADDRESS", leases[-1])
        replies = {
            r"\(yes/no[^\n]*\? $": "yes",
            r"\$ (\x1b\[6n)?$": 'echo "I am $USER on $(hostname)"; ip address; exit',
        }
        printed = self._converse("ssh", command, replies)
        if f"I am debian on {HOST_NAME}" not in printed or premises.guest.mac not in printed:
            raise LabError("ssh did not lead to the deployed guest")
        if premises.network.is_ipv6 and re.search(r"inet (?!127\.)", printed):
            raise LabError("the guest has an IPv4 address")

    def _check_who_gave_the_address(self) -> None:
        premises = self._premises
        if not premises.network.site_range:
            return
        if premises.guest.mac not in premises.site_leases.read_text():
            raise LabError("the guest has no lease from the site's DHCP server")
        if "DHCPOFFER" in self._service_log.read_text():
            raise LabError("ironic-lite offered an address beside the site's DHCP server")

"""What iPXE does after DHCP: fetch a script and run it. Only the commands that provisioning needs."""

import asyncio
import re
from typing import TYPE_CHECKING
from urllib.parse import urljoin

from ironic_lite.simulator import cdrom, http

if TYPE_CHECKING:
    from ironic_lite.simulator.server import Server

_MAX_DEPTH = 10
_OPTIONS_WITH_VALUE = ("--name", "-n", "--timeout", "-t", "--drive", "-d")


class Failed(Exception):
    """A command failed. Unless `||` follows it, so does its script."""


class _Booted(Exception):
    def __init__(self, arguments: list[str] | None) -> None:
        self.arguments = arguments


class _Exit(Exception):
    def __init__(self, status: str) -> None:
        self.status = status


async def boot(server: "Server", url: str) -> list[str] | None:
    """Return the command line of the kernel that the script boots, or None if it leaves for the disk."""
    try:
        await _Ipxe(server).chain(url, 0)
    except _Booted as booted:
        return booted.arguments
    return None


async def fetch(server: "Server", url: str, *, keep: bool = True) -> bytes:
    try:
        response = await http.request(
            url,
            lambda: http.trust(server.fleet.ca_file),
            headers={"User-Agent": "iPXE/1.21.1"},
            sink=None if keep else len,
        )
    except http.Unreachable as error:
        raise Failed(str(error)) from None
    if response.status != 200:
        raise Failed(f"{url}: HTTP {response.status}")
    server.print(f"{url}... ok")
    return response.body


def _without_options(words: list[str]) -> list[str]:
    while words and words[0].startswith("-"):
        words = words[2 if words[0] in _OPTIONS_WITH_VALUE else 1 :]
    return words


class _Ipxe:
    def __init__(self, server: "Server") -> None:
        self.server = server
        self.kernel_arguments: list[str] | None = None
        self.has_initrd = False
        macs = list(filter(None, [server.options.first_nic, server.mac]))
        self.settings = {
            **{f"net{number}/mac": mac for number, mac in enumerate(macs)},
            "mac": macs[0],
            "ip": server.address,
            "serial": server.serial,
            "platform": "efi" if server.uefi else "pcbios",
            "buildarch": "x86_64" if server.uefi else "i386",
        }

    def _expand(self, match: re.Match[str]) -> str:
        name, _, style = re.sub(r"^net[X0]/", "", match[1]).partition(":")
        value = self.settings.get(name, "")
        return value.replace(":", "-") if style == "hexhyp" else value

    async def chain(self, url: str, depth: int) -> None:
        if depth > _MAX_DEPTH:
            raise Failed(f"{url}: scripts chain too deep")
        script = (await fetch(self.server, url)).decode(errors="replace")
        if not script.startswith("#!ipxe"):
            raise Failed(f"{url}: not an iPXE script")
        lines = [line.strip() for line in re.sub(r"\\\r?\n", "", script).splitlines()]
        position = 0
        while position < len(lines):
            line = lines[position]
            position += 1
            try:
                label = await self._run_line(re.sub(r"^:\S*|(^|\s)#.*", "", line), url, depth)
            except _Exit as leaving:
                # As in iPXE, this ends only the innermost script: the one that chained it goes on.
                if leaving.status != "0":
                    raise Failed(f"{url}: exit {leaving.status}") from None
                return
            if label:
                labels = [text.split()[0] if text else "" for text in lines]
                if f":{label}" not in labels:
                    raise Failed(f"{url}: no label {label}")
                position = labels.index(f":{label}")
                # A script may loop for ever, and must not take the whole fleet's thread with it.
                await asyncio.sleep(0.001)

    async def _run_line(self, line: str, base: str, depth: int) -> str | None:
        """Return the label to go to, if any."""
        failure = None
        parts = ["&&", *re.split(r"(?<!\S)(\|\||&&)(?!\S)", line)]
        for operator, command in zip(parts[::2], parts[1::2], strict=True):
            if (operator == "||") != (failure is not None):
                continue
            words = [re.sub(r"\$\{([^}]*)\}", self._expand, word) for word in command.split()]
            if len(words) == 2 and words[0] == "goto":
                return words[1]
            try:
                await self._run(words, base, depth)
                failure = None
            except Failed as error:
                self.server.print(str(error))
                failure = error
        if failure:
            raise failure
        return None

    async def _run(self, words: list[str], base: str, depth: int) -> None:
        match words[:1] + _without_options(words[1:]):
            case []:
                pass
            case ["echo", *text]:
                self.server.print(" ".join(text))
            case ["set", name, *value]:
                self.settings[name.partition(":")[0]] = " ".join(value)
            case ["inc", name]:
                self.settings[name] = str(int(self.settings.get(name) or 0) + 1)
            case ["isset", value] if not value:
                raise Failed("not set")
            case ["iseq", left, right] if left != right:
                raise Failed("not equal")
            case ["isset", _] | ["iseq", _, _]:
                pass
            case ["sleep", seconds] if seconds.isdecimal():
                await asyncio.sleep(int(seconds))
            case ["imgfree"]:
                self.kernel_arguments, self.has_initrd = None, False
            case ["chain", url]:
                await self.chain(urljoin(base, url), depth + 1)
            case ["kernel", url, *arguments]:
                await fetch(self.server, urljoin(base, url), keep=False)
                self.kernel_arguments = arguments
            case ["initrd", url, *_]:
                await fetch(self.server, urljoin(base, url), keep=False)
                self.has_initrd = True
            case ["boot"]:
                if self.kernel_arguments is None or not self.has_initrd:
                    raise Failed("boot: needs a kernel and an initrd")
                raise _Booted(self.kernel_arguments)
            case ["sanboot", url]:
                on_disc = await cdrom.boot_from(self.server, urljoin(base, url))
                if on_disc is None:
                    raise Failed(f"{url}: not bootable")
                raise _Booted(on_disc)
            case ["sanboot", *_]:
                if not self.server.bootable:
                    raise Failed("sanboot: no bootable disk")
                raise _Booted(None)
            case ["exit", *status]:
                raise _Exit(status[0] if status else "0")
            case _:
                raise Failed(f"unknown command: {' '.join(words)}")

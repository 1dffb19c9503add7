"""The tutorial's commands, as its page has them."""

import re
from pathlib import Path

from testbed import LabError

PAGE = Path(__file__).resolve().parents[2] / "doc/tutorial.md"
MOST_COMMANDS = 6
IPV6_HEADING = "## On a network with only IPv6\n"


def commands(*, ipv6: bool) -> list[str]:
    steps, _, for_ipv6 = PAGE.read_text().partition(IPV6_HEADING)
    found = _commands_in(steps)
    if len(found) > MOST_COMMANDS:
        raise LabError(f"the tutorial has {len(found)} commands, and may have {MOST_COMMANDS}")
    replacements = {name_of(command): command for command in _commands_in(for_ipv6)} if ipv6 else {}
    if unused := replacements.keys() - set(map(name_of, found)):
        raise LabError(f"the section on IPv6 adds commands: {', '.join(unused)}")
    return [replacements.get(name_of(command), command) for command in found]


def name_of(command: str) -> str:
    """As "deploy" or "ssh"."""
    return command.removeprefix("ironic-lite ").split()[0]


def _commands_in(text: str) -> list[str]:
    blocks = re.findall(r"(?ms)^```sh\n(.*?)^```$", text)
    found = [line for block in blocks for line in re.split(r"(?<!\\)\n", block) if line]
    if joined := [line for line in found if re.search(r"[;&|`]|\$\(", line)]:
        raise LabError(f"this is more than one command: {joined[0]}")
    return found

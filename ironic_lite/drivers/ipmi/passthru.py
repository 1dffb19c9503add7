"""The vendor interface `ipmitool`. It has no steps: a runbook or a node's owner must not reach a raw command."""

import re
from collections.abc import Sequence
from typing import Any

from oslo_utils import strutils

from ironic_lite import errors
from ironic_lite.drivers.interfaces import VendorInterface, passthru
from ironic_lite.drivers.ipmi import failures
from ironic_lite.drivers.ipmi.bmc import Ipmi
from ironic_lite.drivers.task import Task

_COLD_RESET, _WARM_RESET = (0x06, 0x02), (0x06, 0x03)
# What fits into one request over the LAN.
_MOST_BYTES = 250
# As ipmitool reads a number: hexadecimal after 0x, octal after 0, and otherwise decimal.
_BASES = {re.compile(r"0[xX][0-9a-fA-F]{1,2}"): 16, re.compile(r"0[0-7]{0,3}"): 8, re.compile(r"[1-9][0-9]{0,2}"): 10}
_NETFN_LIMIT = 0x40


class IpmiVendor(Ipmi, VendorInterface):
    def _transport(self, task: Task) -> Ipmi:
        """Commands go the way that the node's power commands do, so they reach the same controller."""
        return task.driver.power if isinstance(task.driver.power, Ipmi) else self

    def validate(self, task: Task) -> None:
        Ipmi.validate(self._transport(task), task)

    def _send_once(self, task: Task, netfn: int, command: int, data: Sequence[int] = ()) -> bytes:
        with failures.as_action(netfn, command):
            return self._transport(task).command(task, netfn, command, data)

    @passthru("POST")
    def send_raw(self, task: Task, raw_bytes: Any) -> dict[str, str]:
        """Send raw_bytes, such as "0x06 0x01": the network function, the command and its data."""
        netfn, command, *data = parse_bytes(raw_bytes)
        # The data may be a password, so it is left out.
        task.transaction(lambda: task.node.note("bmc", f"Sending the raw command {netfn:#04x} {command:#04x}."))
        return {"response": " ".join(f"{byte:#04x}" for byte in self._send_once(task, netfn, command, data))}

    @passthru("POST")
    def bmc_reset(self, task: Task, warm: Any = True) -> None:
        """Restart the BMC; with warm=false, by a cold reset. The server keeps running."""
        if not strutils.is_valid_boolstr(warm):
            raise errors.Invalid("warm must be true or false.")
        is_warm = strutils.bool_from_string(warm)
        try:
            self._send_once(task, *(_WARM_RESET if is_warm else _COLD_RESET))
        except failures.Unconfirmed:
            # IPMI lets a BMC restart before it has answered.
            task.node.note("bmc", "The BMC was told to restart, and did not answer.", "WARNING")
        else:
            task.node.note("bmc", f"The BMC accepted a {'warm' if is_warm else 'cold'} reset.")


def parse_bytes(raw_bytes: Any) -> list[int]:
    words = raw_bytes.split(maxsplit=_MOST_BYTES) if isinstance(raw_bytes, str) else []
    if not 2 <= len(words) <= _MOST_BYTES:
        raise errors.Invalid(f'raw_bytes must be 2 to {_MOST_BYTES} numbers, such as "0x06 0x01".')
    numbers = []
    for place, word in enumerate(words, 1):
        base = next((base for pattern, base in _BASES.items() if pattern.fullmatch(word)), None)
        if base is None or int(word, base) > 0xFF:
            raise errors.Invalid(f"Number {place} of raw_bytes is not a byte, such as 0x2a or 42.")
        numbers.append(int(word, base))
    if numbers[0] >= _NETFN_LIMIT or numbers[0] % 2:
        raise errors.Invalid("raw_bytes must start with the network function of a request: even, and below 0x40.")
    return numbers

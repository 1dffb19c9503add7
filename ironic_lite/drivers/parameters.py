"""Reading driver_info, where people type numbers and flags as text."""

import ipaddress
import re
from collections.abc import Collection
from typing import Any

from oslo_utils import strutils

from ironic_lite import errors
from ironic_lite.objects import Node

_HOST_NAME = re.compile(r"(?=.{1,253}\Z)(?![\d.]+\Z)\w[\w-]{0,62}(\.\w[\w-]{0,62})*\.?", re.ASCII)


class DriverInfo:
    """Each reader raises Invalid, naming the node and the key."""

    def __init__(self, node: Node) -> None:
        self._node = node

    def invalid(self, key: str, expected: str) -> errors.Invalid:
        return errors.Invalid(f"driver_info/{key} of node {self._node.label} must be {expected}.")

    def _get(self, key: str) -> Any:
        value = self._node.driver_info.get(key)
        return None if value == "" else value

    def text(self, key: str, default: str | None = None) -> str:
        """Required, unless there is a default. The CLI sends a password of digits as a number."""
        value = self._get(key)
        if value is None and default is not None:
            return default
        if type(value) not in (str, int):
            raise self.invalid(key, "set" if value is None else "text")
        return str(value)

    def integer(self, key: str, default: int | None, lowest: int, highest: int) -> int:
        value = self.text(key, None if default is None else str(default)).strip()
        if not re.fullmatch(r"[0-9]{1,18}", value) or not lowest <= int(value) <= highest:
            raise self.invalid(key, f"a whole number from {lowest} to {highest}")
        return int(value)

    def seconds(self, key: str, default: float, longest: float) -> float:
        value = self._get(key)
        if value is None:
            return default
        if not re.fullmatch(r"[0-9]+(\.[0-9]*)?|\.[0-9]+", str(value).strip()) or float(str(value)) > longest:
            raise self.invalid(key, f"a number of seconds from 0 to {longest:g}")
        return float(value)

    def flag(self, key: str, default: bool) -> bool:
        value = self._get(key)
        try:
            return default if value is None else strutils.bool_from_string(value, strict=True)
        except ValueError:
            raise self.invalid(key, "true or false") from None

    def choice(self, key: str, choices: Collection[str], default: str) -> str:
        value = self.text(key, default).strip().lower()
        if value not in choices:
            raise self.invalid(key, f"one of {', '.join(choices)}")
        return value

    def host(self, key: str) -> str:
        value = self.text(key).strip()
        try:
            return str(ipaddress.ip_address(value.removeprefix("[").removesuffix("]")))
        except ValueError:
            if not _HOST_NAME.fullmatch(value):
                raise self.invalid(key, "an IP address or a host name") from None
            return value

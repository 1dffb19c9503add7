"""Naming new nodes from a pattern such as `node-{number}`."""

import re
import string
from collections.abc import Container

from ironic_lite import errors, identifiers
from ironic_lite.cli.discover.scan import Finding

_EXAMPLES = {"number": 1, "serial": "A1", "address": "10-0-0-5", "mac": "525400000001"}
PLACEHOLDERS = ", ".join(f"{{{key}}}" for key in _EXAMPLES)
_NAME = re.compile(r"[A-Za-z0-9._~-]{1,255}")


class Names:
    def __init__(self, pattern: str) -> None:
        self._pattern, self._number = pattern, 1
        try:
            parts = [(key, form) for _, key, form, _ in string.Formatter().parse(pattern) if key is not None]
            self._keys = {key for key, _ in parts}
            is_known = self._keys <= _EXAMPLES.keys() and all(
                re.fullmatch("(0[1-9]d?)?", form or "") for _, form in parts
            )
            is_usable = is_known and _is_name(pattern.format(**_EXAMPLES))
        except ValueError:
            is_usable = False
        if not is_usable:
            raise errors.Invalid(f"--name takes letters, digits, the signs - . _ ~ and any of {PLACEHOLDERS}.")

    def choose(self, server: Finding, taken: Container[str]) -> str:
        """{number} is the lowest one that gives a free name."""
        facts = {
            "serial": server.identity.serial_number,
            "address": server.endpoint.host,
            "mac": next(iter(server.macs), "").replace(":", ""),
        }
        parts = {key: re.sub("[^A-Za-z0-9]+", "-", text or "").strip("-") for key, text in facts.items()}
        if missing := [key for key, text in parts.items() if key in self._keys and not text]:
            raise errors.Invalid(f"Its BMC tells nothing for {{{missing[0]}}}. Give another --name.")
        while (name := self._pattern.format(number=self._number, **parts)) in taken:
            if "number" not in self._keys:
                raise errors.Invalid(f"The name {name} is taken. Put {{number}} into --name.")
            self._number += 1
        if not _is_name(name):
            raise errors.Invalid(f'"{name[:80]}" cannot be the name of a node. Give another --name.')
        self._number += 1
        return name


def _is_name(text: str) -> bool:
    return bool(_NAME.fullmatch(text)) and not identifiers.uuid_or_none(text)

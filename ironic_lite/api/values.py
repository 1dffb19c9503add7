"""Kinds of value that fields and parameters take: a JSON Schema, and the spelling that is kept."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

from oslo_utils import strutils

from ironic_lite import errors, identifiers
from ironic_lite.schemas import Schema


class Kind(Schema):
    """`convert` gives the canonical form of a value that fits the schema, or None to refuse it."""

    def __init__(self, definition: dict[str, Any], convert: Callable[[Any], Any] | None = None) -> None:
        super().__init__(definition)
        self._convert = convert

    def parse(self, value: Any, subject: str) -> Any:
        self.check(value, subject)
        converted = self._convert(value) if self._convert else value
        if converted is None and value is not None:
            raise errors.Invalid(f"Invalid {subject}: it must be {self.definition['description']}.")
        return converted


def text(longest: int = 255, shortest: int = 0) -> Kind:
    # PostgreSQL cannot store NUL.
    description = f"text of {shortest} to {longest} characters, without NUL"
    return Kind(
        {"type": "string", "minLength": shortest, "maxLength": longest, "description": description},
        lambda value: None if "\0" in value else value,
    )


def matching(pattern: str, description: str, convert: Callable[[str], Any] = str) -> Kind:
    compiled = re.compile(pattern, re.ASCII)
    return Kind(
        {"type": "string", "pattern": f"^(?:{pattern})$", "description": description},
        # A schema's "$" lets a final newline through.
        lambda value: convert(value) if compiled.fullmatch(value) else None,
    )


def one_of(*choices: str) -> Kind:
    return Kind({"enum": list(choices)})


def integer(lowest: int, highest: int = 2**31 - 1) -> Kind:
    def convert(value: Any) -> int | None:
        digits = re.fullmatch(r"-?[0-9]{1,19}", str(value))
        return int(value) if digits and lowest <= int(value) <= highest else None

    return Kind({"type": ["integer", "string"], "description": f"a whole number from {lowest} to {highest}"}, convert)


def comma_separated(item: Kind) -> Kind:
    return Kind(
        {"type": "string", "description": "a list with commas"},
        lambda value: [item.parse(part.strip(), "list item") for part in value.split(",")],
    )


def _name(value: str) -> str | None:
    return None if identifiers.uuid_or_none(value) or value in (".", "..", "detail") else value


@cache
def _standard_traits() -> frozenset[str]:
    import os_traits

    return frozenset(os_traits.get_traits())


def _trait(value: str) -> str | None:
    return value if re.fullmatch("CUSTOM_.+", value) or value in _standard_traits() else None


def set_of(item: Kind, most: int) -> Kind:
    """A list, whose repeats are dropped."""
    return Kind(
        {"type": "array", "maxItems": most, "items": item.definition},
        lambda value: list(dict.fromkeys(item.parse(part, "list item") for part in value)),
    )


TEXT = text()
LONG_TEXT = text(4096)
OBJECT = Kind({"type": "object"})
TIME = Kind({"type": "string", "format": "date-time"})
# The CLI sends "True" and "False".
BOOLEAN = Kind(
    {"type": ["boolean", "string"], "description": "true or false"},
    lambda value: strutils.bool_from_string(value, default=None),
)
UUID = Kind({"type": "string", "format": "uuid", "description": "a UUID"}, identifiers.uuid_or_none)
MAC = Kind({"type": "string", "description": "a MAC address, such as 52:54:00:ab:cd:01"}, identifiers.mac_or_none)
NAME = matching(r"[\w.~-]{1,255}", 'up to 255 letters, digits and "-._~", and neither a UUID nor "detail"', _name)
TRAIT = matching("[A-Z0-9_]{1,255}", 'a standard trait, or CUSTOM_ and then capitals, digits and "_"', _trait)
TRAITS = set_of(TRAIT, 50)

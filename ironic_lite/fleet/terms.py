"""One term of a selector, and what it means for a value."""

import enum
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from oslo_utils import strutils

from ironic_lite import errors, states
from ironic_lite.caching import cached_property
from ironic_lite.fleet import fields, versions
from ironic_lite.objects.facts import Fact

_NUMBER = re.compile(r"-?[0-9]{1,30}(\.[0-9]{1,30})?")
_INTEGER = re.compile(r"-?[0-9]{1,30}")
_PROVISION_STATES = tuple(states.MACHINE.states)
# A misspelt value would select no node with "=", and every node with "!=".
_KNOWN_VALUES = {
    "provision_state": _PROVISION_STATES,
    "power_state": (states.POWER_ON, states.POWER_OFF, states.ERROR),
    "health": ("OK", "Warning", "Critical"),
}


class Operator(enum.StrEnum):
    EQUAL = "="
    NOT_EQUAL = "!="
    BELOW = "<"
    AT_MOST = "<="
    ABOVE = ">"
    AT_LEAST = ">="
    IN = "in"
    NOT_IN = "not in"


# The results of a comparison that satisfy each operator of order.
_ORDERS = {Operator.BELOW: (-1,), Operator.AT_MOST: (-1, 0), Operator.ABOVE: (1,), Operator.AT_LEAST: (0, 1)}


@dataclass(frozen=True)
class Pattern:
    """A value as a selector gives it: the pieces of text between its wildcards."""

    pieces: tuple[str, ...]

    @property
    def has_wildcard(self) -> bool:
        return len(self.pieces) > 1

    @cached_property
    def text(self) -> str:
        return "*".join(self.pieces)

    @cached_property
    def number(self) -> int | float | None:
        if not _NUMBER.fullmatch(self.text):
            return None
        return float(self.text) if "." in self.text else int(self.text)

    @cached_property
    def boolean(self) -> bool | None:
        return strutils.bool_from_string(self.text, default=None)

    @cached_property
    def time(self) -> datetime | None:
        try:
            moment = datetime.fromisoformat(self.text)
            return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
        except (ValueError, OverflowError):
            return None

    def fits(self, text: str) -> bool:
        """Without a regular expression, whose search could take very long with many wildcards."""
        if not self.has_wildcard:
            return text == self.text
        first, *middle, last = self.pieces
        position, end = len(first), len(text) - len(last)
        if position > end or not text.startswith(first) or not text.endswith(last):
            return False
        for piece in middle:
            position = text.find(piece, position, end)
            if position < 0:
                return False
            position += len(piece)
        return True


@dataclass(frozen=True)
class Term:
    field: fields.Field
    operator: Operator
    patterns: tuple[Pattern, ...]

    def __post_init__(self) -> None:
        for pattern in self.patterns:
            if problem := self._problem_with(pattern):
                raise errors.Invalid(f'"{self.field.name}" cannot be compared with "{pattern.text[:80]}": {problem}')

    def _problem_with(self, pattern: Pattern) -> str | None:
        kind = self.field.type
        if self.compares_order and (pattern.has_wildcard or kind is bool or not versions.sort_key(pattern.text)):
            return f'"{self.operator}" needs a number, a version, a name or a time, without a wildcard.'
        if pattern.pieces == ("", ""):
            return None
        if kind is bool and pattern.boolean is None:
            return "it is true or false."
        if kind is datetime and not pattern.has_wildcard and pattern.time is None:
            return "it is a time, such as 2026-01-31 or 2026-01-31T18:00:00Z."
        known = _KNOWN_VALUES.get(self.field.name)
        if known and self.compares_order:
            return "its values have no order."
        if known and not any(map(pattern.fits, known)):
            return f'it never has that value. Did you mean "{fields.nearest(pattern.text, known)}"?'
        return None

    @cached_property
    def is_negative(self) -> bool:
        return self.operator in (Operator.NOT_EQUAL, Operator.NOT_IN)

    @cached_property
    def compares_order(self) -> bool:
        return self.operator in _ORDERS

    @cached_property
    def is_about_firmware(self) -> bool:
        return self.field.root == Fact.FIRMWARE

    @cached_property
    def exact_texts(self) -> frozenset[str] | None:
        """The only texts that satisfy the comparison, before "!=" turns it round. None if they cannot be listed."""
        if self.compares_order or self.is_about_firmware or any(pattern.has_wildcard for pattern in self.patterns):
            return None
        return frozenset(pattern.text for pattern in self.patterns)

    def holds_for(self, value: Any) -> bool:
        """A list satisfies a comparison if one of its items does. A missing value satisfies only "!=" and "not in"."""
        found = any(map(self._is_satisfied_by, value)) if isinstance(value, list) else self._is_satisfied_by(value)
        return found != self.is_negative

    def _is_satisfied_by(self, value: Any) -> bool:
        if value is None:
            return False
        if self.exact_texts is not None and isinstance(value, str):
            return value in self.exact_texts
        if self.compares_order:
            return self._compare(value, self.patterns[0]) in _ORDERS[self.operator]
        return any(self._equals(value, pattern) for pattern in self.patterns)

    def _equals(self, value: Any, pattern: Pattern) -> bool:
        if pattern.has_wildcard:
            return pattern.fits(fields.as_text(value))
        if isinstance(value, bool):
            return value is pattern.boolean
        if isinstance(value, str) and not self.is_about_firmware:
            return value == pattern.text
        return self._compare(value, pattern) == 0

    def _compare(self, value: Any, pattern: Pattern) -> int | None:
        wanted: Any = None
        if isinstance(value, str):
            if self.is_about_firmware:
                return versions.compare_firmware(value, pattern.text)
            # As versions, -5 would be above 1.
            if not (_INTEGER.fullmatch(value) and isinstance(pattern.number, int)):
                return versions.compare(value, pattern.text)
            value, wanted = int(value), pattern.number
        elif isinstance(value, datetime):
            wanted = pattern.time
        elif isinstance(value, int | float) and not isinstance(value, bool):
            wanted = pattern.number
        return None if wanted is None else (value > wanted) - (value < wanted)

"""The operators of conditions. Their parameters are the arguments that a rule gives."""

import ipaddress
import math
import operator
import re
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

from ironic_lite import errors
from ironic_lite.rules.references import as_text

_LONGEST_PATTERN = 255
_LONGEST_SUBJECT = 4096
_LONGEST_MATCH = 1
_MOST_REPEATS = 100_000
_NUMBER = re.compile(r"-?[0-9]{1,30}(\.[0-9]{1,30})?")


def _number(value: Any) -> int | float | None:
    if isinstance(value, str) and (match := _NUMBER.fullmatch(value)):
        return float(value) if match[1] else int(value)
    return value if type(value) in (int, float) else None


def _holds(relation: Callable[[Any, Any], bool], left: Any, right: Any) -> bool:
    """Agents and operators write numbers both bare and as text, so 8 equals "8"."""
    if isinstance(left, str) != isinstance(right, str):
        numbers = _number(left), _number(right)
        if None not in numbers:
            left, right = numbers
        elif relation is operator.eq:
            left, right = as_text(left), as_text(right)
    try:
        return relation(left, right)
    except TypeError:
        return False


def _compare(relation: Callable[[Any, Any], bool], values: list[Any], force_strings: bool = False) -> bool:
    if not isinstance(values, list) or len(values) < 2:
        raise errors.Invalid('"values" must be a list of two or more')
    return all(_holds(relation, *pair) for pair in pairwise(map(as_text, values) if force_strings else values))


def _one_of(value: Any, values: list[Any]) -> bool:
    if not isinstance(values, list):
        raise errors.Invalid('"values" must be a list')
    return any(_holds(operator.eq, value, choice) for choice in values)


def _in_net(address: Any, subnet: Any) -> bool:
    try:
        network = ipaddress.ip_network(str(subnet), strict=False)
    except ValueError:
        raise errors.Invalid('"subnet" must be a network, such as 192.0.2.0/24') from None
    try:
        return ipaddress.ip_address(str(address)) in network
    except ValueError:
        return False


def _search(method: str, value: Any, regex: Any) -> bool:
    # Unlike re, it can be given a time limit, and lets other threads run.
    import regex as engine

    if not isinstance(regex, str) or len(regex) > _LONGEST_PATTERN:
        raise errors.Invalid(f'"regex" must be text of at most {_LONGEST_PATTERN} characters')
    try:
        re.compile(regex)
        # The engine unrolls counted repeats, and nested ones multiply.
        if math.prod(int(count) or 1 for count in re.findall(r"\{([0-9]+)", regex)) > _MOST_REPEATS:
            raise errors.Invalid(f'the counts of the repeats in "regex" must multiply to at most {_MOST_REPEATS}')
        pattern = engine.compile(regex)
    except (re.error, engine.error, OverflowError):
        raise errors.Invalid('"regex" is not a regular expression') from None
    if len(as_text(value)) > _LONGEST_SUBJECT:
        raise errors.Invalid(f"a regular expression takes a value of at most {_LONGEST_SUBJECT} characters")
    try:
        return value is not None and bool(
            getattr(pattern, method)(as_text(value), timeout=_LONGEST_MATCH, concurrent=True)
        )
    except TimeoutError:
        raise errors.Invalid(f"the regular expression takes more than {_LONGEST_MATCH} s on this value") from None


def _truth(value: Any) -> bool | None:
    if isinstance(value, str):
        return {"yes": True, "true": True, "no": False, "false": False}.get(value.lower())
    return None if isinstance(value, dict | list) else bool(value)


COMPARISONS = ("eq", "lt", "gt")
OPERATORS: dict[str, Callable[..., bool]] = {
    **{name: partial(_compare, getattr(operator, name)) for name in COMPARISONS},
    "one-of": _one_of,
    "in-net": _in_net,
    "matches": partial(_search, "fullmatch"),
    "contains": partial(_search, "search"),
    "is-empty": lambda value: value in (None, "", [], {}),
    "is-none": lambda value: value is None,
    "is-true": lambda value: _truth(value) is True,
    "is-false": lambda value: _truth(value) is False,
}

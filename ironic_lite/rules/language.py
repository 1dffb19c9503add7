"""Checking a rule when it is written, and running it."""

import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ironic_lite import errors
from ironic_lite.rules import actions, fields, references
from ironic_lite.rules.actions import ACTIONS, Subject
from ironic_lite.rules.operators import COMPARISONS, OPERATORS
from ironic_lite.schemas import record

Clause = dict[str, Any]  # a condition or an action

_MAX_LOOP_ITEMS = 1000
_CLAUSE = {"op": {"type": "string", "maxLength": 64}, "args": {"type": ["array", "object"]}}
_LOOP = {"type": ["array", "object", "string"], "maxItems": _MAX_LOOP_ITEMS}
_MULTIPLE: dict[str, Callable[[list[bool]], bool]] = {
    "any": any,
    "all": all,
    "first": lambda results: any(results[:1]),
    "last": lambda results: any(results[-1:]),
}
_LIST = {"type": "array", "maxItems": 100}
CONDITIONS_SCHEMA = _LIST | {"items": record(_CLAUSE, loop=_LOOP, multiple={"enum": list(_MULTIPLE)})}
ACTIONS_SCHEMA = _LIST | {"minItems": 1, "items": record(_CLAUSE, loop=_LOOP)}


def check(conditions: list[Clause], action_list: list[Clause]) -> None:
    """Check lists that already fit their schemas. What depends on a reference is checked when the rule runs."""
    for number, condition in enumerate(conditions, 1):
        with _errors_prefixed(f"Invalid condition {number}"):
            operator, arguments = _parse_condition(condition)
            _check_references(condition, {name: value for name, value in arguments.items() if name != "regex"})
            _try_operator(operator, condition, arguments)
    for number, action in enumerate(action_list, 1):
        with _errors_prefixed(f"Invalid action {number}"):
            arguments = _parse_action(action)[1]
            _check_references(action, arguments)
            for item in _literal_items(action):
                _check_action(action["op"], {name: _literal_value(value, item) for name, value in arguments.items()})


def run(rule: Mapping[str, Any], subject: Subject) -> bool:
    """Apply the rule's actions if all its conditions hold, and say whether they did."""
    scope = {name: getattr(subject, name) for name in references.ROOTS if name != "item"}
    title, hidden = f"The inspection rule {rule['uuid']}", rule["sensitive"]
    for number, condition in enumerate(rule["conditions"], 1):
        with _errors_prefixed(f"{title} failed in condition {number}", hidden):
            if not _holds(condition, scope):
                return False
    for number, action in enumerate(rule["actions"], 1):
        function, arguments = _parse_action(action)
        strict = action["op"] not in ("log", "fail")
        try:
            with _errors_prefixed(f"{title} failed in action {number}", hidden):
                for item in _loop_items(action, scope, strict):
                    function(subject, **references.expand(arguments, scope | item, strict=strict))
        except actions.Rejected as rejection:
            raise errors.StepFailed(f"{title} rejects the node: {rejection}") from None
    return True


@contextmanager
def _errors_prefixed(place: str, hidden: bool = False) -> Iterator[None]:
    try:
        yield
    except errors.Invalid as error:
        reason = "the reason is withheld, since the rule is sensitive" if hidden else error
        raise errors.Invalid(f"{place}: {reason}.") from None


def _parse_condition(condition: Clause) -> tuple[Callable[..., bool], dict[str, Any]]:
    name, given = condition["op"].strip().removeprefix("!").strip(), condition["args"]
    if name not in OPERATORS:
        raise errors.Invalid(f'the operator must be one of {", ".join(OPERATORS)}, with or without "!"')
    # A list may hold the values themselves, or `values` and then `force_strings`.
    if name in COMPARISONS and isinstance(given, list) and given:
        nested = isinstance(given[0], list) and all(isinstance(rest, bool) for rest in given[1:])
        given = given if nested else [given]
    return OPERATORS[name], _bind_arguments(name, OPERATORS[name], given)


def _parse_action(action: Clause) -> tuple[Callable[..., None], dict[str, Any]]:
    name = action["op"]
    if name == "api-call":
        raise errors.Invalid("api-call is not supported, as rules call no URL; listen to the notifications instead")
    if name not in ACTIONS:
        raise errors.Invalid(f"the action must be one of {', '.join(ACTIONS)}")
    return ACTIONS[name], _bind_arguments(name, ACTIONS[name], action["args"], skip=1)


def _bind_arguments(name: str, function: Callable[..., Any], given: Any, skip: int = 0) -> dict[str, Any]:
    parameters = list(inspect.signature(function).parameters.values())[skip:]
    signature = inspect.Signature(parameters)
    try:
        return dict((signature.bind(*given) if isinstance(given, list) else signature.bind(**given)).arguments)
    except TypeError:
        wanted = (each.name if each.default is each.empty else f"optionally {each.name}" for each in parameters)
        raise errors.Invalid(f"{name} takes the arguments {', '.join(wanted)}") from None


def _check_references(clause: Clause, arguments: dict[str, Any]) -> None:
    loop = clause.get("loop")
    if isinstance(loop, str) and not references.is_reference(loop):
        raise errors.Invalid('"loop" must be a list, or one reference to a list')
    outside = tuple(root for root in references.ROOTS if root != "item")
    references.check(loop, outside)
    references.check(arguments, references.ROOTS if loop else outside)


def _literal_items(clause: Clause) -> list[dict[str, Any]]:
    """A scope for each item that the rule lists in its loop, or one empty scope if it lists none."""
    loop = clause.get("loop")
    if not loop or isinstance(loop, str):
        return [{}]
    return [{"item": item} for item in (loop if isinstance(loop, list) else [loop])]


_UNKNOWN = object()


def _literal_value(value: Any, item: dict[str, Any]) -> Any:
    """An argument's value, if the rule alone decides it."""
    try:
        value = references.expand(value, item, strict=True)
    except errors.Invalid:
        return _UNKNOWN
    return _UNKNOWN if isinstance(value, dict | list) or "{" in str(value) else value


def _try_operator(operator: Callable[..., bool], condition: Clause, arguments: dict[str, Any]) -> None:
    placeholders = {"values": [0, 0], "subnet": "::/0"}
    for item in _literal_items(condition):
        trial = dict(arguments)
        if references.is_reference(trial.get("values")):
            trial["values"] = placeholders["values"]
        if "subnet" in trial:
            subnet = _literal_value(trial["subnet"], item)
            trial["subnet"] = placeholders["subnet"] if subnet is _UNKNOWN else subnet
        operator(**trial | _pattern(arguments, item))


def _pattern(arguments: dict[str, Any], item: dict[str, Any]) -> dict[str, Any]:
    """A pattern comes from the rule alone, never from what a server reports. Other braces are regex syntax."""
    if not isinstance(regex := arguments.get("regex"), str):
        return {}

    def replace(match: re.Match[str]) -> str:
        if not match[0].startswith("{item") or not item:
            raise errors.Invalid('"regex" can refer only to the items of a loop that the rule spells out')
        return references.as_text(references.expand(match[0], item, strict=True))

    return {"regex": re.sub(rf"\{{(?:{'|'.join(references.ROOTS)})\b[^{{}}]*+\}}", replace, regex)}


def _check_action(name: str, arguments: dict[str, Any]) -> None:
    known = {key: value for key, value in arguments.items() if value is not _UNKNOWN}
    if "level" in known:
        actions.log_level(known["level"])
    if name == "add-trait" and "name" in known:
        fields.trait(known["name"])
    if "path" in known:
        field, *inner = actions.keys_of(known["path"])
        if name.endswith("attribute"):
            noun = "port" if "-port-" in name else "node"
            fields.definition(noun, field)
            if name.startswith("set") and not inner and "value" in known:
                fields.checked(noun, field, known["value"])


def _loop_items(clause: Clause, scope: dict[str, Any], strict: bool = False) -> list[dict[str, Any]]:
    loop = clause.get("loop")
    if not loop:
        return [{}]
    found = references.expand(loop, scope, strict=strict and not isinstance(loop, str))
    found = [] if found is None else found if isinstance(found, list) else [found]
    if len(found) > _MAX_LOOP_ITEMS:
        raise errors.Invalid(f"a loop can have at most {_MAX_LOOP_ITEMS} items")
    return [{"item": item} for item in found]


def _holds(condition: Clause, scope: dict[str, Any]) -> bool:
    operator, arguments = _parse_condition(condition)
    negated = "!" in condition["op"]
    others = {name: value for name, value in arguments.items() if name != "regex"}
    literal_items = _literal_items(condition)
    results = [
        operator(
            **references.expand(others, scope | item) | _pattern(arguments, literal_items[index % len(literal_items)])
        )
        != negated
        for index, item in enumerate(_loop_items(condition, scope))
    ]
    return _MULTIPLE[condition.get("multiple", "any")](results)

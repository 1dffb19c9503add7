"""The actions of rules. Their parameters, after the first, are the arguments that a rule gives."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from ironic_lite import errors, identifiers
from ironic_lite.rules import fields
from ironic_lite.rules.references import as_text

_LEVELS = ("debug", "info", "warning", "error", "critical")
_MAX_PATH_PARTS = 10
_MAX_VALUE_BYTES = 2**20
_MAX_TRAITS = 50


@dataclass
class Subject:
    """The data that rules work on. They change it in place, except for the inventory, which they only read."""

    node: dict[str, Any]
    ports: list[dict[str, Any]]
    inventory: dict[str, Any]
    plugin_data: dict[str, Any]
    messages: list[tuple[str, str]] = field(default_factory=list)  # level, text


class Rejected(errors.StepFailed):
    """A rule's `fail` action ran."""


def keys_of(path: Any) -> list[str]:
    """Takes /extra/rack and extra.rack."""
    keys = (path.strip("/").split("/") if "/" in path else path.split(".")) if isinstance(path, str) else [""]
    if not all(keys) or len(keys) > _MAX_PATH_PARTS:
        raise errors.Invalid(f'"path" must be like /extra/rack, with at most {_MAX_PATH_PARTS} parts')
    return [key.replace("~1", "/").replace("~0", "~") for key in keys]


def log_level(level: Any) -> str:
    if str(level).lower() not in _LEVELS:
        raise errors.Invalid(f'"level" must be one of {", ".join(_LEVELS)}')
    return str(level).upper()


def _set(parent: dict[str, Any], key: str, value: Any) -> None:
    parent[key] = value


def _extend(parent: dict[str, Any], key: str, value: Any, unique: bool) -> None:
    if not isinstance(parent.setdefault(key, []), list):
        raise errors.Invalid("only a list can be extended")
    if not unique or value not in parent[key]:
        parent[key].append(value)


def _delete(parent: dict[str, Any], key: str) -> None:
    parent.pop(key, None)


def _edit(noun: str | None, document: dict[str, Any], path: Any, change: Callable[..., None], *given: Any) -> None:
    """`noun` is "node" or "port", whose fields are checked. It is None for plugin data, which may hold anything."""
    keys = keys_of(path)
    name, parent = keys[0], document
    if noun:
        fields.definition(noun, name)
        if name not in document:
            raise errors.Invalid(f'a {noun} has no field "{name[:80]}"')
    for key in keys[:-1]:
        parent = parent.get(key, {}) if change is _delete else parent.setdefault(key, {})
        if not isinstance(parent, dict):
            raise errors.Invalid("the path leads through something that is not an object")
    change(parent, keys[-1], *given)
    if noun:
        document[name] = fields.checked(noun, name, document.get(name, fields.empty(noun, name)))
    if len(json.dumps(document.get(name))) > _MAX_VALUE_BYTES:
        raise errors.Invalid(f'"{name[:80]}" would be over the limit of 1 MiB')


def _find_port(subject: Subject, port_id: Any) -> dict[str, Any]:
    wanted = identifiers.uuid_or_none(port_id) or identifiers.mac_or_none(port_id)
    for port in subject.ports:
        if wanted in (port["uuid"], port["address"]):
            return port
    raise errors.Invalid('"port_id" is not the UUID or address of a port of this node')


def _set_capability(subject: Subject, name: Any, value: Any) -> None:
    if not re.fullmatch(r"[^,:]+:[^,]*", f"{name}:{as_text(value)}") or ":" in str(name):
        raise errors.Invalid('a capability cannot have "," in it, or ":" in its name')
    properties = subject.node["properties"]
    current = properties.get("capabilities") or ""
    try:
        if isinstance(current, str) and current.lstrip().startswith("{"):
            current = json.loads(current)
        elif isinstance(current, str):
            parts = (pair.split(":", 1) for pair in current.split(",") if pair.strip())
            current = {key.strip(): item.strip() for key, item in parts}
    except ValueError:
        raise errors.Invalid('the capabilities of the node are not "key:value,key:value"') from None
    pairs = (current | {str(name): value}).items()
    properties["capabilities"] = ",".join(f"{key}:{as_text(item)}" for key, item in pairs if item is not None)


def _add_trait(subject: Subject, name: Any) -> None:
    _extend(subject.node, "traits", fields.trait(name), unique=True)
    if len(subject.node["traits"]) > _MAX_TRAITS:
        raise errors.Invalid(f"a node can have at most {_MAX_TRAITS} traits")


def _remove_trait(subject: Subject, name: Any) -> None:
    subject.node["traits"] = [trait for trait in subject.node["traits"] if trait != name]


def _fail(subject: Subject, msg: Any) -> None:
    raise Rejected(as_text(msg))


_edit_node, _edit_port, _edit_plugin_data = partial(_edit, "node"), partial(_edit, "port"), partial(_edit, None)

ACTIONS: dict[str, Callable[..., None]] = {
    "fail": _fail,
    "log": lambda subject, msg, level="info": subject.messages.append((log_level(level), as_text(msg))),
    "set-attribute": lambda subject, path, value: _edit_node(subject.node, path, _set, value),
    "extend-attribute": lambda subject, path, value, unique=False: _edit_node(
        subject.node, path, _extend, value, unique
    ),
    "del-attribute": lambda subject, path: _edit_node(subject.node, path, _delete),
    "set-port-attribute": lambda subject, port_id, path, value: _edit_port(
        _find_port(subject, port_id), path, _set, value
    ),
    "extend-port-attribute": lambda subject, port_id, path, value, unique=False: _edit_port(
        _find_port(subject, port_id), path, _extend, value, unique
    ),
    "del-port-attribute": lambda subject, port_id, path: _edit_port(_find_port(subject, port_id), path, _delete),
    "set-plugin-data": lambda subject, path, value: _edit_plugin_data(subject.plugin_data, path, _set, value),
    "extend-plugin-data": lambda subject, path, value, unique=False: _edit_plugin_data(
        subject.plugin_data, path, _extend, value, unique
    ),
    "unset-plugin-data": lambda subject, path: _edit_plugin_data(subject.plugin_data, path, _delete),
    "set-capability": _set_capability,
    "unset-capability": lambda subject, name: _set_capability(subject, name, None),
    "add-trait": _add_trait,
    "remove-trait": _remove_trait,
}

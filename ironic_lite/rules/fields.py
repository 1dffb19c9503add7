"""The fields that rules may set, and the values that those take. An operator could patch each of them."""

import re
from typing import Any

from ironic_lite import errors, identifiers
from ironic_lite.objects import network_data
from ironic_lite.schemas import Schema, record


def _text(longest: int = 255) -> dict[str, Any]:
    description = f"text of at most {longest} characters, without NUL"
    return {"type": ["string", "null"], "maxLength": longest, "pattern": r"^[^\x00]*$", "description": description}


def _matching(pattern: str, description: str, *other_types: str) -> dict[str, Any]:
    return {"type": ["string", *other_types], "pattern": rf"^(?a:{pattern})\Z", "description": description}


_OBJECT = {"type": "object"}
_FLAG = {"type": "boolean"}
_NAME = _matching(r"(?!(\.|\.\.|detail)\Z)[\w.~-]{1,255}", 'up to 255 letters, digits and "-._~"', "null")
_COUNT = _matching(r"[0-9]*(\.[0-9]+)?", "a number that is not negative", "number", "null") | {"minimum": 0}
_INTERFACE = re.compile("[a-z]+_interface")

FIELDS: dict[str, dict[str, dict[str, Any]]] = {
    "node": {
        "name": _NAME,
        "description": _text(4096),
        "driver": _matching(r"[\w.-]{1,255}", "the name of a hardware type"),
        "*_interface": _text(64),
        **dict.fromkeys(("driver_info", "instance_info", "extra"), _OBJECT),
        "properties": _OBJECT
        | {
            "properties": dict.fromkeys(("cpus", "memory_mb", "local_gb"), _COUNT)
            | {"capabilities": {"type": ["string", "object", "null"]}}
        },
        "network_data": network_data.SCHEMA,
        "resource_class": _text(80),
        "conductor_group": _matching(r"[a-z0-9_.-]{0,255}", 'up to 255 small letters, digits and "-._"'),
        **dict.fromkeys(("shard", "owner", "lessee"), _text()),
        **dict.fromkeys(("maintenance", "retired"), _FLAG),
        **dict.fromkeys(("maintenance_reason", "retired_reason"), _text(4096)),
        "automated_clean": {"type": ["boolean", "null"]},
    },
    "port": {
        "name": _NAME,
        "description": _text(),
        "extra": _OBJECT,
        "pxe_enabled": _FLAG,
        "physical_network": _text(64) | {"minLength": 1},
        "vendor": _text(32),
        "category": _text(80),
        "local_link_connection": record(
            None,
            switch_id=_matching(r"([0-9a-f]{2}:){5}[0-9a-f]{2}|[0-9a-f]{16}", "a MAC address or a datapath ID"),
            network_type={"enum": ["managed", "unmanaged"]},
            **dict.fromkeys(("port_id", "switch_info", "hostname"), _text()),
        ),
    },
}


def definition(noun: str, name: str) -> dict[str, Any]:
    fields = FIELDS[noun]
    found = fields.get("*_interface" if _INTERFACE.fullmatch(name) else name)
    if found is None:
        raise errors.Invalid(f'rules cannot set "{name[:80]}" of a {noun}, only {", ".join(fields)}')
    return found


def empty(noun: str, name: str) -> Any:
    kind = definition(noun, name)["type"]
    return None if "null" in kind else {"object": {}, "boolean": name == "pxe_enabled"}.get(str(kind), "")


def checked(noun: str, name: str, value: Any) -> Any:
    """Check `value`, and return it in the form that is stored."""
    schema = definition(noun, name)
    if "boolean" in schema["type"] and isinstance(value, str):
        value = {"true": True, "false": False}.get(value.lower(), value)
    elif "string" in schema["type"] and type(value) is int:
        value = str(value)
    try:
        Schema(schema).check(value, name)
    except errors.Invalid as error:
        # The message becomes part of a longer sentence, so it loses its capital and its full stop.
        raise errors.Invalid(f"i{str(error)[1:-1]}") from None
    if name == "name" and identifiers.uuid_or_none(value):
        raise errors.Invalid("a name cannot be a UUID")
    return value


def trait(name: Any) -> str:
    import os_traits

    if not isinstance(name, str) or not (
        re.fullmatch("CUSTOM_[A-Z0-9_]{1,248}", name) or name in os_traits.get_traits()
    ):
        raise errors.Invalid('a trait must be a standard one, or CUSTOM_ and then capitals, digits and "_"')
    return name

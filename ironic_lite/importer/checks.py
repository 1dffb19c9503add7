"""Checks an entry's values as the service would, and puts them in the form that the service stores."""

import json
import re
from collections.abc import Iterator
from typing import Any

import jsonschema

from ironic_lite import identifiers, redaction
from ironic_lite.importer.document import Item, is_secret
from ironic_lite.importer.fleet import Entry, Fleet
from ironic_lite.importer.remote import Target

_TRAITS: dict[str, Any] = {"type": "array", "maxItems": 50, "items": {"type": "string", "maxLength": 255}}
_BOOLEANS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}
_TYPES = {"object": "a mapping", "array": "a list", "string": "text"}
# A file gives these by nesting a port inside its node or its port group.
_SET_BY_NESTING = ("node_uuid", "portgroup_uuid")
# The API's limits on a request, less the room that a patch takes around a value.
_DEEPEST = 23
_LARGEST_BYTES = 1_000_000


def _ascii_pattern(validator: Any, pattern: str, value: Any, _schema: Any) -> Iterator[jsonschema.ValidationError]:
    """In JSON Schema, and in the service, a word character is an ASCII one. In Python it may be of any script."""
    if validator.is_type(value, "string") and not re.search(pattern, value, re.ASCII):
        yield jsonschema.ValidationError("It does not match.")


_Validator = jsonschema.validators.extend(jsonschema.Draft202012Validator, {"pattern": _ascii_pattern})


def _depth(value: Any) -> int:
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)


def mac(text: str) -> str | None:
    """Takes the API's forms, and also spaces, groups of four or six digits, and missing leading zeros."""
    groups = re.split(r"[\s:.-]+", text.strip())
    if len(groups) == 6 and all(groups):
        groups = [group.zfill(2) for group in groups]
    return identifiers.mac_or_none("".join(groups)) if len(set(map(len, groups))) == 1 else None


class Checks:
    def __init__(self, kind: str, target: Target, fleet: Fleet) -> None:
        self.kind, self.fleet = kind, fleet
        self.schemas = target.schemas(kind) | ({"traits": _TRAITS} if kind == "nodes" else {})
        self.validators = {name: _Validator(schema) for name, schema in self.schemas.items()}

    def apply(self, entry: Entry) -> None:
        """A field that is unknown or wrong is reported and taken out."""
        if self.kind == "ports" and "address" not in entry.fields:
            self.fleet.report.problem(entry.place, "The port has no MAC address.")
        for name, item in list(entry.fields.items()):
            before = len(self.fleet.report.problems)
            if name not in self.schemas or name in _SET_BY_NESTING:
                self.fleet.note_unused({name: entry.fields.pop(name)})
                continue
            entry.fields[name] = item = self._normalised(name, item)
            self._check_schema(name, item)
            if len(self.fleet.report.problems) == before:
                self._check_rules(name, item)
            if len(self.fleet.report.problems) > before:
                del entry.fields[name]
        self._check_whole(entry)

    def _check_whole(self, entry: Entry) -> None:
        problem = self.fleet.report.problem
        if len(json.dumps(entry.body())) > _LARGEST_BYTES:
            problem(entry.place, f"This entry is larger than the {_LARGEST_BYTES:,} bytes that the API takes.")
        if entry.get("retired_reason") and not entry.get("retired"):
            problem(entry.place_of("retired_reason"), "retired_reason needs retired to be true.")

    def _normalised(self, name: str, item: Item) -> Item:
        types = self.schemas[name].get("type", ())
        if name == "local_link_connection" and isinstance(item.value, dict):
            return item.with_value({key: part.with_value(part.text) for key, part in item.value.items()})
        if item.text is None or "string" not in types:
            return item
        text = item.text if name == "description" else item.text.strip()
        if "boolean" in types:
            return item.with_value(_BOOLEANS.get(text.lower(), text))
        return item.with_value(text.lower() if name == "conductor_group" else text)

    def _check_schema(self, name: str, item: Item) -> None:
        # The library's messages quote the value.
        for error in self.validators[name].iter_errors(item.plain(name)):
            found = item
            for key in error.path:
                found = found.value[key]
            schema: Any = error.schema
            rule = f"within its {error.validator} of {error.validator_value}"
            if error.validator == "type":
                rule = _TYPES.get(str(error.validator_value), f"of the type {error.validator_value}")
            elif error.validator == "additionalProperties":
                rule = f"a mapping with only these keys: {', '.join(schema['properties'])}"
            path = ".".join(map(str, (name, *error.path)))
            self.fleet.report.problem(found.place, f"{path} must be {schema.get('description', rule)}.")

    def _check_rules(self, name: str, item: Item) -> None:
        """What the service checks beyond its schemas."""
        schema, problem = self.schemas[name], self.fleet.report.problem
        value = item.plain(name)
        if isinstance(value, str) and "\0" in value:
            problem(item.place, f"{name} must not contain NUL.")
        elif _depth(value) > _DEEPEST:
            problem(item.place, f"{name} is nested more than {_DEEPEST} levels deep.")
        elif name == "address" or schema.get("format") == "uuid":
            item.value = mac(item.value) if name == "address" else identifiers.uuid_or_none(item.value)
            if not item.value:
                problem(item.place, f"This is not {schema['description']}.")
        elif "boolean" in schema.get("type", ()) and not isinstance(item.value, bool):
            problem(item.place, f"{name} must be true or false.")
        elif name == "name" and (
            identifiers.uuid_or_none(item.value) or item.value in (".", "..", "detail", "validate")
        ):
            problem(item.place, 'A name cannot be a UUID, "detail", "validate" or only dots.')
        elif name == "traits":
            import os_traits

            for trait in item.value:
                if (
                    not re.fullmatch("CUSTOM_[A-Z0-9_]+", str(trait.value))
                    and trait.value not in os_traits.get_traits()
                ):
                    problem(trait.place, 'A trait is a standard one, or CUSTOM_ and then capitals, digits and "_".')
        elif name == "local_link_connection":
            self._check_link(item)
        elif name == "properties" and (found := item.value.get("capabilities")):
            pairs = filter(str.strip, (found.text or "").split(","))
            if not all(":" in pair for pair in pairs):
                problem(found.place, 'capabilities must be a mapping, or "key:value,key:value".')
        for key, part in item.walk():
            if is_secret(key) and part.value == redaction.MASK:
                problem(part.place, f"{key} is the mask that an API shows in its place. Put the real one here.")
            elif key.endswith("password") and isinstance(part.value, dict | list):
                problem(part.place, f"{key} must be text. Put it in quotes.")

    def _check_link(self, item: Item) -> None:
        link = item.value
        complete = "port_id" in link and link.keys() & {"switch_id", "hostname"}
        if link and not complete and item.plain().get("network_type") != "unmanaged":
            self.fleet.report.problem(item.place, "local_link_connection needs port_id with switch_id or hostname.")
        if switch := link.get("switch_id"):
            switch.value = mac(switch.value) or switch.value.lower()
            if not (mac(switch.value) or re.fullmatch("[0-9a-f]{16}", switch.value)):
                self.fleet.report.problem(switch.place, "switch_id must be a MAC address, or 16 hex digits.")

"""JSON Patch, with the operations add, replace and remove."""

import copy
from dataclasses import dataclass
from typing import Any

import jsonpatch
import jsonpointer

from ironic_lite import errors, schemas
from ironic_lite.api import bodies, values

_CHANGES = {"add": jsonpatch.AddOperation, "replace": jsonpatch.ReplaceOperation, "remove": jsonpatch.RemoveOperation}

BODY = values.Kind(
    {
        "type": "array",
        "maxItems": 1000,
        "items": schemas.record(
            {
                "op": {"enum": list(_CHANGES)},
                "path": {
                    "type": "string",
                    "maxLength": 1024,
                    "pattern": "^/",
                    "description": 'a path, as "/extra/rack"',
                },
            },
            value={},
        ),
    }
)


@dataclass(frozen=True)
class Operation:
    op: str
    path: str
    value: Any
    field: str
    nested: bool


def parse(patch: list[dict[str, Any]]) -> list[Operation]:
    operations = []
    for entry in patch:
        if entry["op"] != "remove" and "value" not in entry:
            raise errors.Invalid(f'The operation "{entry["op"]}" at {entry["path"]} needs a value.')
        path = entry["path"]
        # The result is checked too, but many operations could first nest it too deep to be copied or encoded.
        if path.count("/") - 1 > bodies.DEEPEST:
            raise errors.Invalid(f"The path {path[:80]} is nested more than {bodies.DEEPEST} levels deep.")
        field, slash, _ = path[1:].partition("/")
        operations.append(Operation(entry["op"], path, entry.get("value"), field, bool(slash)))
    return operations


def apply(operations: list[Operation], current: dict[str, Any]) -> dict[str, Any]:
    """The new values of the fields in `current`. A field always exists, so removing it makes it None."""
    document = copy.deepcopy(current)
    for operation in operations:
        value = copy.deepcopy(operation.value)
        if not operation.nested:
            document[operation.field] = None if operation.op == "remove" else value
            continue
        try:
            change = _CHANGES[operation.op]({"op": operation.op, "path": operation.path, "value": value})
            parent, _ = change.pointer.to_last(document)
            if not isinstance(parent, dict | list):
                raise LookupError
            change.apply(document)
        except (jsonpatch.JsonPatchException, jsonpointer.JsonPointerException, LookupError, TypeError):
            # Their own messages quote the document, secrets included.
            raise errors.Invalid(f"The patch cannot {operation.op} {operation.path}: there is no such place.") from None
    return document

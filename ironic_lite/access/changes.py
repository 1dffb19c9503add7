"""What a write does to a record, as the audit trail shows it: before and after, masked, and of bounded size."""

import re
from functools import cache
from typing import Any

import msgspec
import orjson

from ironic_lite import redaction
from ironic_lite.db.columns import SecretText
from ironic_lite.db.watching import Action
from ironic_lite.objects import Record

_NOT_SHOWN = frozenset({"uuid", "created_at", "updated_at"})
# Values are masked inside the transaction, which holds up other writers. So a large one is only named.
_LARGEST_VALUE = 8 * 1024
_LARGEST_OBJECT = 32 * 1024
_MOST_KEYS = 256
_ABSENT = object()
# The secrets in these have no name to know them by: a script, a hook's path, an inspection rule's arguments.
_OPAQUE_KEYS = ("user_data", "before_url", "after_url", "conditions", "actions")
_OPAQUE_HINT = re.compile(rb'\?|"(?:%b)":' % "|".join(_OPAQUE_KEYS).encode())
_URL_WITH_QUERY = re.compile(r"(\s*+https?://[^?]*+\?).+", re.IGNORECASE | re.DOTALL)


def describe(record: Record, action: Action) -> bytes | None:
    """One item of `changes`, as JSON. None if the write changes nothing that users see."""
    kind: type = type(record)
    before: orjson.Fragment | None
    after: orjson.Fragment | None
    hidden = _hidden_fields(kind)
    if action == "update":
        shown = {name: value for name, value in record.changes().items() if name not in hidden}
        if not shown:
            return None
        pairs = {name: _differing(record.stored(name), value) for name, value in shown.items()}
        before, after = (_of_record(kind, {name: pair[side] for name, pair in pairs.items()}) for side in (0, 1))
    else:
        filled = {
            name: value for name, value in record.values().items() if name not in hidden and (value or value == 0)
        }
        whole = _of_record(kind, filled)
        before, after = (None, whole) if action == "create" else (whole, None)
    return orjson.dumps(
        {"resource": record.noun, "uuid": record.uuid, "action": action, "before": before, "after": after}
    )


@cache
def _hidden_fields(kind: type[Record]) -> frozenset[str]:
    """A Struct is the service's own working state, and may hold secrets under any name."""
    structs = {name for name, field_type in kind.field_types.items() if isinstance(field_type, msgspec.StructMeta)}
    return _NOT_SHOWN | kind.internal | structs


def _of_record(kind: type, fields: dict[str, Any]) -> orjson.Fragment:
    return masked(fields | {name: redaction.MASK for name in _secret_texts(kind) if fields.get(name)})


@cache
def _secret_texts(kind: type[Record]) -> list[str]:
    return [column.name for column in kind.table.c if isinstance(column.type, SecretText)]


def _differing(before: Any, after: Any) -> tuple[Any, Any]:
    """Of two objects, only the keys that differ."""
    # Whether "value" is a secret depends on the key "name" beside it.
    if not (isinstance(before, dict) and isinstance(after, dict)) or "value" in before or "value" in after:
        return before, after
    return _not_in(before, after), _not_in(after, before)


def _not_in(ours: dict[str, Any], theirs: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in ours.items() if not _is_same(value, theirs.get(key, _ABSENT))}


def _is_same(one: Any, other: Any) -> bool:
    # In Python, 1 equals True.
    return type(one) is type(other) and one == other


def masked(fields: dict[str, Any]) -> orjson.Fragment:
    encoded = _encode(fields)
    if len(encoded) > _LARGEST_VALUE:
        encoded = _encode(_bounded(fields, levels=2))
    if redaction.suspect(encoded.decode()):
        encoded = _encode(redaction.data(orjson.loads(encoded)))
    if _OPAQUE_HINT.search(encoded):
        encoded = _encode(_without_opaque_values(orjson.loads(encoded)))
    return orjson.Fragment(encoded)


def _without_opaque_values(value: Any) -> Any:
    """The trail is kept long and in clear, so it also goes without the query of a URL, which may be its signature."""
    if isinstance(value, dict):
        return {
            key: redaction.MASK if item and key in _OPAQUE_KEYS else _without_opaque_values(item)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [_without_opaque_values(item) for item in value]
    if isinstance(value, str) and (url := _URL_WITH_QUERY.match(value)):
        return url[1] + redaction.MASK
    return value


def _bounded(value: Any, levels: int) -> Any:
    if (size := len(_encode(value))) <= _LARGEST_VALUE:
        return value
    if isinstance(value, dict) and levels and len(value) <= _MOST_KEYS:
        smaller = {key: _bounded(item, levels - 1) for key, item in value.items()}
        if len(_encode(smaller)) <= _LARGEST_OBJECT:
            return smaller
    return f"** {size} bytes, too large to record **"


def _encode(value: Any) -> bytes:
    return orjson.dumps(value, msgspec.to_builtins, orjson.OPT_NAIVE_UTC)

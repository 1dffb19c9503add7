"""References such as {inventory[cpu][count]} and {node.name}. They only index JSON data."""

import json
import re
from collections.abc import Mapping
from typing import Any

from ironic_lite import errors, redaction

ROOTS = ("node", "ports", "inventory", "plugin_data", "item")
_LONGEST_TEXT = 65536
_TOKEN = re.compile(r"\{\{|\}\}|\{([A-Za-z_]\w*+)([^{}]*+)\}", re.ASCII)
_KEY = re.compile(r"\.([\w-]++)|\[([^\[\]]++)\]")
_MISSING = object()


def as_text(value: Any) -> str:
    return json.dumps(value) if isinstance(value, dict | list) else str(value)


def is_reference(value: Any) -> bool:
    match = _TOKEN.fullmatch(value) if isinstance(value, str) else None
    return bool(match and match[1])


def check(value: Any, roots: tuple[str, ...]) -> None:
    if isinstance(value, dict | list):
        for part in [*value, *value.values()] if isinstance(value, dict) else value:
            check(part, roots)
    elif isinstance(value, str):
        for match in _TOKEN.finditer(value):
            if match[1] and (match[1] not in roots or _KEY.sub("", match[2])):
                raise errors.Invalid(
                    f"a reference must start with one of {', '.join(roots)} and go on with [key] or .key; "
                    "write {{ and }} for plain braces"
                )


def expand(value: Any, scope: Mapping[str, Any], *, strict: bool = False) -> Any:
    """Text that is one reference becomes the value itself. What a reference gives is never expanded again.

    A reference to nothing gives None and one to a secret gives the mask; with `strict`, both are errors.
    """
    if isinstance(value, dict):
        return {
            as_text(expand(key, scope, strict=strict)): expand(part, scope, strict=strict)
            for key, part in value.items()
        }
    if isinstance(value, list):
        return [expand(part, scope, strict=strict) for part in value]
    if not isinstance(value, str):
        return value
    whole = _TOKEN.fullmatch(value)
    if whole and whole[1]:
        return _resolve(whole, scope, strict)
    added = 0

    def replace(match: re.Match[str]) -> str:
        nonlocal added
        text = as_text(_resolve(match, scope, strict)) if match[1] else match[0][0]
        added += len(text)
        if added > _LONGEST_TEXT:
            raise errors.Invalid(f"its references make a text of over {_LONGEST_TEXT} characters")
        return text

    return _TOKEN.sub(replace, value)


def _resolve(match: re.Match[str], scope: Mapping[str, Any], strict: bool) -> Any:
    # A loop's item is the rule's own text, or was masked when the loop was expanded.
    masking = match[1] != "item"
    value = scope.get(match[1], _MISSING)
    for dotted, bracketed in _KEY.findall(match[2]):
        value = _child(value, dotted or bracketed.strip("'\""), masking)
    if value is _MISSING:
        if strict:
            raise errors.Invalid(f"{match[0][:200]} refers to nothing")
        return None
    shown = redaction.data(value) if masking else json.loads(json.dumps(value))
    if strict and redaction.MASK in as_text(shown):
        raise errors.Invalid(f"{match[0][:200]} holds a secret, which rules cannot read")
    return shown


def _child(parent: Any, key: str, masking: bool) -> Any:
    if parent == redaction.MASK:
        return parent
    if isinstance(parent, list) and re.fullmatch(r"-?[0-9]{1,9}", key) and -len(parent) <= int(key) < len(parent):
        return parent[int(key)]
    if not isinstance(parent, dict) or key not in parent:
        return _MISSING
    secret = masking and redaction.data({"name": parent.get("name"), key: ""})[key] == redaction.MASK
    return redaction.MASK if secret and not isinstance(parent[key], bool | None) else parent[key]

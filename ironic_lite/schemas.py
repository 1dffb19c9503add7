"""JSON Schema checks whose messages name the place and the rule, and never repeat the value."""

from typing import Any

from ironic_lite import errors
from ironic_lite.caching import cached_property


class Schema:
    def __init__(self, definition: dict[str, Any]) -> None:
        self.definition = definition

    @cached_property
    def _validator(self) -> Any:
        import jsonschema

        return jsonschema.Draft202012Validator(self.definition)

    def check(self, value: Any, subject: str) -> None:
        error = next(self._validator.iter_errors(value), None)
        if error is not None:
            place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in error.absolute_path)
            raise errors.Invalid(f"Invalid {subject}{place}: {_describe(error)}.")


def record(required: dict[str, Any] | None = None, **optional: Any) -> dict[str, Any]:
    """The schema of an object that has these keys and no others."""
    required = required or {}
    return {
        "type": "object",
        "properties": required | optional,
        "required": list(required),
        "additionalProperties": False,
    }


def _describe(error: Any) -> str:
    rule, limit = error.validator, error.validator_value
    if rule in ("required", "additionalProperties", "dependentRequired"):
        return str(error.message)[:300]
    if "description" in error.schema:
        return f"it must be {error.schema['description']}"
    if rule == "type":
        return f"it must be of type {limit if isinstance(limit, str) else ' or '.join(limit)}"
    if rule == "enum":
        return f"it must be one of {', '.join(map(str, limit))}"
    return f'it must keep to "{rule}": {limit}'

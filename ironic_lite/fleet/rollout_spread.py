"""Nodes' values of the field that a rollout is spread by."""

from collections.abc import Iterable
from typing import Any

from ironic_lite.db import fact_values
from ironic_lite.fleet import fields, selection


def as_value(found: Any) -> str:
    """Nodes without a value could all be in one rack, so they count as having the same, empty one."""
    return "" if found is None else fact_values.as_text(fields.as_text(found))


def current_values(spread_by: str | None, node_uuids: Iterable[str]) -> dict[str, str]:
    """By UUID. A node that is left out has the empty value."""
    found = selection.values_of([fields.parse(spread_by)], node_uuids) if spread_by else {}
    return {node_uuid: as_value(value) for node_uuid, (value,) in found.items()}

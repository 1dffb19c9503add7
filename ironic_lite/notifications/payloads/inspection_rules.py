from typing import Any

from ironic_lite import redaction
from ironic_lite.notifications import masking
from ironic_lite.notifications.payloads.base import CRUD, Payload, text_fields
from ironic_lite.objects import Record
from ironic_lite.objects.inspection_rules import InspectionRule


class InspectionRuleCRUDPayload(
    Payload,
    of=InspectionRule,
    actions=CRUD,
    columns=("actions", "conditions", "description", "phase", "priority", "sensitive"),
    extras=text_fields("scope"),
):
    VERSION = "1.0"

    @classmethod
    def primitive(cls, record: Record, extras: dict[str, Any]) -> dict[str, Any]:
        assert isinstance(record, InspectionRule)
        # The stored flag counts too, since a refused change is reported as it was meant.
        sensitive = record.sensitive or record.stored("sensitive")
        clauses = {"conditions": record.conditions, "actions": record.actions}
        shown = {} if sensitive else masking.masked(clauses, _hide_if_secret_is_named)
        hidden = [name for name in clauses if shown.get(name) is None]
        return super().primitive(record, {"scope": None} | dict.fromkeys(hidden) | extras)


def _hide_if_secret_is_named(clauses: Any) -> Any:
    """A path such as /driver_info/ipmi_password stands apart from its value, where the redactor cannot pair them."""
    return None if _names_secret(clauses) else clauses


def _names_secret(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(_names_secret, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and redaction.is_secret_name(value)

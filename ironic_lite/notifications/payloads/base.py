"""What all payloads share."""

from datetime import datetime
from typing import Any, ClassVar

from oslo_versionedobjects import base, fields

from ironic_lite import redaction
from ironic_lite.objects import Record
from ironic_lite.objects.base import field_for

# (record type, action): (the resource's name in event types, payload)
_BY_EVENT: dict[tuple[type[Record], str], tuple[str, type["Payload"]]] = {}
CRUD = ("create", "update", "delete")


class Payload(base.VersionedObject):
    """Subclass with the record type, the actions that it reports, and the columns and extras it carries."""

    OBJ_SERIAL_NAMESPACE = "ironic_object"
    OBJ_PROJECT_NAMESPACE = "ironic"

    columns: ClassVar[tuple[str, ...]]

    def __init_subclass__(
        cls,
        of: type[Record],
        actions: tuple[str, ...],
        columns: tuple[str, ...],
        extras: dict[str, Any] | None = None,
    ) -> None:
        cls.columns = ("uuid", "created_at", "updated_at", *columns)
        cls.fields = {name: field_for(of.table.c[name]) for name in cls.columns} | (extras or {})
        base.VersionedObjectRegistry.register(cls)
        for action in actions:
            _BY_EVENT[of, action] = (of.__name__.lower(), cls)

    @classmethod
    def primitive(cls, record: Record, extras: dict[str, Any]) -> dict[str, Any]:
        """What `obj_to_primitive` gives, without building the object first."""
        values = record.values()
        return {
            "ironic_object.name": cls.obj_name(),
            "ironic_object.namespace": cls.OBJ_PROJECT_NAMESPACE,
            "ironic_object.version": cls.VERSION,
            "ironic_object.data": {name: _on_the_wire(name, values[name]) for name in cls.columns} | extras,
        }


def _on_the_wire(name: str, value: Any) -> Any:
    if isinstance(value, datetime):
        return value.isoformat(timespec="seconds") + "Z"
    if value and (isinstance(value, dict | list) or name in _FREE_TEXT):
        return redaction.data(value)
    return value


def for_event(record: Record, action: str) -> tuple[str, type[Payload]]:
    return _BY_EVENT[type(record), action]


def text_fields(*names: str) -> dict[str, Any]:
    return {name: fields.StringField(nullable=True) for name in names}


_FREE_TEXT = frozenset({"description", "last_error", "maintenance_reason", "protected_reason", "retired_reason"})

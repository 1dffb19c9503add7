"""What all payloads share."""

from typing import Any, ClassVar

from oslo_versionedobjects import base, fields

from ironic_lite.notifications import masking
from ironic_lite.objects import Record
from ironic_lite.objects.base import JsonField, field_for

CRUD = ("create", "update", "delete")
_FREE_TEXT = frozenset({"description", "last_error", "maintenance_reason", "protected_reason", "retired_reason"})


class Payload(base.VersionedObject):
    """Subclass with the record type, the actions that it reports, and the columns and extras it carries."""

    OBJ_SERIAL_NAMESPACE = "ironic_object"
    OBJ_PROJECT_NAMESPACE = "ironic"

    record_type: ClassVar[type[Record]]
    # The resource's name in event types.
    resource: ClassVar[str]
    reported_actions: ClassVar[tuple[str, ...]]
    columns: ClassVar[tuple[str, ...]]
    _times: ClassVar[list[str]]
    _masked: ClassVar[list[str]]

    def __init_subclass__(
        cls,
        of: type[Record],
        actions: tuple[str, ...],
        columns: tuple[str, ...],
        extras: dict[str, Any] | None = None,
    ) -> None:
        cls.record_type, cls.resource, cls.reported_actions = of, of.__name__.lower(), actions
        cls.columns = ("uuid", "created_at", "updated_at", *columns)
        cls.fields = {name: field_for(of.table.c[name]) for name in cls.columns} | (extras or {})
        cls._times = [name for name in cls.columns if isinstance(cls.fields[name], fields.DateTimeField)]
        cls._masked = [name for name in cls.columns if isinstance(cls.fields[name], JsonField) or name in _FREE_TEXT]
        base.VersionedObjectRegistry.register(cls)

    @classmethod
    def primitive(cls, record: Record, extras: dict[str, Any]) -> dict[str, Any]:
        """What `obj_to_primitive` gives, without building the object first."""
        values = record.values()
        data = {name: values[name] for name in cls.columns}
        for name in cls._times:
            data[name] = data[name] and data[name].isoformat(timespec="seconds") + "Z"
        data |= masking.masked({name: data[name] for name in cls._masked} | extras)
        return {
            "ironic_object.name": cls.obj_name(),
            "ironic_object.namespace": cls.OBJ_PROJECT_NAMESPACE,
            "ironic_object.version": cls.VERSION,
            "ironic_object.data": data,
        }


def text_fields(*names: str) -> dict[str, Any]:
    return {name: fields.StringField(nullable=True) for name in names}

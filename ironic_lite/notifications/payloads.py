"""Payloads, with upstream Ironic's names and versions. Changing a payload's fields changes its version."""

from datetime import datetime
from typing import Any, ClassVar

from oslo_versionedobjects import base, fields

from ironic_lite import redaction
from ironic_lite.kinds import INTERFACE_FIELDS
from ironic_lite.objects import Chassis, Node, Port, Record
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
_NODE = (
    *("name", "description", "driver", "extra", "properties", "traits", "resource_class", "conductor_group"),
    *("owner", "lessee", "instance_uuid", "power_state", "target_power_state", "provision_state"),
    *("target_provision_state", "provision_updated_at", "clean_step", "deploy_step", "last_error", "fault"),
    *("maintenance", "maintenance_reason", "protected", "protected_reason", "retired", "retired_reason"),
    *("console_enabled", "boot_mode", "secure_boot", "disable_power_off"),
    *("inspection_started_at", "inspection_finished_at"),
    *(field for field in INTERFACE_FIELDS if field != "firmware_interface"),
)


class NodePayload(Payload, of=Node, actions=("maintenance_set", "console_set", "console_restore"), columns=_NODE):
    VERSION = "1.17"


class NodeCRUDPayload(Payload, of=Node, actions=CRUD, columns=(*_NODE, "chassis_uuid", "driver_info", "instance_info")):
    VERSION = "1.15"


class NodeSetPowerStatePayload(Payload, of=Node, actions=("power_set",), columns=_NODE, extras=text_fields("to_power")):
    VERSION = "1.17"


class NodeCorrectedPowerStatePayload(
    Payload, of=Node, actions=("power_state_corrected",), columns=_NODE, extras=text_fields("from_power")
):
    VERSION = "1.17"


class NodeSetProvisionStatePayload(
    Payload,
    of=Node,
    actions=("provision_set",),
    columns=(*_NODE, "instance_info", "driver_internal_info"),
    extras=text_fields("event", "previous_provision_state", "previous_target_provision_state"),
):
    VERSION = "1.18"


class ChassisCRUDPayload(Payload, of=Chassis, actions=CRUD, columns=("description", "extra")):
    VERSION = "1.0"


class PortCRUDPayload(
    Payload,
    of=Port,
    actions=CRUD,
    columns=(
        *("address", "available_for_dynamic_portgroup", "category", "description", "extra", "is_smartnic"),
        *("local_link_connection", "name", "node_uuid", "physical_network", "portgroup_uuid", "pxe_enabled"),
        "vendor",
    ),
):
    VERSION = "1.8"

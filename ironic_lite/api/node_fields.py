"""The field table of a node."""

from typing import Any

from ironic_lite import states
from ironic_lite.api import values
from ironic_lite.api.fields import IDENTITY, Field, Write
from ironic_lite.api.request import Request
from ironic_lite.api.values import BOOLEAN, LONG_TEXT, NAME, OBJECT, TEXT, TIME, UUID
from ironic_lite.kinds import INTERFACE_KINDS
from ironic_lite.objects import network_data
from ironic_lite.rpc.ring import Ring

_ALWAYS = Write.ALWAYS
_INTERFACE_SINCE = {"network": 20, "storage": 33, "rescue": 38, "bios": 40, "firmware": 86}
_DRIVER_RULE = "node:update:driver_interfaces"
_INSTANCE_RULE = "node:update_instance_info"

STATE = values.one_of(*states.MACHINE.states)
GROUP = values.matching(r"[\w.-]{0,255}", 'up to 255 letters, digits and "-._"', str.lower)
_FAULT = values.one_of("power failure", "clean failure", "rescue abort failure", "service failure")
_COUNT = {
    "type": ["number", "string", "null"],
    "minimum": 0,
    "pattern": r"^[0-9]*(\.[0-9]+)?$(?!\n)",
    "description": "a number that is not negative",
}
_PROPERTIES = values.Kind(
    {
        "type": "object",
        "properties": dict.fromkeys(("cpus", "memory_mb", "local_gb"), _COUNT)
        | {"capabilities": {"type": ["string", "object", "null"]}},
    }
)
_NETWORK_DATA = values.Kind(network_data.SCHEMA)


def interface_since(kind: str) -> int:
    return _INTERFACE_SINCE.get(kind, 31)


def _provision_state(request: Request, row: dict[str, Any]) -> str | None:
    state = row["provision_state"]
    if state == states.AVAILABLE and request.version < 2:
        return None
    return states.INSPECTING if state == states.INSPECT_WAIT and request.version < 39 else str(state)


def _conductor(request: Request, row: dict[str, Any]) -> str | None:
    return Ring.current().host_of(row["uuid"], row["driver"], row["conductor_group"])


FIELDS = (
    *IDENTITY,
    Field("name", NAME, 5, _ALWAYS, brief=True, write_rule="node:update:name"),
    Field("description", LONG_TEXT, 51, _ALWAYS),
    Field("chassis_uuid", UUID, 1, _ALWAYS, write_rule="node:update:chassis_uuid"),
    Field("parent_node", TEXT, 83, _ALWAYS, write_rule="node:update:parent_node"),
    Field("driver", values.text(255, 1), 1, _ALWAYS, required=True, filter_since=16, write_rule=_DRIVER_RULE),
    *(
        Field(
            f"{kind}_interface",
            values.text(64, 1),
            interface_since(kind),
            _ALWAYS,
            filter_since=31,
            write_rule=_DRIVER_RULE,
        )
        for kind in INTERFACE_KINDS
    ),
    Field(
        "driver_info",
        OBJECT,
        1,
        _ALWAYS,
        secret=True,
        write_rule="node:update:driver_info",
        read_rule="node:get:driver_info",
    ),
    Field("driver_internal_info", OBJECT, 3, secret=True, read_rule="node:get:driver_internal_info"),
    Field("properties", _PROPERTIES, 1, _ALWAYS, write_rule="node:update:properties"),
    Field("extra", OBJECT, 1, _ALWAYS, write_rule="node:update_extra"),
    Field("network_data", _NETWORK_DATA, 66, _ALWAYS, write_rule="node:update:network_data"),
    Field("traits", values.TRAITS, 37),
    Field("resource_class", values.text(80), 21, _ALWAYS, filter_since=21),
    Field("conductor_group", GROUP, 46, _ALWAYS, filter_since=46, write_rule="node:update:conductor_group"),
    Field(
        "conductor",
        TEXT,
        49,
        compute=_conductor,
        reads=("uuid", "driver", "conductor_group"),
        read_rule="conductor:get",
    ),
    Field("shard", TEXT, 82, _ALWAYS, write_rule="node:update:shard"),
    Field("owner", TEXT, 50, _ALWAYS, filter_since=50, write_rule="node:update:owner"),
    Field("lessee", TEXT, 65, _ALWAYS, filter_since=65, write_rule="node:update:lessee"),
    Field("instance_uuid", UUID, 1, _ALWAYS, brief=True, filter_since=1, write_rule="node:update:instance_uuid"),
    Field("instance_name", TEXT, 104, _ALWAYS, filter_since=104, write_rule=_INSTANCE_RULE),
    Field("instance_info", OBJECT, 1, _ALWAYS, secret=True, write_rule=_INSTANCE_RULE),
    Field("allocation_uuid", UUID, 52),
    Field("power_state", TEXT, brief=True),
    Field("target_power_state", TEXT),
    Field("provision_state", STATE, brief=True, filter_since=9, compute=_provision_state),
    Field("target_provision_state", TEXT),
    Field("provision_updated_at", TIME),
    Field("last_error", LONG_TEXT, read_rule="node:get:last_error"),
    Field("reservation", TEXT, read_rule="node:get:reservation"),
    Field("clean_step", OBJECT, 7, secret=True),
    Field("deploy_step", OBJECT, 44, secret=True),
    Field("service_step", OBJECT, 87, secret=True),
    Field("raid_config", OBJECT, 12),
    Field("target_raid_config", OBJECT, 12),
    Field("inspection_started_at", TIME, 6),
    Field("inspection_finished_at", TIME, 6),
    Field("maintenance", BOOLEAN, 1, _ALWAYS, brief=True, filter_since=1),
    Field("maintenance_reason", LONG_TEXT, 1, _ALWAYS),
    Field("fault", _FAULT, 42, filter_since=42),
    Field("health", TEXT, 109),
    Field("protected", BOOLEAN, 48, Write.PATCH),
    Field("protected_reason", LONG_TEXT, 48, Write.PATCH),
    Field("retired", BOOLEAN, 61, _ALWAYS, filter_since=61, write_rule="node:update:retired"),
    Field("retired_reason", LONG_TEXT, 61, _ALWAYS, write_rule="node:update:retired"),
    Field("automated_clean", BOOLEAN, 47, _ALWAYS),
    Field("console_enabled", BOOLEAN),
    Field("disable_power_off", BOOLEAN, 95, _ALWAYS, write_rule="node:update:disable_power_off"),
    Field("boot_mode", TEXT, 75),
    Field("secure_boot", BOOLEAN, 75),
)

from ironic_lite.kinds import INTERFACE_FIELDS
from ironic_lite.notifications.payloads.base import CRUD, Payload, text_fields
from ironic_lite.objects import Chassis, Node, Port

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


class NodeHealthPayload(
    Payload, of=Node, actions=("health_changed",), columns=(*_NODE, "health"), extras=text_fields("previous_health")
):
    VERSION = "1.0"


class NodeBMCContactPayload(
    Payload, of=Node, actions=("bmc_unreachable", "bmc_reachable"), columns=_NODE, extras=text_fields("bmc_error")
):
    VERSION = "1.0"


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

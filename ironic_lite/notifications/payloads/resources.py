from ironic_lite.notifications.payloads.base import CRUD, Payload
from ironic_lite.objects.instances import Allocation, VolumeConnector, VolumeTarget
from ironic_lite.objects.step_lists import DeployTemplate, Runbook


class VolumeConnectorCRUDPayload(
    Payload, of=VolumeConnector, actions=CRUD, columns=("connector_id", "extra", "node_uuid", "type")
):
    VERSION = "1.0"


class VolumeTargetCRUDPayload(
    Payload,
    of=VolumeTarget,
    actions=CRUD,
    columns=("boot_index", "extra", "node_uuid", "properties", "volume_id", "volume_type"),
):
    VERSION = "1.0"


class AllocationCRUDPayload(
    Payload,
    of=Allocation,
    actions=CRUD,
    columns=(
        *("candidate_nodes", "extra", "last_error", "name", "node_uuid"),
        *("owner", "resource_class", "state", "traits"),
    ),
):
    VERSION = "1.1"


class DeployTemplateCRUDPayload(Payload, of=DeployTemplate, actions=CRUD, columns=("extra", "name", "steps")):
    VERSION = "1.0"


class RunbookCRUDPayload(
    Payload,
    of=Runbook,
    actions=CRUD,
    columns=("description", "disable_ramdisk", "extra", "name", "owner", "public", "steps", "traits"),
):
    VERSION = "1.1"

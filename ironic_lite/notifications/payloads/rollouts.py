from oslo_versionedobjects import fields

from ironic_lite.notifications.payloads.base import Payload, text_fields
from ironic_lite.objects.rollouts import Rollout, Status

# The work is left out: steps, user data and hooks may hold secrets.
_COLUMNS = (
    *("name", "owner", "selector", "state", "pause_cause", "paused_reason", "finished_at"),
    *("max_parallel", "spread_by", "spread_limit", "canary", "max_failures"),
    *(status.value for status in Status),
)


class RolloutCRUDPayload(Payload, of=Rollout, actions=("create", "delete"), columns=_COLUMNS):
    VERSION = "1.0"


class RolloutSetStatePayload(
    Payload, of=Rollout, actions=("state_set",), columns=_COLUMNS, extras=text_fields("previous_state")
):
    VERSION = "1.0"


class RolloutNodePayload(
    Payload,
    of=Rollout,
    actions=("node",),
    columns=_COLUMNS,
    extras=text_fields("node_uuid", "node_name", "node_status", "node_action", "reason", "run_uuid")
    | {"attempt": fields.IntegerField()},
):
    VERSION = "1.0"

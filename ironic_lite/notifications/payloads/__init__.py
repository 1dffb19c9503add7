"""Payloads, with upstream Ironic's names and versions. Changing a payload's fields changes its version."""

from ironic_lite.notifications.payloads import (
    aggregates,
    baselines,
    inspection_rules,
    networking,
    nodes,
    resources,
    rollouts,
)
from ironic_lite.notifications.payloads.base import Payload
from ironic_lite.objects import Record

PAYLOADS: tuple[type[Payload], ...] = (
    aggregates.AggregateCRUDPayload,
    aggregates.AggregateCachePayload,
    baselines.BaselineCRUDPayload,
    inspection_rules.InspectionRuleCRUDPayload,
    networking.PortgroupCRUDPayload,
    nodes.NodePayload,
    nodes.NodeCRUDPayload,
    nodes.NodeSetPowerStatePayload,
    nodes.NodeCorrectedPowerStatePayload,
    nodes.NodeSetProvisionStatePayload,
    nodes.NodeHealthPayload,
    nodes.NodeBMCContactPayload,
    nodes.ChassisCRUDPayload,
    nodes.PortCRUDPayload,
    resources.VolumeConnectorCRUDPayload,
    resources.VolumeTargetCRUDPayload,
    resources.AllocationCRUDPayload,
    resources.DeployTemplateCRUDPayload,
    resources.RunbookCRUDPayload,
    rollouts.RolloutCRUDPayload,
    rollouts.RolloutSetStatePayload,
    rollouts.RolloutNodePayload,
)
_BY_EVENT = {(payload.record_type, action): payload for payload in PAYLOADS for action in payload.reported_actions}


def for_event(record: Record, action: str) -> type[Payload]:
    return _BY_EVENT[type(record), action]

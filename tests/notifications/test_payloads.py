"""`python -m tests.notifications.test_payloads` writes the manual's samples anew."""

import json
import zlib
from datetime import datetime
from pathlib import Path

import pytest
from oslo_versionedobjects import fields

from ironic_lite.api.routes import ROUTES
from ironic_lite.notifications import payloads
from ironic_lite.notifications.payloads import PAYLOADS
from ironic_lite.notifications.payloads.base import CRUD
from ironic_lite.objects.webhooks import Webhook

SAMPLES = Path(__file__).parents[2] / "doc/notification-samples.md"

# Add a line when fields change, with the new version. Never edit one: consumers rely on what a version holds.
RELEASED = {
    "AggregateCRUDPayload 1.0": "f2aeff78",
    "AggregateCachePayload 1.0": "7c07dcff",
    "AllocationCRUDPayload 1.1": "ee6076c4",
    "BaselineCRUDPayload 1.0": "3c08b881",
    "ChassisCRUDPayload 1.0": "2c6fe00f",
    "DeployTemplateCRUDPayload 1.0": "c4852aa4",
    "InspectionRuleCRUDPayload 1.0": "1d30b99e",
    "NodeBMCContactPayload 1.0": "bd0460dd",
    "NodeCRUDPayload 1.15": "78f56d87",
    "NodeCorrectedPowerStatePayload 1.17": "86946674",
    "NodeHealthPayload 1.0": "f784000c",
    "NodePayload 1.17": "20cab5bb",
    "NodeSetPowerStatePayload 1.17": "fe9bc1c2",
    "NodeSetProvisionStatePayload 1.18": "c8723d19",
    "PortCRUDPayload 1.8": "fbd10ae7",
    "PortgroupCRUDPayload 1.3": "94bb6c7b",
    "RolloutCRUDPayload 1.0": "dc4499ac",
    "RolloutNodePayload 1.0": "2d6826a0",
    "RolloutSetStatePayload 1.0": "97027137",
    "RunbookCRUDPayload 1.1": "81a1b624",
    "VolumeConnectorCRUDPayload 1.0": "b975961b",
    "VolumeTargetCRUDPayload 1.0": "f7cc7dec",
}

EXAMPLES = {
    "uuid": "1be26c0b-03f2-4d2e-ae87-c02d7f33c123",
    "node_uuid": "5b236cab-ad4e-4220-b57c-e827e858745a",
    "created_at": datetime(2026, 1, 2, 3, 4, 5),
    "driver": "ipmi",
    "driver_info": {"ipmi_address": "192.0.2.10", "ipmi_password": "hunter2"},
    "provision_state": "available",
    "address": "52:54:00:ab:cd:01",
}
EMPTY = {fields.IntegerField: 0, fields.ListOfStringsField: []}


def fingerprint(payload):
    shape = sorted((name, type(field).__name__, field.nullable) for name, field in payload.fields.items())
    return f"{zlib.crc32(repr(shape).encode()):08x}"


def sample(payload):
    record_type = payload.record_type
    record = record_type.new(**{name: value for name, value in EXAMPLES.items() if name in record_type.fields})
    extras = {name: type(field) for name, field in payload.fields.items() if name not in payload.columns}
    return payload.primitive(record, {name: EMPTY.get(kind) for name, kind in extras.items()})


def samples():
    parts = ["# Notification payloads", "Generated from the code by `python -m tests.notifications.test_payloads`."]
    for payload in sorted(PAYLOADS, key=lambda payload: payload.obj_name()):
        events = [f"`baremetal.{payload.resource}.{action}.*`" for action in payload.reported_actions]
        text = json.dumps(sample(payload), indent=2, sort_keys=True)
        parts += [f"## {payload.obj_name()} {payload.VERSION}", ", ".join(events), f"```json\n{text}\n```"]
    return "\n\n".join(parts) + "\n"


@pytest.mark.parametrize("payload", PAYLOADS)
def test_fields_change_only_with_the_version(payload):
    assert RELEASED.get(f"{payload.obj_name()} {payload.VERSION}") == fingerprint(payload)


@pytest.mark.parametrize("payload", PAYLOADS)
def test_the_wire_form_is_that_of_a_versioned_object(payload):
    primitive = sample(payload)
    again = payload.obj_from_primitive(primitive).obj_to_primitive()
    assert json.loads(json.dumps(again)) == primitive
    assert not any("raid_config" in name for name in payload.fields)


def test_every_resource_that_can_be_changed_has_a_payload():
    changeable = {route.of.record for route in ROUTES if route.of and route.method == "PATCH"}
    assert len(changeable) >= 3
    # Changes to webhooks are only in the audit trail, as doc/webhooks.md says.
    for record_type in changeable - {Webhook}:
        assert all(payloads.for_event(record_type.new(), action) for action in CRUD)


def test_the_manuals_samples_are_current():
    assert SAMPLES.read_text() == samples(), __doc__


if __name__ == "__main__":
    SAMPLES.write_text(samples())

"""Reads a list of bodies for os-server-external-events, and prints whether Nova takes each at microversion 2.76."""

import json
import sys

from nova import exception
from nova.api.openstack.compute.schemas import server_external_events
from nova.api.validation import validators
from nova.objects import external_event


def is_valid(body):
    try:
        validators._SchemaValidator(server_external_events.create_v276).validate(body)
    except exception.ValidationError:
        return False
    # The schema takes any tag, but the compute service only these.
    return all(event.get("tag") in (external_event.POWER_ON, external_event.POWER_OFF) for event in body["events"])


if __name__ == "__main__":
    json.dump([is_valid(body) for body in json.load(sys.stdin)], sys.stdout)

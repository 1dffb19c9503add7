"""`ironic-lite watch`: print notifications as they happen."""

import argparse
from collections.abc import Iterator, Sequence
from typing import Any

from ironic_lite.cli import command, output
from ironic_lite.client import connection, events


def _lines(event: dict[str, Any]) -> Iterator[str]:
    data = event["payload"]["ironic_object.data"]
    detail = ""
    if "previous_provision_state" in data:
        detail = f"{data['previous_provision_state']} -> {data['provision_state']}"
    elif "to_power" in data:
        detail = data["to_power"]
    elif "from_power" in data:
        detail = f"{data['from_power']} -> {data['power_state']}"
    elif "previous_health" in data:
        detail = f"{data['previous_health'] or 'unknown'} -> {data['health']}"
    if data.get("bmc_error"):
        detail = data["bmc_error"]
    elif detail and event["priority"] == "ERROR" and data.get("last_error"):
        detail += f": {data['last_error']}"
    subject = data.get("name") or data.get("address") or data["uuid"]
    kind = event["event_type"].removeprefix("baremetal.")
    yield f"{event['sequence']:>6}  {event['timestamp'][:19]}  {kind:28}  {subject}  {detail}".rstrip()


def _node_of(event: dict[str, Any]) -> str | None:
    data: dict[str, str] = event["payload"]["ironic_object.data"]
    return data.get("node_uuid") or data.get("uuid")


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--node", help="only this node, by name or UUID, and what belongs to it")
    command.add_where(which, "only the nodes that match now, and what belongs to them")
    parser.add_argument("--event-type", metavar="TYPES", help="only these, with commas; as in '*.error'")
    parser.add_argument("--after", metavar="SEQUENCE", help="begin after this event; default: now")
    parser.add_argument("--json", action="store_true", help="print each whole notification on a line")


def _watch(api: connection.Connection, options: argparse.Namespace) -> None:
    query = {"node": options.node, "event_type": options.event_type, "after": options.after}
    nodes = None if options.where is None else {node["uuid"] for node in command.select_some(api, options.where)}
    for event in events.follow(api, query, output.say):
        if nodes is None or _node_of(event) in nodes:
            output.print_document(event, _lines(event), as_json=options.json)


_COMMAND = command.Command("Print notifications. Times are UTC.", _add_arguments, _watch, runs_until_stopped=True)


def main(arguments: Sequence[str]) -> None:
    command.main("watch", _COMMAND, arguments)

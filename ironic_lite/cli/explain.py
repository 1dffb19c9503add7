"""`ironic-lite explain`: what a node is doing or why it failed, and the commands that lead on."""

import argparse
import shlex
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from ironic_lite import errors
from ironic_lite.cli import command, output
from ironic_lite.client import connection

_NEEDS = {
    "clean": " --clean-steps STEPS",
    "service": " --service-steps STEPS",
    "rescue": " --rescue-password PASSWORD",
}


def _fetch(api: connection.Connection, identifier: str, rows: int) -> dict[str, Any]:
    node = api.request("GET", command.path_of("nodes", identifier)).json()
    # The name "detail" gives a list.
    if "uuid" not in node:
        raise errors.NotFound(f'There is no node "{identifier}".')
    path = f"/nodes/{node['uuid']}"
    explanation = api.request("GET", f"{path}/explanation").json()
    query = {"detail": "true", "sort_key": "id", "sort_dir": "desc", "limit": rows}
    timeline = api.request("GET", f"{path}/history", params=query).json()["history"][::-1]
    return explanation | {"timeline": timeline, "commands": list(_commands(node, explanation["verbs"]))}


def _commands(node: dict[str, Any], verbs: list[str]) -> Iterator[str]:
    name = node["name"] if node["name"] and not node["name"].startswith("-") else node["uuid"]
    prefix, name = "openstack baremetal node", shlex.quote(name)
    if node["maintenance"]:
        yield f"{prefix} maintenance unset {name}"
    for verb in verbs:
        replaces_held_steps = verb == "deploy" and node["provision_state"] == "deploy hold"
        yield f"{prefix} {verb} {name}{' --deploy-steps STEPS' if replaces_held_steps else _NEEDS.get(verb, '')}"


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    minutes, seconds = divmod(max(int(seconds), 0), 60)
    if minutes >= 120:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {seconds} s" if minutes else f"{seconds} s"


def _lines(found: dict[str, Any]) -> Iterator[str]:
    yield found["summary"]
    facts = {"Last seen": found["last_seen"], "Likely cause": found["likely_cause"]}
    if found["deadline"]:
        deadline = datetime.fromisoformat(found["deadline"])
        left = _duration((deadline - datetime.now(UTC)).total_seconds())
        # While the deadline is ahead, nothing may be wrong at all.
        facts = {
            "Last seen": found["last_seen"],
            "Times out": f"in {left}, at {deadline:%H:%M:%S} UTC",
            "If it lasts": found["likely_cause"],
        }
    # An API of the previous release does not give it.
    if found.get("resumes_at"):
        facts["Goes on"] = f"at {datetime.fromisoformat(found['resumes_at']):%H:%M:%S} UTC"
    if any(facts.values()):
        yield ""
        yield from (f"{label + ':':14}{text}" for label, text in facts.items() if text)
    if found["timeline"]:
        yield from ("", "Timeline (UTC):")
    for row in found["timeline"]:
        moment = f"{datetime.fromisoformat(row['created_at']):%b %d %H:%M:%S}"
        mark = " " if row["severity"] == "INFO" else "!"
        yield f"  {moment}  {_duration(row['duration_seconds']):>12} {mark} {row['event']}"
    if found["commands"]:
        yield from ("", "From here:")
        yield from (f"  {line}" for line in found["commands"])


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    which = parser.add_mutually_exclusive_group(required=True)
    which.add_argument("node", nargs="?", help="name or UUID")
    command.add_where(which, "each of these nodes")
    parser.add_argument("--rows", type=command.positive, default=20, help="length of the timeline; default: 20")
    parser.add_argument("--json", action="store_true", help="print the same as JSON, with one line for each node")


def _explain(api: connection.Connection, options: argparse.Namespace) -> None:
    if options.where is None:
        found = _fetch(api, options.node, options.rows)
        output.print_document(found, _lines(found), as_json=options.json)
        return
    for node in command.select_some(api, options.where):
        found = {"node": node} | _fetch(api, node["uuid"], options.rows)
        output.print_document(found, ["", f"== {command.label(node)} ==", *_lines(found)], as_json=options.json)


_COMMAND = command.Command("Say what a node is doing, and why.", _add_arguments, _explain)


def main(arguments: Sequence[str]) -> None:
    command.main("explain", _COMMAND, arguments)

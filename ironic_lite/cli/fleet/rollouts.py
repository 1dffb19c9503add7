"""`ironic-lite rollout`: run steps across many nodes, within limits."""

import argparse
from collections.abc import Sequence
from typing import Any

from ironic_lite import errors
from ironic_lite.cli import command, output
from ironic_lite.cli.command import Command
from ironic_lite.cli.fleet import files, rollout_limits, rollout_start, rollout_watch
from ironic_lite.client.connection import Connection

_WORK_KEYS = ("steps", "runbook", "baseline", "deploy")
_TEXT_KEYS = ("name", "where", "runbook", "baseline", "spread_by")
_NODE_STATUSES = ("pending", "running", "succeeded", "failed", "skipped")


def _add_name(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("rollout", help="its name or UUID")


def _path(options: argparse.Namespace) -> str:
    return command.path_of("rollouts", options.rollout)


def _add_create_arguments(parser: argparse.ArgumentParser) -> None:
    naming = parser.add_mutually_exclusive_group()
    naming.add_argument("rollout", nargs="?", help="a name for it; by default the service makes one up")
    naming.add_argument("--name", help="the same")
    parser.add_argument("-f", "--file", help="the rollout as YAML or JSON, or - for standard input; flags count first")
    command.add_where(parser)
    work = parser.add_mutually_exclusive_group()
    work.add_argument("--steps", help="a list of steps as YAML or JSON, or a file that holds one")
    work.add_argument("--runbook", metavar="NAME", help="take the steps from this runbook")
    work.add_argument("--baseline", metavar="NAME", help="change what differs from this baseline")
    parser.add_argument("--disable-ramdisk", action="store_true", default=None, help="never boot the agent")
    rollout_limits.add_arguments(parser)


def _steps(given: str) -> Any:
    is_inline = given.lstrip().startswith(("[", "{", "- "))
    return (files.parse(given, "--steps") if is_inline else files.read(given)).plain()


def _create(api: Connection, options: argparse.Namespace) -> int:
    body = {} if options.file is None else files.mapping(files.read(options.file), options.file, _TEXT_KEYS)
    flags = {
        "name": options.name if options.rollout is None else options.rollout,
        "where": options.where,
        "steps": None if options.steps is None else _steps(options.steps),
        "runbook": options.runbook,
        "baseline": options.baseline,
        "disable_ramdisk": options.disable_ramdisk,
    }
    given = {key: value for key, value in flags.items() if value is not None}
    if given.keys() & _WORK_KEYS:
        body = {key: value for key, value in body.items() if key not in _WORK_KEYS}
    if "where" in given and body.get("where") is not None:
        # As a second --where does, so that a flag never takes a file's steps to nodes that the file excludes.
        given["where"] = f"{body['where']},{given['where']}"
    return rollout_start.start(api, body | given, options)


def _add_list_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--state", choices=("running", "paused", "done", "cancelled"), help="only these rollouts")


def _list(api: Connection, options: argparse.Namespace) -> output.Table:
    rollouts = list(command.listing(api, "/rollouts", "rollouts", state=options.state))
    rows = [each | each["counts"] | {"created_at": each["created_at"][:19]} for each in rollouts]
    columns = ("name", "state", *_NODE_STATUSES, "created_at", "where")
    return output.Table(columns, rows, output.counted(len(rows), "rollout"), document=rollouts)


def _show(api: Connection, options: argparse.Namespace) -> dict[str, Any]:
    return {key: value for key, value in api.request("GET", _path(options)).json().items() if key != "links"}


def _add_nodes_arguments(parser: argparse.ArgumentParser) -> None:
    _add_name(parser)
    parser.add_argument("--status", choices=_NODE_STATUSES, help="only these nodes")


def _nodes(api: Connection, options: argparse.Namespace) -> output.Table:
    nodes = list(command.listing(api, f"{_path(options)}/nodes", "nodes", status=options.status))
    rows = [node | {"name": command.label(node)} for node in nodes]
    columns = ("position", "name", "status", "stage", "attempts", "run", "reason")
    return output.Table(columns, rows, output.counted(len(rows), "node"), document=nodes)


def _set_state(api: Connection, options: argparse.Namespace, target: str, **more: Any) -> int:
    rollout = api.request("PUT", f"{_path(options)}/state", {"target": target, **more}).json()
    if options.wait:
        return rollout_watch.watch(api, rollout["uuid"])
    print(f"The rollout {rollout['name']} is {rollout['state']}: {rollout_watch.describe_counts(rollout)}.")
    if rollout["state"] != "running" and rollout["counts"]["running"]:
        output.say("The running nodes will finish their steps.")
    return command.ExitStatus.SUCCESS


def _add_state_arguments(parser: argparse.ArgumentParser) -> None:
    _add_name(parser)
    parser.add_argument("--wait", action="store_true", help="then do as `rollout watch` does")


def _state_command(target: str, summary: str) -> Command:
    return Command(summary, _add_state_arguments, lambda api, options: _set_state(api, options, target))


def _add_retry_arguments(parser: argparse.ArgumentParser) -> None:
    _add_state_arguments(parser)
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--node", action="append", dest="nodes", help="only this node; may be repeated")
    command.add_where(which, "only those of the failed nodes")


def _retry(api: Connection, options: argparse.Namespace) -> int:
    nodes = options.nodes
    if options.where is not None:
        selected = {node["uuid"] for node in command.select(api, options.where)}
        failed = command.listing(api, f"{_path(options)}/nodes", "nodes", status="failed")
        if not (nodes := [node["uuid"] for node in failed if node["uuid"] in selected]):
            raise errors.NotFound(f"None of the rollout's failed nodes matches {options.where}.")
    return _set_state(api, options, "retry", **({"nodes": nodes} if nodes else {}))


def _delete(api: Connection, options: argparse.Namespace) -> None:
    api.request("DELETE", _path(options))


COMMANDS = {
    "create": Command("Plan a rollout, start it and show its progress", _add_create_arguments, _create),
    "list": Command("List rollouts", _add_list_arguments, _list, prints_data=True),
    "show": Command("Show a rollout's state, counts and limits", _add_name, _show, prints_data=True),
    "nodes": Command("List each node's result and run", _add_nodes_arguments, _nodes, prints_data=True),
    "watch": Command(
        "Show a rollout's progress until it ends or pauses",
        _add_name,
        lambda api, options: rollout_watch.watch(api, options.rollout),
    ),
    "pause": _state_command("pause", "Start no more nodes for now; running ones finish"),
    "resume": _state_command("resume", "Go on with a paused rollout"),
    "cancel": _state_command("cancel", "Start no more nodes, for good; running ones finish"),
    "retry": Command("Try failed nodes again", _add_retry_arguments, _retry),
    "delete": Command("Remove the record of a rollout that has ended", _add_name, _delete),
}


def main(arguments: Sequence[str]) -> None:
    command.main("rollout", COMMANDS, arguments)

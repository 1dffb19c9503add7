"""`ironic-lite resume`: list the work that a paused service holds back, and let it go on."""

import argparse
from collections.abc import Sequence
from typing import Any

from ironic_lite import errors
from ironic_lite.cli import command, output
from ironic_lite.client import connection


def _nodes_to_abort(api: connection.Connection, where: str, work: list[dict[str, Any]]) -> list[str]:
    """Of the selected nodes, those that have a run."""
    running = {item["node_uuid"] for item in work if item["kind"] == "run"}
    if nodes := [command.label(node) for node in command.select(api, where) if node["uuid"] in running]:
        return nodes
    raise errors.NotFound(f"No node that matches {where} has work to abort.")


def _resume(api: connection.Connection, options: argparse.Namespace) -> None:
    if (options.abort == []) != (options.where is not None):
        options.usage_error("give either --abort NODE or --abort --where SELECTOR")
    pause, aborts = api.request("GET", "/pause").json(), options.abort is not None
    if not pause["paused"]:
        if aborts:
            raise errors.Conflict("The service is not paused, so nothing was aborted.")
        print("The service is not paused.")
        return
    for node in options.abort or (_nodes_to_abort(api, options.where, pause["work"]) if aborts else ()):
        api.request("POST", f"{command.path_of('nodes', node)}/force_abort", {})
        print(f"Ended the work on {node}, and left the server as it is.")
    work = api.request("GET", "/pause").json()["work"]
    heading = "This work goes on once the service is resumed:" if work else "No stored work is waiting."
    output.print_lines([heading, *(f"  {item['summary']}" for item in work)])
    if options.list or aborts:
        print("The service stays paused.")
    elif any(item["may_destroy_data"] for item in work) and not options.yes:
        raise errors.Conflict(
            "The service stays paused. End the work that must not go on with --abort NODE, or resume with --yes."
        )
    else:
        api.request("DELETE", "/pause")
        print("The service is resumed.")


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--list", action="store_true", help="only list the work")
    action.add_argument(
        "--abort",
        metavar="NODE",
        nargs="*",
        action="extend",
        help="end the work on these nodes without touching them, and stay paused",
    )
    action.add_argument("--yes", action="store_true", help="resume even if some of the work may destroy data")
    command.add_where(parser, "with --abort, the nodes")
    parser.set_defaults(usage_error=parser.error)


_COMMAND = command.Command("List the work that a paused service holds back, and let it go on.", _add_arguments, _resume)


def main(arguments: Sequence[str]) -> None:
    command.main("resume", _COMMAND, arguments)

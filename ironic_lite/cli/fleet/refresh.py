"""`ironic-lite refresh`: read the facts of many nodes from their BMCs now."""

import argparse
from collections.abc import Mapping, Sequence
from typing import Any

from ironic_lite.cli import command, output, progress
from ironic_lite.client.connection import Connection


def refresh(api: Connection, nodes: Sequence[Mapping[str, Any]]) -> int:
    """Gives the number of nodes that could not be read."""
    return progress.on_each(nodes, "reading BMCs", lambda uuid: api.request("POST", f"/nodes/{uuid}/refresh"))


def _run(api: Connection, options: argparse.Namespace) -> int:
    nodes = command.select_some(api, options.where)
    failures = refresh(api, nodes)
    output.say(f"Read {len(nodes) - failures} of {output.counted(len(nodes), 'node')}.")
    return command.ExitStatus.FAILURE if failures else command.ExitStatus.SUCCESS


REFRESH = command.Command(
    "Read the selected nodes' facts from their BMCs now", lambda parser: command.add_where(parser, required=True), _run
)


def main(arguments: Sequence[str]) -> None:
    command.main("refresh", REFRESH, arguments)

"""The `openstack baremetal node` commands that ironic-lite adds."""

from argparse import ArgumentTypeError, Namespace
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from osc_lib import exceptions
from osc_lib.command import command

from ironic_lite import errors
from ironic_lite.cli import command as fleet_command
from ironic_lite.cli import output, progress
from ironic_lite.cli.terminal import printable
from ironic_lite.client.connection import Connection
from ironic_lite.osc import fleet

Nodes = list[dict[str, Any]]

# The first API version that has the verb "unservice".
_VERSION = "1.87"


def _seconds(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"{text!r} is not a number of seconds; name the node before --wait")
    return int(text)


def _add_node_or_where(parser: Any, node_help: str) -> None:
    which = parser.add_mutually_exclusive_group(required=True)
    which.add_argument("node", nargs="?", metavar="<node>", help=node_help)
    fleet_command.add_where(which, "each of these nodes")


def _on_each_selected(app: Any, where: str, doing: str, act: Callable[[Connection, str], Any], ask: bool) -> Nodes:
    """Gives the nodes. If any fails, the command fails once all have been tried."""
    try:
        api = fleet.connect(app)
        nodes = fleet_command.select_some(api, where)
        if ask:
            output.say(" ".join(map(fleet_command.label, nodes)))
            fleet_command.confirm(f"Go on with {doing} {output.counted(len(nodes), 'node')}?")
        if failures := progress.on_each(nodes, doing, lambda uuid: act(api, uuid)):
            raise errors.Error(f"It failed on {failures} of {output.counted(len(nodes), 'node')}.")
    except errors.Error as error:
        raise exceptions.CommandError(printable(str(error))) from None
    return nodes


def _unservice(api: Connection, uuid: str) -> None:
    api.request("PUT", f"/nodes/{uuid}/states/provision", {"target": "unservice"})


def _force_abort(api: Connection, uuid: str) -> None:
    api.request("POST", f"/nodes/{uuid}/force_abort", {})


class Unservice(command.Command):
    """Return a node whose servicing failed to its workload"""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        _add_node_or_where(parser, "Name or UUID of a node in 'service failed'.")
        fleet_command.add_yes(parser)
        parser.add_argument(
            "--wait",
            metavar="<seconds>",
            nargs="?",
            const=0,
            type=_seconds,
            help="Wait until the node is active; without a number, or with 0, for as long as that takes.",
        )
        return parser

    def take_action(self, parsed_args: Namespace) -> None:
        clients: Any = self.app.client_manager
        nodes = clients.baremetal.node
        if parsed_args.where is None:
            nodes.set_provision_state(parsed_args.node, "unservice", os_ironic_api_version=_VERSION)
            identifiers = [parsed_args.node]
        else:
            selected = _on_each_selected(self.app, parsed_args.where, "unservicing", _unservice, not parsed_args.yes)
            identifiers = [node["uuid"] for node in selected]
        for identifier in identifiers if parsed_args.wait is not None else ():
            nodes.wait_for_provision_state(
                identifier, "active", timeout=parsed_args.wait, poll_interval=1, os_ironic_api_version=_VERSION
            )


class ForceAbort(command.Command):
    """End a node's work where it stands, even in a step that must finish; the server is left as it is"""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        _add_node_or_where(parser, "Name or UUID of a node whose step hangs.")
        fleet_command.add_yes(parser)
        return parser

    def take_action(self, parsed_args: Namespace) -> None:
        if parsed_args.where is not None:
            _on_each_selected(self.app, parsed_args.where, "aborting by force", _force_abort, not parsed_args.yes)
            return
        clients: Any = self.app.client_manager
        clients.baremetal.node.update(f"{quote(parsed_args.node, safe='')}/force_abort", {}, http_method="POST")


class Refresh(command.Lister):
    """Read a node's facts from its BMC now, and list them"""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        _add_node_or_where(parser, "Name or UUID of a node, in any state.")
        parser.add_argument("--long", action="store_true", help="List each BIOS setting, instead of their number.")
        return parser

    def take_action(self, parsed_args: Namespace) -> tuple[Any, Any]:
        columns = ("Fact", "Value", "Read At", "Error")
        if parsed_args.where is None:
            clients: Any = self.app.client_manager
            url = f"/v1/nodes/{quote(parsed_args.node, safe='')}/refresh"
            facts = clients.baremetal.http_client.json_request("POST", url, body={})[1]["facts"]
            return columns, _fact_rows(facts, parsed_args.long)
        rows = {}

        def refresh(api: Connection, uuid: str) -> None:
            rows[uuid] = _fact_rows(api.request("POST", f"/nodes/{uuid}/refresh").json()["facts"], parsed_args.long)

        nodes = _on_each_selected(self.app, parsed_args.where, "reading BMCs", refresh, ask=False)
        return ("Node", *columns), [(fleet_command.label(node), *row) for node in nodes for row in rows[node["uuid"]]]


def _fact_rows(facts: dict[str, Any], with_settings: bool) -> list[tuple[Any, ...]]:
    rows = []
    for name, fact in facts.items():
        values = {name: fact["value"]}
        if name == "bios" and fact["value"] and not with_settings:
            values = {name: f"{len(fact['value'])} settings"}
        elif fact["value"] and isinstance(fact["value"], dict):
            values = {f"{name}.{key}": value for key, value in fact["value"].items()}
        rows += [(key, value, fact["read_at"], fact["error"]) for key, value in values.items()]
    return rows

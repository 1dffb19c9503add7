"""The `openstack baremetal node` commands that ironic-lite adds."""

from argparse import ArgumentTypeError, Namespace
from typing import Any
from urllib.parse import quote

from osc_lib.command import command

# The first API version that has the verb "unservice".
_VERSION = "1.87"


def _seconds(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"{text!r} is not a number of seconds; name the node before --wait")
    return int(text)


class Unservice(command.Command):
    """Return a node whose servicing failed to its workload"""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument("node", metavar="<node>", help="Name or UUID of a node in 'service failed'.")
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
        nodes.set_provision_state(parsed_args.node, "unservice", os_ironic_api_version=_VERSION)
        if parsed_args.wait is not None:
            nodes.wait_for_provision_state(
                parsed_args.node, "active", timeout=parsed_args.wait, poll_interval=1, os_ironic_api_version=_VERSION
            )


class ForceAbort(command.Command):
    """End a node's work where it stands, even in a step that must finish; the server is left as it is"""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument("node", metavar="<node>", help="Name or UUID of a node whose step hangs.")
        return parser

    def take_action(self, parsed_args: Namespace) -> None:
        clients: Any = self.app.client_manager
        clients.baremetal.node.update(f"{quote(parsed_args.node, safe='')}/force_abort", {}, http_method="POST")


class Refresh(command.Lister):
    """Read a node's facts from its BMC now, and list them"""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument("node", metavar="<node>", help="Name or UUID of a node, in any state.")
        parser.add_argument("--long", action="store_true", help="List each BIOS setting, instead of their number.")
        return parser

    def take_action(self, parsed_args: Namespace) -> tuple[Any, Any]:
        clients: Any = self.app.client_manager
        url = f"/v1/nodes/{quote(parsed_args.node, safe='')}/refresh"
        facts = clients.baremetal.http_client.json_request("POST", url, body={})[1]["facts"]
        rows = []
        for name, fact in facts.items():
            values = {name: fact["value"]}
            if name == "bios" and fact["value"] and not parsed_args.long:
                values = {name: f"{len(fact['value'])} settings"}
            elif fact["value"] and isinstance(fact["value"], dict):
                values = {f"{name}.{key}": value for key, value in fact["value"].items()}
            rows += [(key, value, fact["read_at"], fact["error"]) for key, value in values.items()]
        return ("Fact", "Value", "Read At", "Error"), rows

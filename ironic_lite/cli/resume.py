"""`ironic-lite resume`: list the work that a paused service holds back, and let it go on."""

import argparse
import sys
from collections.abc import Sequence
from urllib.parse import quote

from ironic_lite import errors
from ironic_lite.client import connection


def _resume(api: connection.Connection, options: argparse.Namespace) -> None:
    if not api.request("GET", "/pause").json()["paused"]:
        if options.abort:
            raise errors.Conflict("The service is not paused, so nothing was aborted.")
        print("The service is not paused.")
        return
    for node in options.abort:
        api.request("POST", f"/nodes/{quote(node, safe='')}/force_abort", {})
        print(f"Ended the work on {node}, and left the server as it is.")
    work = api.request("GET", "/pause").json()["work"]
    print("This work goes on once the service is resumed:" if work else "No stored work is waiting.")
    for item in work:
        print(f"  {item['summary']}")
    if options.list or options.abort:
        print("The service stays paused.")
    elif any(item["may_destroy_data"] for item in work) and not options.yes:
        raise errors.Conflict(
            "The service stays paused. End the work that must not go on with --abort NODE, or resume with --yes."
        )
    else:
        api.request("DELETE", "/pause")
        print("The service is resumed.")


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="ironic-lite resume", description="List the work that a paused service holds back, and let it go on."
    )
    connection.add_arguments(parser)
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--list", action="store_true", help="only list the work")
    action.add_argument(
        "--abort",
        metavar="NODE",
        nargs="+",
        action="extend",
        default=[],
        help="end the work on these nodes without touching them, and stay paused",
    )
    action.add_argument("--yes", action="store_true", help="resume even if some of the work may destroy data")
    options = parser.parse_args(arguments)
    try:
        _resume(connection.connect(options), options)
    except errors.Error as error:
        sys.exit(f"ironic-lite: {error}")

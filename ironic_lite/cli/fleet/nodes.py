"""`ironic-lite nodes`: list or count the nodes that a selector selects."""

import argparse
import re
from collections.abc import Sequence

from ironic_lite import errors
from ironic_lite.cli import command, output
from ironic_lite.client.connection import Connection
from ironic_lite.fleet import versions

_USUAL_FIELDS = ("uuid", "name", "provision_state", "power_state", "maintenance", "health", "model")
# Whoever selects by `firmware.bios` wants to see it. A key in quotes is rare, and is left to --fields.
_KEYED_FIELD = re.compile(r"(?:^|,)\s*((?:extra|properties|firmware|bios)\.[\w.:/-]+)(?=\s*[=!<>]|\s+(?:not\s+)?in\b)")


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    command.add_where(parser, "only these nodes")
    what = parser.add_mutually_exclusive_group()
    what.add_argument("--fields", metavar="NAMES", help="the columns, as in name,extra.rack,firmware.bios")
    what.add_argument("--count-by", metavar="FIELD", help="count the nodes for each value of this field")
    what.add_argument("--count", action="store_true", help="print only how many nodes there are")
    parser.add_argument("--sort", metavar="FIELD", help="sort the rows by this field, with 2.10 after 2.9")


def _sorted(rows: list[output.Row], field: str | None) -> list[output.Row]:
    return sorted(rows, key=lambda row: versions.sort_key(output.as_text(row.get(field)))) if field else rows


def _count(api: Connection, options: argparse.Namespace) -> output.Table:
    if options.sort not in (None, options.count_by):
        raise errors.Invalid("Counts can be sorted only by the field of --count-by.")
    reply = api.request("GET", "/fleet/counts", params={"where": options.where, "by": options.count_by}).json()
    if options.count:
        return output.Table(["count"], [{"count": reply["total"]}], document=reply["total"])
    rows = [{options.count_by: each["value"], "count": each["count"]} for each in reply["counts"]]
    if left_out := reply["values_left_out"]:
        output.say(f"Only the commonest values are listed. {left_out} more are left out.")
    summary = output.counted(reply["total"], "node")
    return output.Table([options.count_by, "count"], _sorted(rows, options.sort), summary)


def _run(api: Connection, options: argparse.Namespace) -> output.Table:
    if options.count or options.count_by is not None:
        return _count(api, options)
    names = [*_USUAL_FIELDS, *_KEYED_FIELD.findall(options.where or "")]
    if options.fields is not None:
        names = [name.strip() for name in options.fields.split(",")]
    columns = list(dict.fromkeys(names))
    nodes = command.select(api, options.where, [*columns, *([options.sort] if options.sort else [])])
    rows = [{name: node.get(name) for name in columns} for node in _sorted(nodes, options.sort)]
    return output.Table(columns, rows, output.counted(len(rows), "node"))


LIST = command.Command("List or count the nodes that a selector selects", _add_arguments, _run, prints_data=True)


def main(arguments: Sequence[str]) -> None:
    command.main("nodes", LIST, arguments)

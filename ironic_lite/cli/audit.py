"""`ironic-lite audit`: print who changed what, and who was refused."""

import argparse
import itertools
import json
from collections.abc import Iterator, Sequence
from typing import Any

from ironic_lite.cli import command, output
from ironic_lite.client import connection

_FILTERS = ("node", "user", "since", "until", "request_id")
_LONGEST_VALUE = 200


def _records(api: connection.Connection, query: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for number, page in enumerate(command.pages(api, "/audit", **query)):
        if number == 0 and not page["recording"]:
            output.say("The service records nothing now. Set [audit] enabled, or choose a login.")
        yield from page["records"]


def _short(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."


def _lines(record: dict[str, Any]) -> Iterator[str]:
    who = record["user_name"] or record["user"] or "-"
    if record["token_uuid"]:
        who += f" (token {record['token_uuid'][:8]})"
    node = f"  ({record['node_name']})" if record["node_name"] else ""
    request = f"{record['status']} {record['method']} {record['path']}"
    yield f"{record['time'][:19].replace('T', ' ')}  {who}  {record['address'] or '-'}  {request}{node}"
    if record["body"]:
        yield f"    asked: {_short(record['body'])}"
    for change in record["changes"]:
        if change["action"] != "update":
            yield f"    {change['action']}d {change['resource']} {change['uuid']}"
        elif isinstance(change["before"], dict) and isinstance(change["after"], dict):
            for name, after in change["after"].items():
                yield f"    {change['resource']} {name}: {_short(change['before'][name])} -> {_short(after)}"
        else:
            yield f"    updated {change['resource']} {change['uuid']}"


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--node", help="only this node, by name or UUID; it may have been deleted")
    command.add_where(which, "only the nodes that match now")
    parser.add_argument("--user", help="only this user's requests")
    parser.add_argument("--since", metavar="TIME", help="from this time on, as in 2026-05-04 or 2026-05-04T12:00Z")
    parser.add_argument("--until", metavar="TIME", help="before this time")
    parser.add_argument("--request-id", metavar="ID", help="only this request")
    parser.add_argument("--last", type=command.positive, metavar="COUNT", help="only the newest COUNT records")
    parser.add_argument("--json", action="store_true", help="print each whole record on a line")


def _audit(api: connection.Connection, options: argparse.Namespace) -> None:
    query = {name: getattr(options, name) for name in _FILTERS}
    records = _records(api, query | ({"sort_dir": "desc"} if options.last else {}))
    if options.where is not None:
        selected = {node["uuid"] for node in command.select_some(api, options.where)}
        records = (record for record in records if record["node_uuid"] in selected)
    if options.last:
        records = reversed(list(itertools.islice(records, options.last)))
    for record in records:
        output.print_document(record, _lines(record), as_json=options.json)


_COMMAND = command.Command("Print the audit trail, oldest first. Times are UTC.", _add_arguments, _audit)


def main(arguments: Sequence[str]) -> None:
    command.main("audit", _COMMAND, arguments)

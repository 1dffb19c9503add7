"""`ironic-lite baseline`: say what servers should have, see where they differ, and mend that."""

import argparse
from collections import Counter
from collections.abc import Sequence
from typing import Any

from ironic_lite import errors
from ironic_lite.cli import command, output
from ironic_lite.cli.command import Command, ExitStatus
from ironic_lite.cli.fleet import files, refresh, rollout_limits, rollout_start
from ironic_lite.client.connection import Connection

_STATUSES = ("matching", "different", "unknown")
_IMAGE_KEYS = ("component", "version", "url", "checksum")
# `baseline show --json` prints these too, and what it prints can be read again.
_SET_BY_THE_SERVICE = ("uuid", "created_at", "updated_at")


def _add_name(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("baseline", help="its name or UUID")


def _path(options: argparse.Namespace) -> str:
    return command.path_of("baselines", options.baseline)


def _add_content_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("baseline", nargs="?", help="its name, unless the file has one")
    parser.add_argument("--file", help="the baseline as YAML or JSON, or - for standard input; flags count first")
    command.add_where(parser)
    parser.add_argument(
        "--firmware",
        nargs="+",
        action="append",
        default=[],
        metavar=("COMPONENT VERSION URL", "CHECKSUM"),
        help="a version and its image, as in: bios 2.4 https://mirror.example/bios-2.4.bin; may be repeated",
    )
    parser.add_argument("--bios", action="append", default=[], metavar="NAME=VALUE", help="a setting; may be repeated")
    parser.add_argument("--description")


def _from_file(name: str) -> dict[str, Any]:
    top = files.read(name)
    content = files.mapping(top, name, ("name", "where", "description", "owner"))
    if isinstance(content.get("firmware"), list):
        content["firmware"] = [files.mapping(image, name, _IMAGE_KEYS) for image in top.value["firmware"].value]
    if isinstance(content.get("bios"), dict):
        # No BIOS setting is a fraction, so 1.5 is text.
        fractions = [key for key, value in content["bios"].items() if isinstance(value, float)]
        content["bios"] = files.mapping(top.value["bios"], name, fractions)
    return {key: value for key, value in content.items() if key not in _SET_BY_THE_SERVICE}


def _content(options: argparse.Namespace) -> dict[str, Any]:
    """What the file says, with the flags that replace a whole field."""
    content = {} if options.file is None else _from_file(options.file)
    flags = {"name": options.baseline, "where": options.where, "description": options.description}
    return content | {key: value for key, value in flags.items() if value is not None}


def _images(options: argparse.Namespace) -> list[dict[str, str]]:
    if any(len(words) not in (3, 4) for words in options.firmware):
        raise errors.Invalid("--firmware takes a component, a version, the image's URL and perhaps its checksum.")
    return [dict(zip(_IMAGE_KEYS, words, strict=False)) for words in options.firmware]


def _settings(options: argparse.Namespace) -> dict[str, str]:
    if any("=" not in setting for setting in options.bios):
        raise errors.Invalid("--bios takes NAME=VALUE.")
    return dict(setting.split("=", 1) for setting in options.bios)


def _without_links(baseline: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in baseline.items() if key != "links"}


def _create(api: Connection, options: argparse.Namespace) -> dict[str, Any]:
    content = _content(options)
    for key, flags in (("firmware", _images(options)), ("bios", _settings(options))):
        if flags and content.get(key):
            raise errors.Invalid(f'Give "{key}" either in the file or with --{key}.')
        content |= {key: flags} if flags else {}
    return _without_links(api.request("POST", "/baselines", content).json())


def _set(api: Connection, options: argparse.Namespace) -> dict[str, Any]:
    """A field in the file replaces the stored one. --firmware and --bios change one component or setting."""
    content = _content(options)
    path = command.path_of("baselines", str(content.pop("name", "")))
    stored = api.request("GET", path).json()
    changes = [("add", f"/{key}", value) for key, value in content.items() if value != stored.get(key, ...)]
    if options.firmware and "firmware" in content:
        raise errors.Invalid('Give "firmware" either in the file or with --firmware.')
    # One image is patched at a time, as the others' URLs are known here only with their secrets masked.
    positions = {image["component"]: position for position, image in enumerate(stored["firmware"])}
    for image in _images(options):
        if (position := positions.get(image["component"])) is None:
            changes.append(("add", "/firmware/-", image))
        else:
            kept = {key: value for key, value in stored["firmware"][position].items() if key not in _IMAGE_KEYS}
            changes.append(("replace", f"/firmware/{position}", kept | image))
    for name, value in _settings(options).items():
        changes.append(("add", f"/bios/{name.replace('~', '~0').replace('/', '~1')}", value))
    patch = [{"op": operation, "path": place, "value": value} for operation, place, value in changes]
    return _without_links(api.request("PATCH", path, patch).json() if patch else stored)


def _list(api: Connection, options: argparse.Namespace) -> output.Table:
    baselines = [_without_links(each) for each in command.listing(api, "/baselines", "baselines")]
    rows = [
        each
        | {"firmware": [f"{image['component']} {image['version']}" for image in each["firmware"]]}
        | {"bios": output.counted(len(each["bios"]), "setting")}
        for each in baselines
    ]
    columns = ("name", "where", "firmware", "bios", "description")
    return output.Table(columns, rows, output.counted(len(rows), "baseline"), document=baselines)


def _show(api: Connection, options: argparse.Namespace) -> dict[str, Any]:
    return _without_links(api.request("GET", _path(options)).json())


def _delete(api: Connection, options: argparse.Namespace) -> None:
    api.request("DELETE", _path(options))


def _add_facts_arguments(parser: argparse.ArgumentParser) -> None:
    _add_name(parser)
    command.add_where(parser, "only those of its nodes")
    parser.add_argument("--refresh", action="store_true", help="read every node's BMC first")


def _add_drift_arguments(parser: argparse.ArgumentParser) -> None:
    _add_facts_arguments(parser)
    parser.add_argument("--status", choices=_STATUSES, help="list only these nodes")
    parser.add_argument("--max-age", metavar="SECONDS", type=int, help="older facts count as unknown")
    parser.add_argument("--check", action="store_true", help="exit with 3 unless every node matches")


def _report(api: Connection, options: argparse.Namespace, **query: Any) -> list[dict[str, Any]]:
    return list(command.listing(api, f"{_path(options)}/drift", "nodes", where=options.where, **query))


def _describe_drift(node: dict[str, Any]) -> str:
    changes = [f"{each['field']} {each['found']} -> {output.as_text(each['wanted'])}" for each in node["differences"]]
    return "; ".join(filter(None, [*changes, node["reason"]]))


def _drift(api: Connection, options: argparse.Namespace) -> output.Table:
    failed_readings = refresh.refresh(api, _report(api, options)) if options.refresh else 0
    nodes = _report(api, options, max_age=options.max_age)
    counts = Counter(node["status"] for node in nodes)
    shown = [node for node in nodes if options.status in (None, node["status"])]
    rows = [
        {
            "node": command.label(node),
            "status": node["status"],
            "facts_age": None if node["age_seconds"] is None else output.duration(node["age_seconds"]),
            "detail": _describe_drift(node),
        }
        for node in shown
    ]
    summary = ", ".join(f"{counts[status]} {status}" for status in _STATUSES)
    all_match = bool(nodes) and counts["matching"] == len(nodes)
    status = ExitStatus.UNFINISHED if options.check and not all_match else ExitStatus.SUCCESS
    columns = ("node", "status", "facts_age", "detail")
    return output.Table(columns, rows, summary, shown, ExitStatus.FAILURE if failed_readings else status)


def _add_apply_arguments(parser: argparse.ArgumentParser) -> None:
    _add_facts_arguments(parser)
    parser.add_argument("--name", help="a name for the rollout; by default the service makes one up")
    rollout_limits.add_arguments(parser)


def _apply(api: Connection, options: argparse.Namespace) -> int:
    unread = [node for node in _report(api, options) if options.refresh or node["read_at"] is None]
    failed_readings = refresh.refresh(api, unread) if unread else 0
    body = {"baseline": options.baseline, "where": options.where, "name": options.name}
    status = rollout_start.start(api, {key: value for key, value in body.items() if value is not None}, options)
    if failed_readings:
        output.say(f"The BMCs of {output.counted(failed_readings, 'node')} could not be read.")
    return status or (ExitStatus.FAILURE if failed_readings else ExitStatus.SUCCESS)


COMMANDS = {
    "create": Command(
        "Store what a selection of servers should have", _add_content_arguments, _create, prints_data=True
    ),
    "set": Command("Change a baseline", _add_content_arguments, _set, prints_data=True),
    "list": Command("List baselines", lambda _parser: None, _list, prints_data=True),
    "show": Command("Show a baseline", _add_name, _show, prints_data=True),
    "delete": Command("Remove a baseline; its servers stay as they are", _add_name, _delete),
    "drift": Command(
        "List each node as matching, different or unknown", _add_drift_arguments, _drift, prints_data=True
    ),
    "apply": Command("Start a rollout that changes only what differs", _add_apply_arguments, _apply),
}


def main(arguments: Sequence[str]) -> None:
    command.main("baseline", COMMANDS, arguments)

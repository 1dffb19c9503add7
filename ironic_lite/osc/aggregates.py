"""The `openstack baremetal aggregate` commands."""

import time
from argparse import Namespace
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from osc_lib import exceptions
from osc_lib.command import command

_COLUMNS = ("id", "uuid", "name", "hosts", "availability_zone", "created_at", "updated_at")

Rows = list[dict[str, Any]]


def _send(app: Any, method: str, *path: str, **options: Any) -> tuple[Any, Any]:
    client = app.client_manager.baremetal.http_client
    # The client repeats a request that gets 409, but on these routes a 409 is final.
    retries = client.conflict_max_retries
    client.conflict_max_retries = retries if method == "GET" else 0
    try:
        url = "/".join(["/v1/os-aggregates", *(quote(part, safe="") for part in path)])
        return client.json_request(method, url, **options)
    finally:
        client.conflict_max_retries = retries


def _send_and_show(app: Any, method: str, *path: str, **options: Any) -> tuple[Any, Any]:
    aggregate = {"hosts": []} | _send(app, method, *path, **options)[1]["aggregate"]
    return _COLUMNS, [aggregate[column] for column in _COLUMNS]


def _add_aggregate_argument(parser: Any, **options: Any) -> Any:
    parser.add_argument("aggregate", metavar="<aggregate>", help="Name, id or UUID of an aggregate.", **options)
    return parser


class Create(command.ShowOne):
    """Create an aggregate: a named set of conductors"""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument("name", metavar="<name>", help="Name of the new aggregate.")
        return parser

    def take_action(self, parsed_args: Namespace) -> tuple[Any, Any]:
        return _send_and_show(self.app, "POST", body={"aggregate": {"name": parsed_args.name}})


class List(command.Lister):
    """List the aggregates"""

    def take_action(self, parsed_args: Namespace) -> tuple[Any, Any]:
        aggregates = _send(self.app, "GET")[1]["aggregates"]
        return ("ID", "Name", "Hosts"), [(each["id"], each["name"], each["hosts"]) for each in aggregates]


class Show(command.ShowOne):
    """Show an aggregate and its hosts"""

    def get_parser(self, prog_name: str) -> Any:
        return _add_aggregate_argument(super().get_parser(prog_name))

    def take_action(self, parsed_args: Namespace) -> tuple[Any, Any]:
        return _send_and_show(self.app, "GET", parsed_args.aggregate)


class Delete(command.Command):
    """Delete aggregates that have no hosts"""

    def get_parser(self, prog_name: str) -> Any:
        return _add_aggregate_argument(super().get_parser(prog_name), nargs="+")

    def take_action(self, parsed_args: Namespace) -> None:
        from ironicclient.exc import ClientException

        failures = []
        for aggregate in parsed_args.aggregate:
            try:
                _send(self.app, "DELETE", aggregate)
            except ClientException as error:
                failures.append(str(error))
        if failures:
            raise exceptions.CommandError("\n".join(failures))


class _HostAction(command.ShowOne):
    action: str

    def get_parser(self, prog_name: str) -> Any:
        parser = _add_aggregate_argument(super().get_parser(prog_name))
        parser.add_argument("host", metavar="<host>", help="Host name of a conductor.")
        return parser

    def take_action(self, parsed_args: Namespace) -> tuple[Any, Any]:
        return _send_and_show(
            self.app, "POST", parsed_args.aggregate, "action", body={self.action: {"host": parsed_args.host}}
        )


class AddHost(_HostAction):
    """Add a conductor to an aggregate"""

    action = "add_host"


class RemoveHost(_HostAction):
    """Remove a conductor from an aggregate"""

    action = "remove_host"


class CacheImage(command.Command):
    """Have an aggregate's conductors download images ahead of a rollout"""

    def get_parser(self, prog_name: str) -> Any:
        parser = _add_aggregate_argument(super().get_parser(prog_name))
        parser.add_argument("images", metavar="<image>", nargs="+", help="UUID of a Glance image, or a URL.")
        parser.add_argument(
            "--checksum",
            metavar="<checksum>",
            action="append",
            default=[],
            help="A digest, or the URL of a sums file. Give one for each http(s) image, in order, "
            "or one sums file for them all.",
        )
        parser.add_argument(
            "--wait", action="store_true", help="Show progress, and fail unless every host caches every image."
        )
        return parser

    def take_action(self, parsed_args: Namespace) -> None:
        path = (parsed_args.aggregate, "images")
        body = {"cache": _with_checksums(parsed_args.images, parsed_args.checksum)}
        response, _ = _send(self.app, "POST", *path, body=body)
        if not parsed_args.wait:
            return
        this_request = {"request_id": response.headers["X-OpenStack-Request-Id"]}
        rows = _show_progress(lambda: _send(self.app, "GET", *path, params=this_request)[1]["images"], self.app.stderr)
        if not rows:
            raise exceptions.CommandError(f"The aggregate {parsed_args.aggregate} has no hosts, so nothing is cached.")
        if failures := [f"{row['host']}: {row['error']}" for row in rows if row["status"] != "cached"]:
            raise exceptions.CommandError("\n".join(dict.fromkeys(failures)))


def _with_checksums(locations: list[str], checksums: list[str]) -> Rows:
    images = [{"id": location} for location in locations]
    on_the_web = [image for image in images if image["id"].strip().lower().startswith(("http:", "https:"))]
    if len(checksums) == 1 and "://" in checksums[0] and on_the_web:
        checksums = checksums * len(on_the_web)
    with_checksum = images if len(checksums) == len(images) else on_the_web
    if len(checksums) != len(with_checksum):
        raise exceptions.CommandError("Give a --checksum for each http(s) image, or one sums file for them all.")
    for image, checksum in zip(with_checksum, checksums, strict=True):
        image["checksum"] = checksum
    return images


def _show_progress(status: Callable[[], Rows], stream: Any) -> Rows:
    """Draw a bar for each host and image, until all have an outcome."""
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.DownloadColumn(binary_units=True),
        progress.TextColumn("{task.fields[status]}"),
    )
    pause = 0.05
    with progress.Progress(*columns, console=Console(file=stream)) as bars:
        rows = status()
        tasks = [bars.add_task(f"{row['host']}  {row['id'].rpartition('/')[2]}", total=None, status="") for row in rows]
        while True:
            for task, row in zip(tasks, rows, strict=False):
                bars.update(task, completed=row["bytes_done"], total=row["bytes_total"], status=row["status"])
            if not any(row["status"] in ("queued", "downloading") for row in rows):
                return rows
            time.sleep(pause := min(pause * 2, 1))
            rows = status()

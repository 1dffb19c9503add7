"""Having conductors download an image before a deployment of many nodes starts."""

import time
from collections.abc import Collection
from typing import Any

from ironic_lite import errors
from ironic_lite.cli import command, output
from ironic_lite.cli.progress import Progress
from ironic_lite.client.connection import Connection

_PATH = "/os-aggregates/all/images"
_LONGEST_POLL_GAP = 1.0
_MIB = 2**20


def precache(api: Connection, image: dict[str, Any], where: str, node_uuids: Collection[str]) -> None:
    """Wait until the nodes' conductors have the image. So a wrong URL or checksum shows before any node is touched."""
    try:
        accepted = api.request("POST", _PATH, {"cache": [image]})
    except errors.Forbidden:
        output.say("The policy does not let you pre-cache. Each conductor downloads the image for its first node.")
        return
    selected = command.select(api, where, ("uuid", "conductor"))
    hosts = {node["conductor"] for node in selected if node["uuid"] in node_uuids}
    rows = _await_outcomes(api, accepted.headers["X-OpenStack-Request-Id"], hosts)
    for row in rows:
        if row["status"] == "failed":
            raise errors.Error(
                f"Nothing was started, since {row['host']} could not cache the image. {row['error']} "
                "Check --image and --checksum, and run the command again."
            )
    cached = sum(row["status"] == "cached" for row in rows)
    output.say(f"The image is cached on {output.counted(cached, 'conductor')}.")


def _await_outcomes(api: Connection, request_id: str, hosts: Collection[str]) -> list[dict[str, Any]]:
    gap = 0.05
    with Progress() as progress:
        while True:
            found = api.request("GET", _PATH, params={"request_id": request_id}).json()["images"]
            rows = [row for row in found if row["host"] in hosts]
            if not any(row["status"] in ("queued", "downloading") for row in rows):
                return rows
            done, total = (sum(row[key] or 0 for row in rows) // _MIB for key in ("bytes_done", "bytes_total"))
            progress.update(done, total, "MiB of the image are cached", change=(total and done * 10 // total) or None)
            time.sleep(gap := min(gap * 1.5, _LONGEST_POLL_GAP))

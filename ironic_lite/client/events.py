"""Following the event feed across broken connections."""

import json
import time
from collections.abc import Callable, Iterator
from typing import Any

import requests

from ironic_lite import errors
from ironic_lite.client.connection import Connection

# Seconds. The service writes something every second, so a longer silence means a lost connection.
_READ_TIMEOUT = 30
# Several times what a node can hold.
_LARGEST_FRAME = 64 * 2**20


def follow(connection: Connection, query: dict[str, Any], on_status: Callable[[str], None]) -> Iterator[dict[str, Any]]:
    """Yield each event once, and reconnect for ever. `on_status` gets a message when the connection changes."""
    headers, back_off, connected = {"Accept": "text/event-stream"}, 0.0, False
    while True:
        try:
            with connection.request(
                "GET", "/notifications", params=query, headers=headers, stream=True, timeout=_READ_TIMEOUT
            ) as response:
                if not response.headers.get("Content-Type", "").startswith(headers["Accept"]):
                    raise errors.Error(f"{connection.label} has no event stream. Is it ironic-lite?")
                for frame in _frames(response):
                    if back_off or not connected:
                        on_status(f"Watching {connection.label}")
                    back_off, connected = 0.0, True
                    headers["Last-Event-ID"] = frame["id"]
                    if "data" in frame:
                        yield json.loads(frame["data"])
        except (errors.Unavailable, requests.RequestException) as error:
            if not connected:
                raise errors.Unavailable(str(error)) from None
            if not back_off:
                on_status("The connection is lost; trying again")
            back_off = min(back_off * 2 or 0.1, 2)
        time.sleep(back_off)


def _frames(response: requests.Response) -> Iterator[dict[str, str]]:
    """Whole frames only: a connection can break in the middle of one."""
    pending = bytearray()
    for chunk in response.iter_content(None):
        searched = max(len(pending) - 1, 0)
        pending += chunk
        if (end := pending.rfind(b"\n\n", searched)) < 0:
            if len(pending) > _LARGEST_FRAME:
                raise errors.Error("The event stream has a frame that does not end. Is it ironic-lite's?")
            continue
        whole, pending = pending[:end], pending[end + 2 :]
        for frame in whole.split(b"\n\n"):
            yield dict(line.split(": ", 1) for line in frame.decode().split("\n"))

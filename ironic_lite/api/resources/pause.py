"""Whether the service is paused, what would go on if it were resumed, and resuming it."""

from typing import Any

import msgspec

from ironic_lite import errors
from ironic_lite.api.request import Request
from ironic_lite.api.routing import Route
from ironic_lite.objects import pending_work
from ironic_lite.pause import PAUSE


def show(request: Request) -> dict[str, Any]:
    work = [msgspec.to_builtins(item) | {"summary": item.summary} for item in pending_work.find()]
    return {"paused": PAUSE.is_on, "work": work}


def resume(request: Request) -> None:
    try:
        PAUSE.resume()
    except errors.ConfigurationError as error:
        raise errors.Conflict(f"The service stays paused: {error}") from None


ROUTES = [Route("GET", "/pause", show, "pause:get"), Route("DELETE", "/pause", resume, "pause:resume", 204)]

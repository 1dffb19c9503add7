"""What both ends of an RPC agree on."""

from functools import cache
from typing import Any

import oslo_messaging as messaging
from oslo_context.context import RequestContext

from ironic_lite import errors
from ironic_lite.conf import CONF

TOPIC = "ironic_lite.conductor"
# 1.0: the first methods
# 1.1: do_node_service; check_images, start_precaching, cache_images
VERSION = "1.1"

messaging.set_transport_defaults(control_exchange="ironic")


class _Chosen:
    url: str | None = None


def run_in_process() -> None:
    """Keep RPC inside this process, which leaves `transport_url` to notifications."""
    _Chosen.url = "inprocess:/"


@cache
def transport() -> Any:
    return messaging.get_rpc_transport(CONF, _Chosen.url, allowed_remote_exmods=[errors.__name__])


class Serializer(messaging.NoOpSerializer):
    """Sends who asked and the request's id; never the caller's token."""

    def serialize_context(self, ctxt: RequestContext | None) -> dict[str, Any]:
        if ctxt is None:
            return {}
        return {"request_id": ctxt.request_id, "user_id": ctxt.user_id, "project_id": ctxt.project_id}

    def deserialize_context(self, ctxt: dict[str, Any]) -> RequestContext:
        return RequestContext(
            request_id=ctxt.get("request_id"), user_id=ctxt.get("user_id"), project_id=ctxt.get("project_id")
        )

"""What both ends of an RPC agree on."""

import time
from functools import cache
from typing import Any

import oslo_messaging as messaging
from oslo_context.context import RequestContext

from ironic_lite import clock, errors
from ironic_lite.access import watcher
from ironic_lite.conf import CONF
from ironic_lite.db.engine import OutcomeUnknown
from ironic_lite.rpc import large_values

TOPIC = "ironic_lite.conductor"
# 1.0: the first methods
# 1.1: do_node_service; check_images, start_precaching, cache_images, get_metrics
# 1.2: force_abort, preview_steps
# 1.3: the runs of rollouts
# A new version is also a new choice of pin_release_version.
VERSION = "1.3"
# Seconds without a sign of life after which a caller gives a call up. By then it has begun, or never will.
LONGEST_SILENCE = 8

messaging.set_transport_defaults(control_exchange="ironic")


class _Chosen:
    url: str | None = None


def run_in_process() -> None:
    """Keep RPC inside this process, which leaves `transport_url` to notifications."""
    _Chosen.url = "inprocess:/"


def is_in_process() -> bool:
    return _Chosen.url is not None


def spoken_version() -> str:
    return str(CONF.pin_release_version or VERSION)


@cache
def transport() -> Any:
    modules = [errors.__name__, OutcomeUnknown.__module__]
    made = messaging.get_rpc_transport(CONF, _Chosen.url, allowed_remote_exmods=modules)
    if "oslo_messaging_rabbit" in CONF:
        # Otherwise a broker that is back may go unnoticed for 30 s.
        CONF.set_default("rabbit_interval_max", 2, "oslo_messaging_rabbit")
    return made


class Call(RequestContext):
    """The caller, as a conductor sees it."""

    begin_by: float | None = None

    @property
    def is_stale(self) -> bool:
        return self.begin_by is not None and clock.timestamp() > self.begin_by


class Serializer(messaging.NoOpSerializer):
    """Sends who asked and the request's id; never the caller's token."""

    def serialize_entity(self, ctxt: Any, entity: Any) -> Any:
        # During a rolling upgrade, the other end may not know stored values yet.
        return entity if is_in_process() or CONF.pin_release_version else large_values.for_message(entity)

    def deserialize_entity(self, ctxt: Any, entity: Any) -> Any:
        if is_in_process():
            return entity
        began = time.monotonic()
        value = large_values.from_message(entity)
        if isinstance(ctxt, Call) and ctxt.begin_by is not None:
            # Reading a stored value is part of the work, and not of the wait for it.
            ctxt.begin_by += time.monotonic() - began
        return value

    def serialize_context(self, ctxt: RequestContext | None) -> dict[str, Any]:
        deadline = {} if is_in_process() else {"begin_by": clock.timestamp() + LONGEST_SILENCE}
        if ctxt is None:
            return deadline
        who = {"request_id": ctxt.request_id, "user_id": ctxt.user_id, "project_id": ctxt.project_id}
        return who | deadline | watcher.for_message(ctxt)

    def deserialize_context(self, ctxt: dict[str, Any]) -> Call:
        call = Call(request_id=ctxt.get("request_id"), user_id=ctxt.get("user_id"), project_id=ctxt.get("project_id"))
        call.begin_by = ctxt.get("begin_by")
        watcher.from_message(call, ctxt)
        return call

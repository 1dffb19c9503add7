"""Which requests leave an audit record, and what it says of them."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Mapping

import orjson

from ironic_lite import db, errors, identifiers, redaction
from ironic_lite.access import audit, changes, watcher
from ironic_lite.access.watcher import RequestWatcher
from ironic_lite.api.request import Request
from ironic_lite.api.routing import Route
from ironic_lite.objects import Node

LOG = logging.getLogger(__name__)

_READING = ("GET", "HEAD", "OPTIONS")
_LONGEST_PATH = 1024
_HEARTBEAT_RULE = "node:ipa_heartbeat"


class Allowance:
    """Anyone can be refused as often as they like, and that must not fill the disk."""

    def __init__(self, *, for_one_address: int, for_all: int) -> None:
        """Both are records in a minute."""
        self._for_one_address, self._for_all = for_one_address, for_all
        self._lock, self._minute = threading.Lock(), 0
        self._counts: Counter[str | None] = Counter()
        self._total, self._has_warned = 0, False

    def take(self, address: str | None, minute: int) -> bool:
        with self._lock:
            if minute != self._minute:
                self._minute, self._counts, self._total, self._has_warned = minute, Counter(), 0, False
            if self._counts[address] < self._for_one_address and self._total < self._for_all:
                self._counts[address] += 1
                self._total += 1
                return True
            if not self._has_warned:
                self._has_warned = True
                LOG.warning("Too many requests without a login come from %s; this minute's are not recorded", address)
            return False


_WITHOUT_LOGIN = Allowance(for_one_address=600, for_all=3000)


def entry_for(request: Request, route: Route) -> audit.Entry | None:
    """The record that the request's transactions write, if it may change something."""
    # A vendor's method may act on the server, whatever its HTTP method is.
    may_write = request.method not in _READING or "vendor_passthru" in route.path
    if not may_write or route.rule == _HEARTBEAT_RULE or not audit.is_enabled():
        return None
    entry = _entry(request, route.status)
    # Only declared keys: in a JSON patch or a vendor's arguments, a secret cannot be told by its name.
    if isinstance(route.body, Mapping) and request.payload:
        entry.body = orjson.dumps(changes.masked(request.payload)).decode()
    return entry


def finish(request: Request, route: Route | None, status: int) -> None:
    """Correct the status in the request's record, or write the record if no transaction has."""
    is_refused = status in (401, 403) or (status == 404 and request.is_out_of_scope)
    watching = request.watcher
    if not (watching or is_refused):
        return
    watcher.attach(request.caller, None)
    try:
        if watching and watching.entry and route:
            watching.finish(status, must_record=is_refused or _has_effect(request, route, status))
        elif is_refused and audit.is_enabled():
            _record_refusal(request, status)
    except (*db.DatabaseError, errors.Error) as error:
        # The request has been carried out or refused, and its caller must learn which.
        entry = _entry(request, status)
        LOG.error("No audit record of %s %r by %s, status %s: %s", entry.method, entry.path, entry.user, status, error)


def _has_effect(request: Request, route: Route, status: int) -> bool:
    """For a request that wrote nothing: it may have acted on hardware, or a conductor may still take it."""
    only_asks = request.method in _READING or (route.rule or "").endswith(":get") or route.path.endswith("/preview")
    # An agent has no login, and may repeat its report without end.
    return not (only_asks or route.public) and (status < 400 or status == 504)


def _record_refusal(request: Request, status: int) -> None:
    entry = _entry(request, status)
    if request.principal.user is None and not _WITHOUT_LOGIN.take(entry.address, int(time.monotonic() // 60)):
        return
    if name := request.node_in_path:
        uuid = identifiers.uuid_or_none(name)
        for node in Node.find(uuid=uuid) if uuid else Node.find(name=name):
            entry.is_about(node)
    RequestWatcher(entry, None).finish(status, must_record=True)


def _entry(request: Request, status: int) -> audit.Entry:
    environ = request.environ
    path = environ.get("PATH_INFO", "").encode("latin-1").decode(errors="replace").replace("\0", "\ufffd")
    address = environ.get("REMOTE_ADDR", "")[:255] or None
    entry = audit.Entry.of(
        request.principal,
        request.caller.request_id,
        address,
        request.method[:16],
        redaction.text(path[:_LONGEST_PATH]),
        status,
    )
    if entry.user is None and request.claimed_user:
        entry.user = entry.user_name = request.claimed_user[:255]
    return entry

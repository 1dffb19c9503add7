"""Work that the service does later for a caller, such as a rollout's request to each node."""

from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus

from oslo_context import context

from ironic_lite import errors
from ironic_lite.access import audit, watcher
from ironic_lite.access.principals import Principal
from ironic_lite.objects import Node


@contextmanager
def acting_for(principal: Principal, node: Node, method: str, path: str, *, request_id: str | None) -> Iterator[None]:
    """In this block, runs, history and the audit trail name the principal, as if it had sent this request."""
    before = context.get_current()
    caller = principal.describe_in(context.RequestContext(request_id=request_id))
    entry = None
    if audit.is_enabled():
        entry = audit.Entry.of(principal, caller.request_id, None, method, path, HTTPStatus.ACCEPTED.value)
        entry.is_about(node)
    watching = watcher.RequestWatcher(entry, None)
    watcher.attach(caller, watching if entry else None)
    try:
        yield
    except errors.Error as error:
        watcher.attach(caller, None)
        watching.finish(error.status, must_record=isinstance(error, errors.Forbidden))
        raise
    finally:
        watcher.attach(caller, None)
        (before or context.RequestContext(overwrite=False)).update_store()

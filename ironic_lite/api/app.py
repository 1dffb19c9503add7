"""The Pecan application: from a request to its route's handler, and back to bytes."""

import logging
import re
import time
from typing import Any
from urllib.parse import urlsplit

import orjson
import pecan.core
import pecan.hooks
from oslo_context.context import RequestContext

from ironic_lite import db, errors, metrics, redaction
from ironic_lite.access import etags, watcher
from ironic_lite.api import auditing, auth, routing, values, versions
from ironic_lite.api.request import Request
from ironic_lite.objects import Record

LOG = logging.getLogger(__name__)

_REQUEST_ID = re.compile(r"req-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_CONTINUE = routing.Route("", "", lambda _request: None, None, 204)


def json_response(body: Any, status: int = 200) -> pecan.Response:
    if body is None and status in (202, 204):
        return pecan.Response(status=status, headerlist=[] if status == 204 else [("Content-Length", "0")])
    content = orjson.dumps(body, option=orjson.OPT_NAIVE_UTC)
    headers = [("Content-Type", "application/json"), ("Content-Length", str(len(content)))]
    return pecan.Response(status=status, headerlist=headers, app_iter=[content])


def error_response(error: errors.Error) -> pecan.Response:
    fault = {
        "faultcode": "Client" if error.status < 500 else "Server",
        "faultstring": redaction.text(str(error)).encode(errors="replace").decode(),
        "debuginfo": None,
    }
    response = json_response({"error_message": orjson.dumps(fault).decode()}, error.status)
    if isinstance(error, errors.Unavailable):
        response.headers["Retry-After"] = "2"
    return response


class _Envelope(pecan.hooks.PecanHook):
    """What every request and reply has: an id, a version, and one form for errors."""

    def on_route(self, state: Any) -> None:
        request, environ = state.request, state.request.environ
        state.began, state.route = time.perf_counter(), None
        given = environ.get("HTTP_X_OPENSTACK_REQUEST_ID", "")
        request.caller = RequestContext(global_request_id=given if _REQUEST_ID.fullmatch(given) else None)
        request.version = versions.negotiate(
            environ.get("HTTP_X_OPENSTACK_IRONIC_API_VERSION"), environ.get("HTTP_OPENSTACK_API_VERSION")
        )
        # Browsers send Origin. Without this, any web page could drive an API that needs no login.
        if "HTTP_ORIGIN" in environ and environ["HTTP_ORIGIN"].partition("://")[2] != urlsplit(request.base).netloc:
            raise errors.Forbidden("Requests from other sites' pages are refused.")

    def on_error(self, state: Any, error: Exception) -> pecan.Response:
        if isinstance(error, db.DatabaseError):
            error = db.unavailable(error)
        elif not isinstance(error, errors.Error) or isinstance(error, errors.ConfigurationError):
            LOG.error("A %s request met an unexpected error", state.request.method, exc_info=error)
            error = errors.Error(
                f"An internal error. The service's log has it under {state.request.caller.request_id}."
            )
        response = error_response(error)
        if isinstance(error, errors.Unauthorized) and state.request.challenge:
            response.headers["WWW-Authenticate"] = state.request.challenge
        return response

    def after(self, state: Any) -> None:
        request = state.request
        auditing.finish(request, state.route, state.response.status_code)
        state.response.headerlist.extend(
            [
                *versions.RANGE_HEADERS,
                (versions.HEADER, f"1.{request.version}"),
                ("X-OpenStack-Request-Id", request.caller.request_id),
                ("OpenStack-Request-Id", request.caller.request_id),
            ]
        )
        if route := state.route:
            timer = metrics.REQUEST_SECONDS.labels(route.method, route.path, state.response.status_code)
            timer.observe(time.perf_counter() - state.began)
        LOG.debug("%s %r: %s", request.method, request.environ.get("PATH_INFO"), state.response.status_code)


class Application(pecan.core.ExplicitPecan):
    """Pecan, with a route table in place of its object dispatch, which would parse bodies before their limits."""

    def __init__(self, routes: list[routing.Route]) -> None:
        super().__init__(routing.RouteTable(routes), hooks=[_Envelope()], request_cls=Request)

    def find_controller(self, state: Any) -> tuple[routing.Route, list[Any], dict[str, Any]]:
        request = state.request
        self.handle_hooks(self.hooks, "on_route", state)
        try:
            path = request.path_info
        except UnicodeError:
            raise errors.Invalid("The path must be UTF-8.") from None
        if "\0" in path:
            raise errors.Invalid("The path must not contain NUL.")
        route, arguments = self.root.find(request, path)
        state.route = route
        if route.path.startswith("/nodes/{"):
            request.node_in_path = arguments[0]
        if not route.public:
            auth.identify(request)
        record = None
        if route.of and arguments:
            record = arguments[0] = route.of.load(request, arguments[0], route.rule)
        elif route.rule:
            request.authorize(route.rule)
        route.require_version(request)
        if request.awaits_body:
            request.accept_body(route.body_limit)
            # The request comes again with its body, and is counted then.
            state.route = None
            return _CONTINUE, [], {}
        _read_input(request, route)
        _watch(request, route, record)
        return route, arguments, {}

    def invoke_controller(self, route: routing.Route, args: list[Any], kwargs: dict[str, Any], state: Any) -> None:
        result = route.handler(state.request, *args)
        state.response = result if isinstance(result, pecan.Response) else json_response(result, route.status)
        if state.request.tagged:
            state.response.headerlist.append(("ETag", etags.tag_of(state.request.tagged)))

    def _handle_empty_response_body(self, state: Any) -> None:
        """Routes state their own status."""


def _watch(request: Request, route: routing.Route, loaded: object) -> None:
    """Have the request's transactions check its If-Match and write its audit record."""
    record = loaded if isinstance(loaded, Record) else None
    if record and route.method == "GET" and route.path.endswith("}") and route.path.count("{") == 1:
        request.tagged = record
    precondition = _precondition(request, record)
    entry = auditing.entry_for(request, route)
    if entry and record:
        entry.is_about(record)
    if entry or precondition:
        request.watcher = watcher.RequestWatcher(entry, precondition)
        watcher.attach(request.caller, request.watcher)


def _precondition(request: Request, record: Record | None) -> etags.Precondition | None:
    """A tag that is stale already is refused here. The transaction that accepts the request has the last word."""
    header = request.environ.get("HTTP_IF_MATCH")
    if header is None or header.strip() == "*":
        return None
    if record is None:
        raise errors.PreconditionFailed("This path has no ETag, so If-Match cannot match. Send the request without it.")
    precondition = etags.Precondition.parse(header, record)
    precondition.check(record)
    return precondition


def _read_input(request: Request, route: routing.Route) -> None:
    given = request.raw_query() if request.query_string else []
    request.query = (
        dict(given) if route.query is None else routing.parse_params(request, route.query, given, "parameter")
    )
    if isinstance(route.body, values.Kind):
        request.payload = route.body.parse(request.read_json(), "request body")
    elif route.body is not None:
        body = request.read_json()
        keys = values.OBJECT.parse({} if body is None else body, "request body").items()
        request.payload = routing.parse_params(request, route.body, keys, "key")

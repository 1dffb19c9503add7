"""One API request: its version, query, body and caller."""

from typing import Any
from urllib.parse import parse_qsl

import pecan
from oslo_context.context import RequestContext

from ironic_lite import errors
from ironic_lite.access import policy, strategy
from ironic_lite.access.principals import NOBODY, Principal
from ironic_lite.access.watcher import RequestWatcher
from ironic_lite.api import bodies
from ironic_lite.caching import cached_property
from ironic_lite.conf import CONF
from ironic_lite.httpd import gateway, uploads
from ironic_lite.objects import Record


class Request(pecan.Request):
    version: int = 1
    caller: RequestContext = None  # type: ignore[assignment]
    # Set once the route has checked them.
    query: dict[str, Any] = None  # type: ignore[assignment]
    payload: Any = None
    principal: Principal = NOBODY
    challenge: str | None = None  # for WWW-Authenticate
    # The record whose entity tag goes with the reply.
    tagged: Record | None = None
    watcher: RequestWatcher | None = None
    # For the audit record of a request that is refused.
    claimed_user: str | None = None
    node_in_path: str | None = None
    is_out_of_scope: bool = False

    # Pecan and WebOb intercept every attribute, which costs more than the rest of a small request.
    __getattribute__ = object.__getattribute__
    __setattr__ = object.__setattr__

    @cached_property
    def base(self) -> str:
        """What the links in replies start with."""
        # WebOb's application_url gives the same, at several times the cost.
        scheme, host = self.environ["wsgi.url_scheme"], self.environ.get("HTTP_HOST")
        is_plain = host and not host.endswith((":80", ":443", ":")) and not self.environ.get("SCRIPT_NAME")
        return str(CONF.api.public_endpoint or (f"{scheme}://{host}" if is_plain else self.application_url)).rstrip("/")

    def links(self, path: str) -> list[dict[str, str]]:
        return [
            {"href": f"{self.base}/v1/{path}", "rel": "self"},
            {"href": f"{self.base}/{path}", "rel": "bookmark"},
        ]

    def require(self, since: int, feature: str) -> None:
        if self.version < since:
            raise errors.NotAcceptable(f"{feature} needs API version 1.{since}; the request asks for 1.{self.version}.")

    def raw_query(self) -> list[tuple[str, str]]:
        try:
            return parse_qsl(self.query_string, keep_blank_values=True, errors="strict", max_num_fields=200)
        except ValueError:
            raise errors.Invalid("The query must be UTF-8, with at most 200 parameters.") from None

    @property
    def awaits_body(self) -> bool:
        """Whether the server only asks if it should take this request's large body."""
        return gateway.BODY_LIMIT in self.environ

    def accept_body(self, limit: int) -> None:
        if (self.content_length or 0) > limit:
            raise uploads.too_large(limit)
        self.environ[gateway.BODY_LIMIT] = limit

    def read_json(self) -> Any:
        """The parsed body, or None if there is none."""
        body = self.environ["wsgi.input"].read()
        return bodies.parse(body) if body else None

    @cached_property
    def _decisions(self) -> dict[Any, bool]:
        return {}

    def may(self, rule: str, target: dict[str, Any] | None = None) -> bool:
        """Whether policy allows baremetal:<rule>."""
        if strategy.current() != "keystone":
            return self.principal.may(rule, target)
        # A policy for Keystone may check more of the token than a principal holds, and it applies to agents too.
        key = (rule, *(target or {}).items())
        if key not in self._decisions:
            self._decisions[key] = policy.allows(self.caller, rule, target or {})
        return self._decisions[key]

    def authorize(self, rule: str, target: dict[str, Any] | None = None) -> None:
        if not self.may(rule, target):
            raise errors.Forbidden(f"The policy rule baremetal:{rule} does not allow this.")

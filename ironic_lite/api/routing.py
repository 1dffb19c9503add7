"""Routes, and the table that finds one for a request."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from ironic_lite import errors
from ironic_lite.api import bodies, values
from ironic_lite.api.request import Request


class RecordLoader(Protocol):
    """What finds the record that a path names. Every Collection is one."""

    def load(self, request: Request, identifier: str, rule: str | None = None) -> Any: ...


class Param(NamedTuple):
    """A query parameter, or a key of a request's body."""

    kind: values.Kind
    since: int = 1
    required: bool = False


Params = Mapping[str, Param]


@dataclass(frozen=True)
class Route:
    """`handler(request, *path_arguments)` returns what to send as JSON, None, or a whole Response.

    With `of`, the first path argument is the record that it names, and `rule` is checked against that record.
    """

    method: str
    path: str  # below /v1
    handler: Callable[..., Any]
    rule: str | None  # None: the handler authorises by itself
    status: int = 200
    since: int = 1
    too_old: type[errors.Error] = errors.NotFound  # what a request below `since` gets
    policy_first: bool = False  # clients expect 403 from it even below `since`
    of: RecordLoader | None = None
    query: Params | None = field(default_factory=dict)  # None: anything, as text
    body: Params | values.Kind | None = None  # the keys of an object, or the kind of the whole
    body_limit: int = bodies.MIB
    public: bool = False  # needs no login; all but the dashboard are served to booting machines too

    def require_version(self, request: Request) -> None:
        if request.version < self.since:
            raise self.too_old(f"{self.method} {self.path} needs API version 1.{self.since} or later.")


def parse_params(request: Request, declared: Params, given: Iterable[tuple[str, Any]], noun: str) -> dict[str, Any]:
    """Null counts as left out."""
    parsed: dict[str, Any] = {}
    for name, value in given:
        if name not in declared:
            raise errors.Invalid(f'Unknown {noun} "{name[:60]}". Known: {", ".join(declared) or "none"}.')
        if name in parsed:
            raise errors.Invalid(f'The {noun} "{name}" is given twice.')
        if value is not None:
            request.require(declared[name].since, f'The {noun} "{name}"')
            parsed[name] = declared[name].kind.parse(value, name)
    if missing := [name for name, param in declared.items() if param.required and name not in parsed]:
        raise errors.Invalid(f'The {noun} "{missing[0]}" is required.')
    return parsed


@dataclass
class _Branch:
    children: dict[str, "_Branch"] = field(default_factory=dict)
    routes: dict[str, Route] = field(default_factory=dict)


_ANY = "{}"


class RouteTable:
    def __init__(self, routes: Iterable[Route]) -> None:
        self._root = _Branch()
        for route in routes:
            branch = self._root
            for segment in filter(None, route.path.split("/")):
                branch = branch.children.setdefault(_ANY if segment.startswith("{") else segment, _Branch())
            assert route.method not in branch.routes, f"{route.method} {route.path} is declared twice"
            branch.routes[route.method] = route

    def find(self, request: Request, path: str) -> tuple[Route, list[str]]:
        """Every route answers with and without /v1."""
        segments = [segment for segment in path.split("/") if segment]
        if segments[:1] == ["v1"] and len(segments) > 1:
            del segments[0]
        if request.version < 91 and segments and segments[-1] not in self._root.children:
            segments[-1] = segments[-1].removesuffix(".json")
        if len(segments) == 4 and segments[:3] == ["nodes", "states", "console"]:
            # Upstream's dispatch lets the node come last, and Tempest relies on that.
            segments.insert(1, segments.pop())
        branch, arguments = self._root, []
        for segment in segments:
            if segment in branch.children and segment != _ANY:
                branch = branch.children[segment]
            elif _ANY in branch.children:
                branch = branch.children[_ANY]
                arguments.append(segment)
            else:
                branch = _Branch()
        if not branch.routes:
            sets_state = request.method == "PUT" and len(segments) == 4 and segments[::2] == ["nodes", "states"]
            if sets_state and "nodes" in self._root.children:
                raise errors.MethodNotAllowed(f'A node has no state "{segments[3][:80]}" to set.')
            raise errors.NotFound(f"There is nothing at {path[:200]}.")
        route = branch.routes.get("GET" if request.method == "HEAD" else request.method)
        if route is None:
            raise errors.MethodNotAllowed(f"{path[:200]} takes {', '.join(branch.routes)}, not {request.method}.")
        if not route.policy_first:
            route.require_version(request)
        return route, arguments

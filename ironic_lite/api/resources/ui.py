"""The dashboard's files. They hold no data, so they need no login; what they ask of the API does."""

from functools import cache
from pathlib import Path

import pecan

from ironic_lite import errors
from ironic_lite.api.request import Request
from ironic_lite.api.routing import Route

_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


@cache
def _files() -> dict[str, Path]:
    return {path.name: path for path in (Path(__file__).parents[1] / "ui").iterdir() if path.suffix in _TYPES}


def file(request: Request, name: str) -> pecan.Response:
    if name not in _files():
        raise errors.NotFound(f"There is nothing at {request.path_info[:200]}.")
    path = _files()[name]
    headers = _HEADERS | {"Content-Type": f"{_TYPES[path.suffix]}; charset=utf-8"}
    return pecan.Response(headerlist=list(headers.items()), body=path.read_bytes())


def index(request: Request) -> pecan.Response:
    page = file(request, "index.html")
    # The page's links are relative, so that a proxy may put it below any path.
    return page if request.path_info.endswith("/") else pecan.Response(status=308, location=f"{request.base}/ui/")


ROUTES = [
    Route("GET", "/ui", index, None, public=True, query=None),
    Route("GET", "/ui/{name}", file, None, public=True, query=None),
]

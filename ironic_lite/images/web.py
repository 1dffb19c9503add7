"""Images on HTTP servers: redirects, logins and ranges."""

import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import responses
from pathlib import Path
from urllib.parse import unquote_to_bytes, urljoin, urlsplit

import requests
import urllib3

from ironic_lite import errors
from ironic_lite.conf import CONF
from ironic_lite.images import logins
from ironic_lite.images.origin import CHUNK, Facts, Stream, Unreachable
from ironic_lite.images.source import is_web

MAX_REDIRECTS = 10


class Session(requests.Session):
    def get_redirect_target(self, resp: requests.Response) -> None:
        """Even when told not to follow a redirect, requests would read its whole body into memory."""


class WebFile:
    def __init__(self, url: str, verified: bool) -> None:
        self.location = url.strip()
        self._verified = verified

    def describe(self, timeout: float) -> Facts:
        with self._request("HEAD", 0, timeout) as response:
            # Signed URLs and simple servers often allow GET alone.
            if response.status_code not in (400, 403, 404, 405, 501):
                return _facts_of(stream_of(response))
        with self.open(0, timeout) as stream:
            return _facts_of(stream)

    @contextmanager
    def open(self, offset: int, timeout: float) -> Iterator[Stream]:
        with self._request("GET", offset, timeout) as response:
            yield stream_of(response)

    @contextmanager
    def _request(self, method: str, offset: int, timeout: float) -> Iterator[requests.Response]:
        url = self.location
        known = _image_server_login(url) | _logins([*_configured_logins(), url])
        with Session() as session:
            for _ in range(MAX_REDIRECTS + 1):
                try:
                    response = session.request(
                        method,
                        url,
                        headers=headers_from(offset),
                        # Always a callable, or requests would add logins of its own from ~/.netrc.
                        auth=known.get(_origin(url), lambda request: request),
                        verify=verification(),
                        timeout=timeout,
                        stream=True,
                    )
                except (OSError, urllib3.exceptions.HTTPError) as error:
                    raise failure(error) from None
                with response:
                    if not response.is_redirect:
                        yield response
                        return
                url = redirect_target(response, self._verified)
        raise errors.ImageError(f"The server redirects in a loop, or more than {MAX_REDIRECTS} times.")


def _facts_of(stream: Stream) -> Facts:
    return Facts(None if stream.encoding else stream.size, stream.version)


def headers_from(offset: int) -> dict[str, str]:
    return {"Accept-Encoding": "identity"} | ({"Range": f"bytes={offset}-"} if offset else {})


def redirect_target(response: requests.Response, verified: bool) -> str:
    try:
        target = urljoin(response.url, response.headers["Location"])
    except ValueError:
        target = ""
    if not is_web(target):
        raise errors.ImageError("The server redirects to something other than an http(s) URL.")
    if not verified and (_origin(response.url)[0], _origin(target)[0]) == ("https", "http"):
        raise errors.ImageError("The server redirects from https to http, and no checksum covers the reply.")
    return target


def check_status(response: requests.Response) -> None:
    if (status := response.status_code) not in (200, 206):
        kind = Unreachable if status >= 500 or status in (408, 416, 429) else errors.ImageError
        raise kind(f"The server answered {status} {responses.get(status, '')}".strip() + ".")


def stream_of(response: requests.Response) -> Stream:
    check_status(response)
    headers = response.headers
    chunked = "chunked" in headers.get("Transfer-Encoding", "").lower()
    length = re.fullmatch(r"[0-9]{1,20}", headers.get("Content-Length", "").strip())
    start, size = 0, int(length[0]) if length and not chunked else None
    if response.status_code == 206:
        span = re.fullmatch(r"bytes (\d{1,20})-\d+/(\d{1,20}|\*)", headers.get("Content-Range", ""))
        if not span:
            raise errors.ImageError("The server sent a part of the image without saying which.")
        start, size = int(span[1]), None if span[2] == "*" else int(span[2])
    version = headers.get("ETag") or headers.get("Last-Modified")
    framed = chunked or size is not None
    return Stream(chunks_of(response), start, size, version, framed, encoding_of(response))


def encoding_of(response: requests.Response) -> str | None:
    encoding = response.headers.get("Content-Encoding", "").strip().lower()
    return None if encoding in ("", "identity") else encoding


def root_cause(error: BaseException) -> BaseException:
    while cause := error.__cause__ or error.__context__:
        error = cause
    return error


def failure(error: BaseException) -> errors.ImageError:
    """Name the root cause alone: the wrappers' messages quote the URL, query and all."""
    error = root_cause(error)
    if isinstance(error, ssl.SSLCertVerificationError):
        return errors.ImageError(f"The server's certificate is not trusted: {error.verify_message}.")
    if isinstance(error, TimeoutError):
        return Unreachable("The server did not answer in time.")
    reason = getattr(error, "strerror", None) or type(error).__name__
    return Unreachable(f"The connection to the server failed: {reason}.")


def chunks_of(response: requests.Response) -> Iterator[bytes]:
    try:
        # Undecoded, so that a broken download can be resumed. The reader decodes it.
        while chunk := response.raw.read1(CHUNK, decode_content=False):
            yield chunk
    except (OSError, urllib3.exceptions.HTTPError) as error:
        raise failure(error) from None


def _origin(url: str) -> tuple[str, str | None, int]:
    # By the parser that will make the connection, so that the two cannot disagree on the host.
    parts = urllib3.util.parse_url(url)
    return parts.scheme or "", parts.host, parts.port or (443 if parts.scheme == "https" else 80)


def _logins(urls: list[str]) -> dict[tuple[str, str | None, int], requests.auth.HTTPBasicAuth]:
    return {
        _origin(url): requests.auth.HTTPBasicAuth(
            unquote_to_bytes(parts.username), unquote_to_bytes(parts.password or "")
        )
        for url in urls
        if (parts := urlsplit(url)).username
    }


def _image_server_login(url: str) -> dict[tuple[str, str | None, int], requests.auth.HTTPBasicAuth]:
    origin = _origin(url)
    login = logins.for_image_server(origin[1] or "")
    return {origin: requests.auth.HTTPBasicAuth(login.user.encode(), login.password.encode())} if login else {}


def _configured_logins() -> Iterator[str]:
    if not (name := CONF.image_cache.credentials_file):
        return
    try:
        lines = Path(name).read_text("utf-8-sig").splitlines()
    except OSError as error:
        raise errors.ImageError(f"[image_cache] credentials_file cannot be read: {error.strerror}.") from None
    for number, line in enumerate(map(str.strip, lines), 1):
        if line and not line.startswith("#"):
            if not is_web(line) or not urlsplit(line).username or urlsplit(line).path.strip("/"):
                raise errors.ImageError(
                    f"Line {number} of [image_cache] credentials_file is not like https://user:password@host."
                )
            yield line


def verification(setting: str | None = None, option: str = "") -> bool | str:
    """What requests takes as `verify`, from the value of an option, or else from webserver_verify_ca."""
    if not setting:
        setting, option = CONF.webserver_verify_ca, "webserver_verify_ca"
    if setting.lower() in ("true", "false"):
        return setting.lower() == "true"
    if not Path(setting).exists():
        raise errors.ImageError(f"{option} must be True, False or the path of a CA bundle.")
    return setting

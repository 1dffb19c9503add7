"""Talking to a container registry.

oras does the token login. Its own requests have no time-out, cannot resume and retry for minutes, so ours are used.
"""

import io
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import oras.auth
import requests
import urllib3

from ironic_lite import errors
from ironic_lite.conf import CONF
from ironic_lite.images import encodings, logins, web
from ironic_lite.images.origin import Stream, read_small
from ironic_lite.images.reference import Reference

# The size of manifest that the distribution specification asks clients to take.
MAX_DOCUMENT_SIZE = 4 * 2**20
_MANIFEST_TYPES = (
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
    "application/vnd.docker.distribution.manifest.v2+json",
)


class Registry:
    """One repository, as one login sees it."""

    def __init__(self, reference: Reference, pull_secret: str | None) -> None:
        self._login = logins.for_registry(reference, pull_secret)
        self._host, self._repository = reference.registry, reference.repository
        if self._host in logins.DOCKER_HUB:
            self._host = logins.DOCKER_HUB[-1]
            self._repository = self._repository if "/" in self._repository else f"library/{self._repository}"
        self._scheme = "https"
        self._authorization: dict[str, str] = {}

    def read_manifest(self, tag_or_digest: str, timeout: float) -> bytes:
        with self._get(f"manifests/{tag_or_digest}", {"Accept": ", ".join(_MANIFEST_TYPES)}, timeout) as response:
            web.check_status(response)
            return _read_document(response, timeout)

    @contextmanager
    def open_blob(self, digest: str, offset: int, timeout: float) -> Iterator[Stream]:
        with self._get(f"blobs/{digest}", web.headers_from(offset), timeout) as response:
            yield web.stream_of(response)

    @contextmanager
    def _get(self, path: str, headers: dict[str, str], timeout: float) -> Iterator[requests.Response]:
        headers = {"Accept-Encoding": "identity"} | headers
        with _Session(timeout) as session:
            response = self._send(session, path, headers)
            if response.status_code == 401:
                response.close()
                self._authorization = self._log_in(response, timeout)
                response = self._send(session, path, headers)
            # Most registries send blobs from a store elsewhere, which must not see the login.
            for _ in range(web.MAX_REDIRECTS):
                if not response.is_redirect:
                    break
                response.close()
                target = web.redirect_target(response, verified=path.startswith("blobs/"))
                is_registry = target.startswith(f"{self._scheme}://{self._host}/")
                response = session.get(target, headers=(headers | self._authorization) if is_registry else headers)
            with response:
                if response.status_code in (401, 403):
                    raise self._denied()
                if response.status_code == 404:
                    raise errors.ImageError("The registry has no such repository, tag or digest.")
                yield response

    def _send(self, session: requests.Session, path: str, headers: dict[str, str]) -> requests.Response:
        url = f"{self._scheme}://{self._host}/v2/{self._repository}/{path}"
        try:
            return session.get(url, headers=headers | self._authorization)
        except _NoTLS:
            if not CONF.oci.permit_fallback_to_http_transport or self._scheme == "http":
                raise
        self._scheme = "http"
        return self._send(session, path, headers)

    def _log_in(self, challenge: requests.Response, timeout: float) -> dict[str, str]:
        offer = challenge.headers.get("WWW-Authenticate", "").lower()
        if offer.startswith("basic") and self._login:
            return {"Authorization": f"Basic {self._login.encoded}"}
        if not offer.startswith("bearer") or 'realm="' not in offer:
            raise self._denied()
        with _TokenSession(timeout, self._scheme) as session:
            backend = oras.auth.get_auth_backend("token", session, insecure=self._scheme == "http")
            if self._login:
                backend.set_basic_auth(*self._login)
            try:
                headers, has_token = backend.authenticate_request(challenge, {})
            except (ValueError, AttributeError, RecursionError):
                raise errors.ImageError("The registry's token server gave an answer that cannot be read.") from None
        if not has_token:
            raise self._denied()
        return dict(headers)

    def _denied(self) -> errors.ImageError:
        if self._login:
            return errors.ImageError("The registry refused the login, or has no such repository.")
        return errors.ImageError(
            "The registry wants a login, or has no such repository. Set image_pull_secret or "
            "[oci] authentication_config."
        )


class _NoTLS(errors.ImageError):
    """The server answered, but not in TLS. A certificate that is not trusted is another matter."""


class _Session(web.Session):
    def __init__(self, timeout: float) -> None:
        super().__init__()
        self._timeout = timeout

    def request(self, method: Any, url: Any, *_: Any, **arguments: Any) -> requests.Response:
        arguments |= {
            # A callable, or requests would add logins of its own from ~/.netrc.
            "auth": lambda request: request,
            "verify": web.verification(CONF.oci.verify_ca, "[oci] verify_ca"),
            "timeout": self._timeout,
            "stream": True,
        }
        try:
            return super().request(method, url, **arguments)
        except (OSError, urllib3.exceptions.HTTPError) as error:
            cause = web.root_cause(error)
            if isinstance(cause, ssl.SSLError) and cause.reason in ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE"):
                raise _NoTLS("The registry does not speak TLS. See [oci] permit_fallback_to_http_transport.") from None
            raise web.failure(error) from None


class _TokenSession(_Session):
    """What oras asks the registry's token server with. It reads whole answers, so these are kept small."""

    def __init__(self, timeout: float, registry_scheme: str) -> None:
        super().__init__(timeout)
        self.headers["Accept-Encoding"] = "identity"
        self._schemes = ("https://", f"{registry_scheme}://")

    def request(self, method: Any, url: Any, *_: Any, **arguments: Any) -> requests.Response:
        if not url.startswith(self._schemes):
            raise errors.ImageError("The registry names a token server that has no TLS, so no login is sent to it.")
        with super().request(method, url, **arguments) as response:
            if response.status_code not in (401, 403):
                web.check_status(response)
            return _with_body(response.status_code, _read_document(response, self._timeout))


def _with_body(status: int, body: bytes) -> requests.Response:
    response = requests.Response()
    response.status_code, response.raw = status, io.BytesIO(body)
    return response


def _read_document(response: requests.Response, timeout: float) -> bytes:
    return read_small(encodings.decode(web.chunks_of(response), web.encoding_of(response)), MAX_DOCUMENT_SIZE, timeout)

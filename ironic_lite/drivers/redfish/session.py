"""Logged-in connections to BMCs, on sushy's connector: shared, bounded in number, and closed when idle."""

import logging
import re
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar
from urllib.parse import urlsplit

import tenacity

from ironic_lite import errors, metrics
from ironic_lite.conf import CONF

T = TypeVar("T")

ROOT = "/redfish/v1/"
_CONNECT_SECONDS = 4
_LOGOUT_SECONDS = 2
_BUSY = re.compile(r"InvalidOperationForSystemState|ResourceInUse|ServiceTemporarilyUnavailable|SYS518")


@dataclass(frozen=True)
class Login:
    origin: str
    username: str
    password: str = field(repr=False)
    verify: bool | str
    auth_type: str


class Silent(errors.BMCError):
    """No answer came, so a change may or may not have been made."""


class Refused(errors.BMCError):
    def __init__(self, message: str, code: int, body: object = "") -> None:
        super().__init__(message)
        self.code = code
        self.busy = code == 503 or bool(_BUSY.search(str(body)))


def _connector(login: Login) -> Any:
    from requests import adapters
    from sushy.connector import Connector

    class Elsewhere(adapters.HTTPAdapter):
        def send(self, *_arguments: Any, **_options: Any) -> Any:
            raise Refused(f"The BMC at {login.origin} points to another address, which gets no credentials.", 421)

    # Its failures are reported by us, and its debug lines hold image URLs and BIOS passwords.
    logging.getLogger("sushy").setLevel(logging.CRITICAL)
    # One attempt: with more, sushy would send an action again after a time-out.
    connector = Connector(
        login.origin,
        verify=login.verify,
        server_side_retries=1,
        default_request_timeout=CONF.redfish.action_timeout,
        connect_timeout=_CONNECT_SECONDS,
    )
    http = connector._session
    http.trust_env = False
    for scheme in ("http://", "https://"):
        http.mount(scheme, Elsewhere())
    http.mount(f"{login.origin}/", adapters.HTTPAdapter())
    return connector


class Session:
    def __init__(self, login: Login) -> None:
        self.login = login
        self.users = 0
        self.used_at = time.monotonic()
        self.only_system: str | None = None
        self._lock = threading.Lock()
        self._connector: Any = None
        self._location: str | None = None

    @metrics.REDFISH_ERRORS.count_exceptions(errors.BMCError)
    def run(self, request: Callable[[Any], T]) -> T:
        """Call `request(connector)`, logged in. A busy BMC is asked again for a few seconds."""
        return tenacity.Retrying(
            retry=tenacity.retry_if_exception(lambda error: isinstance(error, Refused) and error.busy),
            wait=tenacity.wait_exponential(multiplier=0.1, max=2),
            stop=tenacity.stop_before_delay(CONF.redfish.read_timeout),
            reraise=True,
        )(self._attempt, request)

    def _attempt(self, request: Callable[[Any], T]) -> T:
        connector = self._logged_in()
        try:
            with self._translating():
                return request(connector)
        except Refused as error:
            # Some BMCs answer a dead session with 403.
            if error.code not in (401, 403) or "X-Auth-Token" not in connector._session.headers:
                raise
        self.close(connector)
        connector = self._logged_in()
        with self._translating():
            return request(connector)

    def _logged_in(self) -> Any:
        # A bounded wait, so that callers do not queue up behind a login to a dead BMC.
        if not self._lock.acquire(timeout=CONF.redfish.read_timeout):
            raise Silent(f"The BMC at {self.login.origin} does not answer a login.")
        try:
            self._connector = self._connector or self._log_in()
            return self._connector
        finally:
            self._lock.release()

    def _log_in(self) -> Any:
        login, connector = self.login, _connector(self.login)
        if not login.username:
            return connector
        if login.auth_type == "basic" or not self._open_session(connector):
            connector.set_http_basic_auth(login.username.encode(), login.password.encode())
        return connector

    def _open_session(self, connector: Any) -> bool:
        """False if the BMC has no sessions, and the node can do without."""
        optional, timeout = self.login.auth_type == "auto", CONF.redfish.read_timeout
        root = {}
        with suppress(Refused), self._translating():
            root = document_of(connector.get(ROOT, timeout=timeout))
        path = link(root, "Links", "Sessions")
        if optional and not path and "SessionService" not in root:
            return False
        credentials = {"UserName": self.login.username, "Password": self.login.password}
        try:
            with self._translating():
                reply = connector.post(path or f"{ROOT}SessionService/Sessions", data=credentials, timeout=timeout)
            if not reply.headers.get("X-Auth-Token"):
                raise Refused(f"The BMC at {self.login.origin} gave no session token.", 501)
        except Refused as error:
            if optional and error.code in (404, 405, 501):
                return False
            raise
        connector.set_http_session_auth(reply.headers["X-Auth-Token"])
        self._location = location_of(reply) or link(document_of(reply))
        return True

    def close(self, only: Any = None) -> None:
        """Log out; with `only`, unless another thread has replaced that connector already."""
        with self._lock:
            connector, location = self._connector, self._location
            if connector is None or only not in (None, connector):
                return
            self._connector = self._location = None
        if location:
            with suppress(errors.BMCError), self._translating():
                connector.delete(location, timeout=(_LOGOUT_SECONDS, _LOGOUT_SECONDS))
        connector.close()

    @contextmanager
    def _translating(self) -> Iterator[None]:
        from sushy import exceptions

        bmc = f"The BMC at {self.login.origin}"
        try:
            yield
        except exceptions.HTTPError as error:
            if error.status_code == 401:
                raise Refused(f"{bmc} refused the login. Check redfish_username and redfish_password.", 401) from None
            asked = re.search(r"(?:(GET|POST|PATCH|DELETE) )?https?://[^/]+(\S*)", str(error))
            request = " ".join(filter(None, asked.groups())) if asked else "a request"
            detail = f": {str(error.detail)[:500].rstrip('.')}" if error.detail else ""
            raise Refused(
                f"{bmc} answered {request} with {error.status_code}{detail}.", error.status_code, error
            ) from None
        except exceptions.ConnectionError as error:
            cause: BaseException = error
            while cause.__context__:
                cause = cause.__context__
            if "CERTIFICATE_VERIFY_FAILED" in str(error) or "CertificateError" in str(error):
                raise errors.BMCError(f"{bmc} has an untrusted certificate ({cause}). Set redfish_verify_ca.") from None
            raise Silent(f"{bmc} does not answer ({cause}). Check redfish_address and the network.") from None
        except exceptions.MissingActionError as error:
            raise errors.Unsupported(f"{error}.") from None
        except (exceptions.SushyError, OSError) as error:
            raise errors.BMCError(f"{bmc} cannot be used: {error}") from None


def document_of(reply: Any) -> dict[str, Any]:
    """The JSON object in a reply, or an empty one."""
    with suppress(ValueError):
        if isinstance(found := reply.json(), dict):
            return found
    return {}


def location_of(reply: Any) -> str:
    """Only the path: a BMC may call itself by another name than we do."""
    return str(urlsplit(reply.headers.get("Location", "")).path)


def dig(document: Any, *keys: str) -> Any:
    """What is under these keys, or None: BMCs leave out, and put null for, nearly anything."""
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document


def link(document: Any, *keys: str) -> str | None:
    return dig(document, *keys, "@odata.id")


# Least recently used first.
_sessions: dict[Login, Session] = {}
_lock = threading.Lock()


@contextmanager
def using(login: Login) -> Iterator[Session]:
    with _lock:
        session = _sessions[login] = _sessions.pop(login) if login in _sessions else Session(login)
        session.users += 1
    try:
        yield session
    finally:
        with _lock:
            session.users -= 1
            session.used_at = time.monotonic()
            spare = None
            if len(_sessions) > CONF.redfish.connection_cache_size:
                spare = next((each for each in _sessions.values() if not each.users), None)
            if spare:
                del _sessions[spare.login]
        if spare:
            spare.close()


def close_idle(seconds: float) -> None:
    with _lock:
        idle = [each for each in _sessions.values() if not each.users and time.monotonic() - each.used_at >= seconds]
        for session in idle:
            del _sessions[session.login]
    with ThreadPoolExecutor(32, thread_name_prefix="redfish-logout") as pool:
        list(pool.map(Session.close, idle))

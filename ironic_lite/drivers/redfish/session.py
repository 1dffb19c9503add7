"""Logins to BMCs: shared among nodes, bounded in number, and closed when idle."""

import base64
import math
import threading
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace

from ironic_lite import errors, metrics
from ironic_lite.conf import CONF
from ironic_lite.drivers.redfish import faults, transport
from ironic_lite.drivers.redfish.documents import ROOT, Document, Reply, link
from ironic_lite.workers import waiting_for_hardware

_LOGOUT_SECONDS = 2
_MAX_REDIRECTS = 5
# For how long basic authentication stands in for a session that the BMC could not give.
_FALLBACK_SECONDS = 300


@dataclass(frozen=True)
class Login:
    # The scheme, host and port.
    origin: str
    username: str
    password: str = field(repr=False)
    tls: transport.TLS = field(default_factory=transport.TLS)
    auth_type: str = "auto"


@dataclass(frozen=True)
class _Credentials:
    headers: dict[str, str] = field(repr=False)
    session_path: str | None = None
    expires_at: float = math.inf
    # Why there is no session, if that may pass.
    session_fault: faults.Busy | None = None


class Session:
    def __init__(self, login: Login) -> None:
        self.login = login
        self.users = 0
        self.used_at = time.monotonic()
        # What does not change between two logins.
        self.root: Document | None = None
        self.only_system: str | None = None
        self._lock = threading.Lock()
        self._credentials: _Credentials | None = None
        self._had_session = False
        self._shares_connections = login.origin.startswith("https:") and bool(login.username)

    @metrics.REDFISH_ERRORS.count_exceptions(errors.BMCError)
    @waiting_for_hardware()
    def request(self, method: str, uri: str, body: transport.Body, headers: Mapping[str, str], seconds: float) -> Reply:
        """Make one attempt, logged in. Any reply but a success is raised."""
        if self._credentials or method != "GET" or not self._shares_connections:
            return self._request(method, uri, body, headers, seconds)
        # A login and its first read are three requests, and the TLS handshake is most of the cost of each.
        try:
            with transport.one_connection():
                return self._request(method, uri, body, headers, seconds)
        except (faults.Busy, faults.Malformed) as error:
            # This BMC may be one that cannot take a second request on a connection.
            self._shares_connections = False
            if isinstance(error, faults.Busy):
                raise
        # The caller tries again only after Busy.
        return self._request(method, uri, body, headers, seconds)

    def _request(
        self, method: str, uri: str, body: transport.Body, headers: Mapping[str, str], seconds: float
    ) -> Reply:
        for is_last_login in (False, True):
            credentials = self._log_in_if_needed()
            try:
                return self._exchange(method, uri, body, {**headers, **credentials.headers}, seconds)
            except errors.BMCLoginRefused:
                self.close(credentials)
                if credentials.session_fault:
                    # Basic authentication may be switched off, so this says nothing about the password.
                    raise credentials.session_fault from None
                if is_last_login or "X-Auth-Token" not in credentials.headers:
                    raise
            except faults.Refused as error:
                # Some BMCs answer a dead session with 403.
                may_be_dead = type(error) is faults.Refused and error.code == 403
                if is_last_login or not may_be_dead or "X-Auth-Token" not in credentials.headers:
                    raise
                self.close(credentials)
        raise AssertionError("The last login returns or raises")

    def _exchange(
        self, method: str, uri: str, body: transport.Body, headers: Mapping[str, str], seconds: float
    ) -> Reply:
        origin = self.login.origin
        for _ in range(_MAX_REDIRECTS):
            target = transport.target_of(origin, uri)
            reply = transport.exchange(origin, self.login.tls, method, target, headers, body, seconds)
            redirects = (301, 302, 303, 307, 308) if method == "GET" else (301, 307, 308)
            if reply.status in redirects and "location" in reply.headers:
                uri = reply.headers["location"]
            elif reply.status == 406 and method == "GET" and "Accept-Encoding" not in headers:
                # Some iLOs have their registries only in compressed form.
                headers = {**headers, "Accept-Encoding": "gzip"}
            elif 200 <= reply.status < 300:
                return reply
            else:
                raise faults.classify(origin, f"{method} {target[:200]}", reply)
        raise faults.Malformed(f"The BMC at {origin} redirects {method} {target[:200]} without end.")

    def _log_in_if_needed(self) -> _Credentials:
        # A bounded wait, so that callers do not queue up behind a login to a dead BMC.
        if not self._lock.acquire(timeout=CONF.redfish.read_timeout):
            raise faults.TimedOut(f"The BMC at {self.login.origin} does not answer a login (timed out).")
        try:
            if self._credentials is None or self._credentials.expires_at < time.monotonic():
                self._credentials = self._log_in()
            return self._credentials
        except faults.Busy as error:
            # Whatever became of the login, the caller's own request has not been sent.
            error.maybe_done = False
            raise
        finally:
            self._lock.release()

    def _log_in(self) -> _Credentials:
        login = self.login
        if not login.username:
            return _Credentials({})
        pair = base64.b64encode(f"{login.username}:{login.password}".encode()).decode()
        basic = {"Authorization": f"Basic {pair}"}
        if login.auth_type == "basic":
            return _Credentials(basic)
        root: Document = {}
        # The root should need no login, but on some BMCs it does.
        with suppress(faults.Refused, errors.BMCLoginRefused):
            root = self._exchange("GET", ROOT, None, {}, CONF.redfish.read_timeout).document
        self.root = root or None
        path = link(root, "Links", "Sessions")
        if login.auth_type == "auto" and not path and "SessionService" not in root:
            return _Credentials(basic)
        try:
            return self._open_session(path or f"{ROOT}SessionService/Sessions")
        except (faults.Busy, faults.Refused, errors.BMCLoginRefused) as error:
            if login.auth_type != "auto" or not self._may_fall_back(error):
                raise
            passing = faults.Busy(str(error), error.reply) if isinstance(error, faults.Busy) else None
            return _Credentials(basic, expires_at=time.monotonic() + _FALLBACK_SECONDS, session_fault=passing)

    def _may_fall_back(self, error: errors.BMCError) -> bool:
        if isinstance(error, errors.BMCLoginRefused):
            # Some users may not have sessions. If this one had one, a second wrong login only brings a lockout nearer.
            return not self._had_session
        return not isinstance(error, faults.Busy) or error.reply is not None

    def _open_session(self, path: str) -> _Credentials:
        user = {"UserName": self.login.username, "Password": self.login.password}
        try:
            reply = self._exchange("POST", path, user, {}, CONF.redfish.read_timeout)
        except faults.Refused as error:
            raise faults.login_refused(self.login.origin) if error.code == 403 else error from None
        if not (token := reply.headers.get("x-auth-token")):
            raise faults.Malformed(f"The BMC at {self.login.origin} gave no session token.")
        self._had_session = True
        return _Credentials({"X-Auth-Token": token}, reply.location or link(reply.document))

    def try_password(self, password: str) -> None:
        """Log in as the same user with `password`, and out again. Raises BMCLoginRefused if it is wrong."""
        trial = Session(replace(self.login, password=password))
        trial._had_session = self._had_session
        try:
            # The root may need no login, and every BMC that has accounts has this.
            trial.request("GET", f"{ROOT}AccountService", None, {}, CONF.redfish.read_timeout)
        finally:
            trial.close()

    def close(self, only: _Credentials | None = None) -> None:
        """Log out; with `only`, unless another thread has replaced those credentials already."""
        with self._lock:
            credentials = self._credentials
            if credentials is None or (only is not None and only is not credentials):
                return
            self._credentials = None
        if credentials.session_path:
            with suppress(errors.Error):
                self._exchange("DELETE", credentials.session_path, None, credentials.headers, _LOGOUT_SECONDS)


# Least recently used first.
_sessions: dict[Login, Session] = {}
_lock = threading.Lock()


def adopt(session: Session) -> None:
    """Make `session` the one through which every request with its login goes."""
    with _lock:
        _sessions[session.login] = session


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

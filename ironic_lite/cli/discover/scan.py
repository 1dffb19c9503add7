"""Finding BMCs without a login, and then reading their servers with it. Nothing here changes a BMC."""

import enum
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from oslo_utils import netutils

from ironic_lite import errors, redaction
from ironic_lite.cli.bmc import check_ipmi, check_redfish, dry_run, read_only
from ironic_lite.drivers.interfaces import Identity
from ironic_lite.drivers.ipmi import link as ipmi_link
from ironic_lite.drivers.ipmi import session as ipmi_session
from ironic_lite.drivers.redfish import bmc, faults, identity, inspect
from ironic_lite.drivers.redfish import session as redfish_session
from ironic_lite.drivers.redfish.documents import ROOT

USUAL_PORTS = {"ipmi": 623, "https": 443, "http": 80}
_LIMITS_FOR_ONE_BMC = read_only.Limits(requests=2000, mebibytes=32, seconds=600)


class Status(enum.StrEnum):
    NEW = "new"
    ENROLLED = "enrolled"
    # A node has this server already, or it was found at another address too.
    KNOWN = "known"
    FAILED = "failed"
    # Something answers that may be a BMC.
    UNSURE = "unsure"


@dataclass(frozen=True)
class Endpoint:
    host: str
    port: int
    # ipmi, https or http
    scheme: str

    @property
    def protocol(self) -> str:
        return "ipmi" if self.scheme == "ipmi" else "redfish"

    def __str__(self) -> str:
        is_usual = self.port == USUAL_PORTS[self.scheme]
        return f"{self.scheme}://{netutils.escape_ipv6(self.host)}{'' if is_usual else f':{self.port}'}"


@dataclass
class Finding:
    """A server, or a BMC whose servers were not read."""

    endpoint: Endpoint
    status: Status = Status.NEW
    note: str | None = None
    name: str | None = None
    identity: Identity = field(default_factory=lambda: Identity(None, None, None))
    macs: list[str] = field(default_factory=list)
    driver: str | None = None
    driver_info: dict[str, Any] = field(default_factory=dict, repr=False)

    @property
    def system(self) -> str | None:
        return self.driver_info.get("redfish_system_id")


class Pace:
    """Lets no more than `rate` callers pass in a second, however many threads call."""

    def __init__(self, rate: int) -> None:
        self._gap, self._turn, self._next = 1 / rate, threading.Lock(), 0.0

    def wait(self) -> None:
        with self._turn:
            time.sleep(max(self._next - time.monotonic(), 0))
            self._next = time.monotonic() + self._gap


class Scanner:
    """`logins` has the driver_info for each protocol, without an address."""

    def __init__(self, logins: Mapping[str, dict[str, Any]], rate: int, timeout: int) -> None:
        self._logins, self._pace, self._timeout = logins, Pace(rate), timeout

    def _driver_info(self, endpoint: Endpoint) -> dict[str, Any]:
        if endpoint.protocol == "ipmi":
            return {"ipmi_address": endpoint.host, "ipmi_port": endpoint.port} | self._logins["ipmi"]
        return {"redfish_address": str(endpoint)} | self._logins["redfish"]

    def probe(self, endpoint: Endpoint) -> Finding | None:
        """Whether a BMC answers there. The login is not sent, because anything at all may be listening."""
        self._pace.wait()
        if endpoint.protocol == "redfish":
            return self._probe_redfish(endpoint)
        nobody = ipmi_link.Login(endpoint.host, endpoint.port, "", "")
        return Finding(endpoint) if ipmi_session.measure(nobody, ipmi_link.Deadline(self._timeout)) else None

    def _probe_redfish(self, endpoint: Endpoint) -> Finding | None:
        login = bmc.login_of(dry_run.new_node("redfish", self._driver_info(endpoint)))
        # The certificate is checked before the login is sent. To check it here would hide the BMC from the list.
        nobody = replace(login, username="", password="", tls=replace(login.tls, verify=False))
        try:
            root = redfish_session.Session(nobody).request("GET", ROOT, None, {}, self._timeout).document
        except errors.BMCLoginRefused:
            note = "It wants a login before it shows that it is a BMC, so it was not given the password."
            return Finding(endpoint, Status.UNSURE, note)
        except faults.Refused:
            return None
        except faults.Busy as error:
            has_listener = error.reply or error.maybe_done
            return (
                Finding(endpoint, Status.UNSURE, f"{error} Try again, with a longer --timeout.")
                if has_listener
                else None
            )
        except errors.BMCError as error:
            return Finding(endpoint, Status.UNSURE, str(error))
        return Finding(endpoint) if root.keys() & {"RedfishVersion", "Systems"} else None

    def read(self, endpoints: Sequence[Endpoint]) -> list[Finding]:
        """The servers behind the BMCs of one address. These may share an account, so one refusal ends the logins."""
        found, was_refused = [], False
        for endpoint in endpoints:
            if was_refused:
                note = "The login was not tried, because another port of this address has refused it."
                found.append(Finding(endpoint, Status.FAILED, note))
                continue
            self._pace.wait()
            info = self._driver_info(endpoint)
            try:
                found += list((_read_ipmi if endpoint.protocol == "ipmi" else _read_redfish)(endpoint, info))
            except (errors.Error, dry_run.LimitReached) as error:
                was_refused = isinstance(error, errors.BMCLoginRefused)
                found.append(Finding(endpoint, Status.FAILED, redaction.text(_explain(error), info)))
        return found


def _explain(error: Exception) -> str:
    if isinstance(error, errors.BMCCertificateError):
        return "Its certificate is not trusted, so it was not given the password. Give --ca-file or --insecure."
    if isinstance(error, errors.BMCLoginRefused):
        return f"{dry_run.explain(error)} The login was tried once."
    if isinstance(error, dry_run.LimitReached):
        return "It gave too many or too slow answers. Look at it with `ironic-lite bmc check`."
    return dry_run.explain(error)


def _read_ipmi(endpoint: Endpoint, info: dict[str, Any]) -> Iterator[Finding]:
    yield Finding(endpoint, identity=check_ipmi.read_identity(info), driver="ipmi", driver_info=info)


def _read_redfish(endpoint: Endpoint, info: dict[str, Any]) -> Iterator[Finding]:
    with read_only.connect(bmc.login_of(dry_run.new_node("redfish", info)), _LIMITS_FOR_ONE_BMC) as session:
        for path in check_redfish.system_paths(session, info):
            system_info = info | {"redfish_system_id": path}
            client = bmc.BMC(dry_run.new_task(dry_run.new_node("redfish", system_info)))
            yield Finding(
                endpoint,
                identity=identity.read(client),
                macs=list(dict.fromkeys(inspect.mac_addresses(client))),
                driver=check_redfish.driver_for(client),
                driver_info=system_info,
            )


def one_protocol(answers: Sequence[Finding]) -> list[Finding]:
    """Of what answers at one address. Most BMCs speak both protocols, and Redfish tells more."""
    for protocol in ("redfish", "ipmi"):
        if sure := [each for each in answers if each.endpoint.protocol == protocol and each.status is Status.NEW]:
            return sure
    return list(answers)

"""The Redfish client against BMCs that answer badly, over real HTTP and TLS."""

import gzip
import http.server
import json
import socketserver
import ssl
import threading
import time
import warnings
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ironic_lite import errors
from ironic_lite.conf import CONF
from ironic_lite.drivers.interfaces import Identity
from ironic_lite.drivers.redfish import faults, inspect, raid_plan, session, vendors
from ironic_lite.drivers.redfish.bios import RedfishBIOS
from ironic_lite.drivers.redfish.bmc import BMC
from ironic_lite.drivers.redfish.client import Client
from ironic_lite.drivers.redfish.documents import Reply
from ironic_lite.drivers.redfish.firmware import RedfishFirmware
from ironic_lite.drivers.redfish.management import RedfishManagement
from ironic_lite.drivers.redfish.power import RedfishPower
from ironic_lite.drivers.redfish.transport import TLS
from ironic_lite.simulator import Fleet, Mishap
from ironic_lite.simulator.redfish import protocol
from ironic_lite.simulator.redfish.protocol import ROOT, SYSTEM, ref
from tests.drivers.test_redfish import self_signed

OK = b"HTTP/1.1 200 OK\r\n"


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    with Fleet(tmp_path_factory.mktemp("fleet")) as running:
        yield running
        session.close_idle(0)


def task_for(server, **info):
    node = SimpleNamespace(
        uuid=None, is_new=True, driver_info=server.driver_info | info, driver_internal_info={}, label="one"
    )
    return SimpleNamespace(node=node)


@contextmanager
def raw_bmc(answer, context=None, tls=None):
    """`answer(request)` gives the pieces of bytes to send."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError), context.wrap_socket(self.request, True) if context else self.request as connection:
                for piece in answer(connection.recv(65536)):
                    connection.sendall(piece)

    with socketserver.TCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        origin = f"{'https' if context else 'http'}://127.0.0.1:{server.server_address[1]}"
        try:
            yield Client(session.Login(origin, "", "", tls or TLS()))
        finally:
            server.shutdown()


def endless(start, piece, pause=0):
    yield start
    while True:
        yield piece
        time.sleep(pause)


@pytest.mark.parametrize(
    "answer",
    [
        lambda _: [OK + b"\r\n<html>Starting</html>"],
        lambda _: [OK + b"\r\n[1, 2]"],
        lambda _: [OK + b'\r\n{"a": ' + b"[" * 100_000],
        lambda _: [b"SSH-2.0-dropbear\r\n"],
        lambda _: endless(OK + b"\r\n", b" " * 65536),
        lambda _: endless(OK, b"Name: value\r\n"),
        lambda _: [OK + b"Content-Encoding: gzip\r\n\r\n" + gzip.compress(b" " * 2**25, 1)],
        lambda _: [b"HTTP/1.1 302 Found\r\nLocation: /again\r\n\r\n"],
        lambda _: [OK + b'\r\n{"Members": [], "Members@odata.nextLink": "/more"}'],
        lambda _: [OK + b'\r\n{"Members": 5}'],
        lambda _: [OK + b"\r\n" + json.dumps({"Members": [ref(f"/{n}") for n in range(5000)]}).encode()],
    ],
    ids=["page", "list", "deep", "not http", "body", "headers", "bomb", "redirects", "pages", "members", "crowd"],
)
def test_a_malformed_huge_or_endless_answer_is_an_error_that_does_not_pass(answer):
    with raw_bmc(answer) as client, pytest.raises(faults.Malformed):
        client.paths(ref("/things"))


@pytest.mark.parametrize("start", [OK + b"Name: ", OK + b"\r\n"], ids=["headers", "body"])
def test_an_answer_that_trickles_times_out(start):
    CONF.set_override("read_timeout", 0.2, "redfish")
    try:
        with raw_bmc(lambda _: endless(start, b"x", 0.02)) as client, pytest.raises(errors.BMCTimeout):
            client.get("/thing")
    finally:
        CONF.clear_override("read_timeout", "redfish")


def test_a_cut_answer_is_read_again_and_a_compressed_one_is_taken():
    answers = iter([OK + b'Content-Length: 99\r\n\r\n{"Id"', OK + b"\r\n" + gzip.compress(b'{"Id": "caf\xe9"}')])
    with raw_bmc(lambda request: [next(answers) if b"gzip" in request else b"HTTP/1.1 406 No\r\n\r\n"]) as client:
        assert client.get("/registry")["Id"].startswith("caf")


def test_links_are_followed_in_every_form():
    documents = {
        f"{ROOT}/One": {"Id": "one", "@odata.type": "#Drive.v1_0_0.Drive", "Parts": [{"Id": "part"}]},
        f"{ROOT}/A%20B": {"Id": "two"},
        f"{ROOT}/All": {"Members": [ref("One")], "Members@odata.nextLink": f"{ROOT}/All?page=2"},
        f"{ROOT}/All?page=2": {"Members": [None, {"href": f"{ROOT}/A B"}]},
    }
    with raw_bmc(
        lambda request: [OK + b"\r\n" + json.dumps(documents[request.split()[1].decode()]).encode()]
    ) as client:
        origin = client.login.origin
        for form, expected in [
            (ref(f"{ROOT}/All"), ["one", "two"]),
            (ref(f"{ROOT}/One"), ["one"]),
            ({"Members": [ref("redfish/v1/One")]}, ["one"]),
            ([ref(f"{origin}{ROOT}/One"), ref(f"{origin[5:]}{ROOT}/One#/Parts/0")], ["one", "part"]),
            (None, []),
        ]:
            assert [member["Id"] for member in client.members({"Things": form}, "Things")] == expected


@pytest.mark.parametrize(
    ("status", "message_id", "kind"),
    [
        (409, "Base.1.18.ActionParameterValueConflict", errors.BMCBusy),
        (400, "iLO.2.15.UnableToModifyDuringSystemPOST", errors.BMCBusy),
        (400, "iLO.2.15.InvalidOperationForSystemState", errors.BMCBusy),
        (400, "IDRAC.2.8.SYS518", errors.BMCBusy),
        (500, "Base.1.8.InternalError", errors.BMCBusy),
        (429, "", errors.BMCBusy),
        (401, "Base.1.8.SessionLimitExceeded", errors.BMCBusy),
        (401, "Base.1.8.NoValidSession", errors.BMCLoginRefused),
        (403, "Base.1.8.PasswordChangeRequired", errors.BMCLoginRefused),
        (403, "SMC.1.0.OemLicenseNotPassed", errors.BMCLicenceMissing),
        (400, "iLO.2.15.LicenseKeyRequired", errors.BMCLicenceMissing),
        (500, "Base.1.8.PropertyValueNotInList", errors.BMCError),
        (403, "Base.1.8.InsufficientPrivilege", errors.BMCError),
        (501, "", errors.BMCError),
    ],
)
def test_each_refusal_has_its_kind(status, message_id, kind):
    body = {"error": {"@Message.ExtendedInfo": [{"MessageId": message_id}]}}
    error = faults.classify("https://bmc", "GET /", Reply(status, {}, body))
    assert type(errors.portable(error, "")) is kind


def test_tls_versions_ciphers_and_certificates(tmp_path):
    context, trusted = self_signed(tmp_path / "ca"), str(tmp_path / "ca/bmc.pem")

    def read(tls):
        with raw_bmc(lambda _: [OK + b'Content-Length: 9\r\n\r\n{"Id": 1}'], context, tls) as client:
            return client.get("/")["Id"]

    with pytest.raises(errors.BMCCertificateError):
        read(TLS())
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    context.set_ciphers("ECDHE-ECDSA-AES128-SHA")
    assert read(TLS(trusted, ciphers="ECDHE-ECDSA-AES128-SHA")) == 1
    with pytest.raises(errors.BMCError, match="redfish_tls_ciphers"):
        read(TLS(trusted))
    with warnings.catch_warnings(action="ignore"):
        context.minimum_version = context.maximum_version = ssl.TLSVersion.TLSv1_1
    context.set_ciphers("DEFAULT:@SECLEVEL=0")
    assert read(TLS(trusted, minimum_version="1.1")) == 1
    with pytest.raises(errors.BMCError, match="redfish_tls_minimum_version"):
        read(TLS(trusted))


def test_a_bmc_without_a_free_session_gets_basic_authentication(fleet):
    server = fleet.add(bmc="redfish", session_limit=0)
    assert RedfishPower().get_power_state(task_for(server)) == "power off"
    with pytest.raises(errors.BMCBusy):
        RedfishPower().get_power_state(task_for(server, redfish_auth_type="session"))


def test_a_read_goes_on_after_a_few_faults_and_a_busy_bmc_leaves_no_gap(fleet):
    server = fleet.add(bmc="redfish")
    server.bmc.mishaps.plan("GET", SYSTEM, Mishap.SERVER_ERROR, Mishap.DROPPED, Mishap.UNAVAILABLE)
    bmc = BMC(task_for(server))
    assert bmc.system["PowerState"] == "Off"
    server.bmc.mishaps.start_outage(600)
    with pytest.raises(errors.BMCBusy):
        bmc.readable_members(bmc.system, "Storage")


def test_health_identity_and_make(fleet):
    server = fleet.add(bmc="redfish", make="supermicro", health="Warning")
    management, task = RedfishManagement(), task_for(server)
    assert management.get_health(task) == "Warning"
    assert management.get_identity(task).serial_number == server.serial
    assert type(vendors.detect(BMC(task))).__name__ == "Supermicro"
    server.bmc.overrides = {
        SYSTEM: protocol.Reply(200, {"Model": " X1 ", "Links": {"Chassis": [ref("/case")]}}),
        "/case": protocol.Reply(200, {"Manufacturer": "Acme", "Model": "Case"}),
    }
    assert (management.get_health(task), management.get_identity(task)) == (None, Identity("Acme", "X1", None))


def places_in(value, path=()):
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [place for key, child in children for place in [(*path, key), *places_in(child, (*path, key))]]


@settings(derandomize=True, max_examples=12, deadline=None, database=None)
@given(st.randoms(use_true_random=False), st.sampled_from(sorted(protocol.MAKES)))
def test_values_of_the_wrong_type_never_crash_a_reader(fleet, chance, make):
    server = fleet.add(bmc="redfish", make=make)
    documents = json.loads(json.dumps(server.bmc.documents()))
    for *parents, key in sorted(chance.sample([each for each in places_in(documents) if each[1:]], 25), key=len)[::-1]:
        holder = documents
        for parent in parents:
            holder = holder[parent]
        holder[key] = chance.choice([None, 7, -1.5, 1e300, True, "", "odd", [], [None], [[]], {}, {"@odata.id": 5}])
    server.bmc.overrides = {path: protocol.Reply(200, document) for path, document in documents.items()}
    task, management = task_for(server), RedfishManagement()
    survey = inspect.Survey(BMC(task))
    readers = [getattr(management, name) for name in vars(RedfishManagement) if name.startswith("get_")]
    readers.remove(management.get_indicator_state)
    readers += [RedfishPower().get_power_state, RedfishBIOS().read_settings, RedfishFirmware().read_components]
    readers += [lambda _: (survey.cpu(), survey.memory(), survey.disks(), survey.interfaces())]
    readers += [lambda _: raid_plan.build(BMC(task), [{"raid_level": "1", "size_gb": 1}], delete_existing=True)]
    for read in readers:
        with suppress(errors.Error):
            read(task)


@pytest.mark.parametrize(("habit", "connections"), [("keeps", 1), ("says close", 3), ("hangs up", 4), ("babbles", 2)])
def test_a_login_and_its_first_read_share_a_connection_if_the_bmc_lets_them(tmp_path, habit, connections):
    context = self_signed(tmp_path / "ca")
    document = json.dumps({"Id": "1", "Links": {"Sessions": ref("/sessions")}}).encode()
    accepted = []

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def setup(self):
            super().setup()
            self.answered = 0
            accepted.append(self)

        def do_GET(self):
            self.rfile.read(int(self.headers["Content-Length"] or 0))
            if self.answered == {"hangs up": 1, "babbles": 2}.get(habit):
                self.close_connection = True
                self.wfile.write(b"nonsense\r\n" if habit == "babbles" else b"")
                return
            self.answered += 1
            self.send_response_only(200)
            self.send_header("X-Auth-Token", "token")
            self.send_header("Content-Length", len(document))
            if habit == "says close":
                self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(document)

        do_POST = do_GET

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        client = Client(session.Login(f"https://127.0.0.1:{server.server_address[1]}", "admin", "secret", TLS(False)))
        try:
            assert client.get(SYSTEM)["Id"] == "1"
            assert len(accepted) == connections
            assert client.get(SYSTEM)["Id"] == "1"
            assert len(accepted) == connections + 1
        finally:
            server.shutdown()

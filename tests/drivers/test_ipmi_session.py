"""The IPMI client against the simulator's BMCs, and against OpenIPMI's."""

import contextlib
import dataclasses
import os
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from ironic_lite import errors
from ironic_lite.drivers.ipmi import failures, session
from ironic_lite.simulator import Fleet
from tests import programs

STATUS = (0x00, 0x01)
POWER_ON = (0x00, 0x02, [1])
RESET = (0x00, 0x02, [3])


@pytest.fixture
def fleet(tmp_path):
    with Fleet(tmp_path) as fleet:
        yield fleet
        session.close_all()


def login_to(server, **changes):
    return dataclasses.replace(session.Login(*server.driver_info.values()), **changes)


def powered(login, **options):
    return bool(session.command(login, *STATUS, **options)[0] & 1)


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_threads_share_one_session(fleet):
    server = fleet.add()
    login = login_to(server)
    assert not powered(login)
    assert session.command(login, *POWER_ON) == b""
    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(powered, [login] * 200))
    assert server.bmc.logins == 1


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"password": "hunter2"}, "wrong password for user 'admin'"),
        ({"username": "nobody"}, "unknown user 'nobody'"),
        ({"kg": b"hunter2"}, "wrong Kg"),
        ({"password": "hunter2" * 3}, "longer than IPMI's 20 bytes"),
    ],
)
def test_bad_credentials_are_named_even_with_a_good_session_open(fleet, changes, cause):
    server = fleet.add()
    powered(login_to(server))
    login = login_to(server, **changes)
    with pytest.raises(errors.BMCError, match=cause) as caught:
        powered(login)
    assert f"{login.address}:{login.port}" in str(caught.value)
    assert "hunter2" not in f"{caught.value} {login}"


def test_wrong_passwords_do_not_use_up_the_bmcs_sessions(fleet):
    server = fleet.add()
    for _ in range(20):
        with pytest.raises(errors.BMCError, match="wrong password"):
            powered(login_to(server, password="wrong"))
    eventually(lambda: server.bmc.open_sessions == 0)


def test_kg_and_ipv6(fleet):
    with socket.socket(socket.AF_INET6, socket.SOCK_DGRAM) as probe:
        try:
            probe.bind(("::1", 0))
        except OSError:
            pytest.skip("needs IPv6 on loopback")
    assert not powered(login_to(fleet.add(bmc_address="::1", kg=b"key"), kg=b"key"))


def test_names(fleet):
    server = fleet.add(bmc_address="127.0.0.1")
    assert not powered(login_to(server, address="localhost"))
    # An empty label fails before any name server is asked.
    with pytest.raises(errors.BMCError, match=r"bmc\.\.rack.* does not resolve"):
        powered(login_to(server, address="bmc..rack"))


def test_completion_codes_come_in_words(fleet):
    server = fleet.add()
    with pytest.raises(session.Refused, match="Invalid command") as caught:
        session.command(login_to(server), 0x30, 0x01)
    assert caught.value.code == 0xC1
    with pytest.raises(session.Refused, match="privilege"):
        session.command(login_to(server, privilege=2), *POWER_ON)
    assert not server.power


def test_a_dead_bmc_is_named_to_every_queued_caller(fleet):
    server = fleet.add()
    login = login_to(server)
    powered(login)
    server.bmc.silent = True
    with ThreadPoolExecutor(30) as pool:
        calls = [pool.submit(powered, login, timeout=1) for _ in range(30)]
        # In turn, they would need 30 s.
        eventually(lambda: all(call.done() for call in calls))
    assert all(isinstance(call.exception(), errors.BMCTimeout) for call in calls)
    assert all("No answer from BMC" in str(call.exception()) for call in calls)
    server.bmc.silent = False
    assert not powered(login)


def test_silent_bmcs_do_not_hold_up_live_ones(fleet):
    live = [fleet.add() for _ in range(200)]
    silent = [fleet.add() for _ in range(20)]
    for server in silent:
        server.bmc.silent = True
    with ThreadPoolExecutor(64) as pool:
        stuck = [pool.submit(powered, login_to(server), timeout=120) for server in silent]
        list(pool.map(lambda server: session.command(login_to(server), *POWER_ON, timeout=60), live))
        assert all(server.power for server in live)
        assert not any(call.done() for call in stuck)
        for server in silent:
            server.bmc.silent = False
        assert [call.result() for call in stuck] == [False] * 20


def test_lost_packets_are_sent_again_but_never_a_reset(fleet):
    server = fleet.add()
    server.power_on()
    server.bmc.loss = 0.3
    assert all(powered(login_to(server), timeout=60) for _ in range(8))
    server.bmc.loss = 0
    # From the moment of the reset, the BMC's answers are lost.
    server.console_readers.append(lambda _: setattr(server.options.ipmi, "lost_answers", 1))
    with pytest.raises(failures.Unconfirmed) as caught:
        session.command(login_to(server), *RESET)
    assert not isinstance(caught.value, errors.BMCBusy)
    assert server.events.count("reset") == 1


@pytest.mark.parametrize("silently", [True, False])
def test_a_dropped_session_is_replaced_despite_a_failed_login(fleet, silently):
    server = fleet.add()
    powered(login_to(server))
    server.bmc.drop_sessions(silently=silently)
    server.bmc.failing_logins = 1
    session.command(login_to(server), *POWER_ON)
    assert (server.power, server.bmc.logins, server.bmc.failing_logins) == (True, 2, 0)


def test_a_bmc_that_keeps_refusing_logins_gives_its_reason(fleet):
    server = fleet.add()
    server.bmc.failing_logins = 1000
    with pytest.raises(errors.BMCBusy, match="no free session"):
        powered(login_to(server), timeout=2)


def test_sessions_are_bounded_and_logged_out(fleet, monkeypatch):
    monkeypatch.setattr(session, "MAX_SESSIONS", 3)
    for _ in range(5):
        powered(login_to(fleet.add()))

    def sessions():
        return [server.bmc.open_sessions for server in fleet.servers]

    eventually(lambda: sessions() == [0, 0, 1, 1, 1])
    session.close_idle(600)
    powered(login_to(fleet.servers[-1]))
    assert fleet.servers[-1].bmc.logins == 1
    session.close_idle(0)
    eventually(lambda: sessions() == [0] * 5)


def test_descriptors_above_1024(fleet):
    server = fleet.add()
    with contextlib.ExitStack() as stack:
        for _ in range(1100):
            stack.callback(os.close, os.open(os.devnull, os.O_RDONLY))
        assert not powered(login_to(server))


@contextlib.contextmanager
def openipmi(directory, port):
    (directory / "lan.conf").write_text(f"""
        name "bmc"
        set_working_mc 0x20
        startlan 1
          addr 127.0.0.1 {port}
          priv_limit admin
          allowed_auths_admin none md5
          guid 00112233445566778899aabbccddeeff
        endlan
        user 2 true "admin" "secret" admin 10 none md5
    """)
    (directory / "bmc.emu").write_text(
        "mc_setbmc 0x20\nmc_add 0x20 0 no-device-sdrs 0x23 9 8 0x9f 0x1291 0xf02\nmc_enable 0x20\n"
    )
    arguments = ["ipmi_sim", "-n", "-c", "lan.conf", "-f", "bmc.emu", "-s", "."]
    with subprocess.Popen(arguments, cwd=directory, stdin=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.kill()


def test_openipmi(tmp_path):
    programs.require("ipmi_sim")
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    login = session.Login("127.0.0.1", port, "admin", "secret")
    firmware = bytes([9, 8])
    with openipmi(tmp_path, port):
        assert session.command(login, 0x06, 0x01, timeout=30)[2:4] == firmware
        with pytest.raises(errors.BMCError, match="wrong password"):
            powered(dataclasses.replace(login, password="wrong"))
        with pytest.raises(errors.BMCError, match="unknown user"):
            powered(dataclasses.replace(login, username="nobody"))
        # It has 63 sessions, so this fails unless logging out works.
        for _ in range(70):
            session.close_all()
            with pytest.raises(session.Refused, match="Invalid command"):
                session.command(login, 0x06, 0xFE)
    with openipmi(tmp_path, port):
        # The restarted BMC does not know the cached session.
        assert session.command(login, 0x06, 0x01, timeout=30)[2:4] == firmware
        session.close_all()

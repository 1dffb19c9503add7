"""`ironic-lite bmc check`, `bmc record` and `demo --recording`, against simulated BMCs."""

import asyncio
import json
import os
import socket
import subprocess
from types import SimpleNamespace

import pytest

from ironic_lite.cli.bmc import command, read_only
from ironic_lite.cli.bmc.record import ABOUT
from ironic_lite.cmd import demo
from ironic_lite.conf import CONF
from ironic_lite.simulator import Fleet
from ironic_lite.simulator.ipmi import IpmiBMC
from ironic_lite.simulator.redfish.bmc import RedfishBMC
from ironic_lite.simulator.redfish.protocol import CHASSIS, ROOT, SYSTEM, Fault, Quirk, Reply, ref
from ironic_lite.simulator.redfish.replay import Replay
from tests.drivers.test_redfish import self_signed
from tests.service import BIN, eventually

PASSWORD = "open-sesame-42"
SESSIONS = f"{ROOT}/SessionService/Sessions"


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    with Fleet(tmp_path_factory.mktemp("fleet")) as running:
        yield running


@pytest.fixture
def seen(monkeypatch):
    """Each request that reaches a simulated BMC: a method and a path, or an IPMI function and command."""
    requests, answer, execute = [], RedfishBMC._answer, IpmiBMC._execute

    def note_redfish(bmc, method, target, *rest):
        requests.append((method, target))
        return answer(bmc, method, target, *rest)

    def note_ipmi(bmc, session, netfn, number, data):
        requests.append((netfn, number))
        return execute(bmc, session, netfn, number, data)

    monkeypatch.setattr(RedfishBMC, "_answer", note_redfish)
    monkeypatch.setattr(IpmiBMC, "_execute", note_ipmi)
    return requests


@pytest.fixture
def run(capsys, monkeypatch):
    monkeypatch.setenv("IRONIC_LITE_BMC_PASSWORD", PASSWORD)

    def run(*arguments):
        try:
            with pytest.raises(SystemExit) as ended:
                command.main([*map(str, arguments), "--username", "admin"])
        finally:
            for name in ("read_timeout", "connect_timeout", "verify_ca"):
                CONF.clear_override(name, "redfish")
        out, err = capsys.readouterr()
        assert PASSWORD not in out + err
        return SimpleNamespace(status=ended.value.code, out=out, err=err)

    return run


@pytest.fixture
def check(run):
    def check(*arguments):
        done = run("check", "--json", *arguments)
        return SimpleNamespace(status=done.status, **json.loads(done.out))

    return check


def redfish(fleet, **options):
    return fleet.add(bmc="redfish", **{"password": PASSWORD} | options)


def replay(fleet, recording, tls=None):
    """The address of a BMC that replays it."""
    listening = asyncio.start_server(Replay(recording).accept, "127.0.0.1", 0, ssl=tls)
    port = asyncio.run_coroutine_threadsafe(listening, fleet.loop).result().sockets[0].getsockname()[1]
    return f"127.0.0.1:{port}" if tls else f"http://127.0.0.1:{port}"


def bare_systems(*systems):
    paths = {f"{ROOT}/Systems/{number}": system for number, system in enumerate(systems, 1)}
    return {ROOT: {"Systems": ref(f"{ROOT}/Systems")}, f"{ROOT}/Systems": {"Members": [*map(ref, paths)]}, **paths}


def failing(system):
    return {name: each["works"] for name, each in system["operations"].items() if each["works"] != "yes"}


def writes(seen):
    return [request for request in seen if request[0] != "GET"]


def change(server, path, **values):
    server.bmc.overrides[path] = Reply(200, server.bmc.documents()[path] | values)


@pytest.mark.parametrize(("make", "driver", "recognised"), [(None, "redfish", None), ("dell", "idrac", "Dell")])
def test_a_check_only_reads_and_closes_its_one_session(fleet, check, seen, make, driver, recognised):
    server = redfish(fleet, make=make)
    found = check(server.bmc.url)
    [system] = found.systems
    assert (found.status, system["driver"], system["recognised_as"]) == (0, driver, recognised)
    assert failing(system).keys() <= {"firmware_by_upload"}
    assert system["driver_info"] == server.driver_info | {"redfish_password": "******"}
    assert writes(seen) == [("POST", SESSIONS), ("DELETE", f"{SESSIONS}/1")]
    assert (server.events, server.bmc.open_sessions) == ([], 0)


def test_the_verdicts_follow_what_the_bmc_allows(fleet, check):
    plain = check(redfish(fleet).bmc.url).systems[0]["operations"]
    server = redfish(fleet, quirks=[Quirk.NO_SOFT_OFF, Quirk.MULTIPART_ONLY, Quirk.ONCE_ONLY])
    server.bmc.overrides[f"{SYSTEM}/SecureBoot"] = Fault(403, "LicenseKeyRequired", "Not activated.").reply
    found = check(server.bmc.url, "--require", "soft_power")
    [system] = found.systems
    assert failing(system) == {"soft_power": "no", "firmware_by_url": "no", "secure_boot": "no"}
    assert (found.status, system["can_deploy"]) == (1, True)
    assert system["operations"]["firmware_by_upload"]["supported"] == ["bios", "bmc", "nic:1"]
    assert system["operations"]["persistent_boot"] != plain["persistent_boot"]
    assert "1" in plain["raid"]["supported"]
    assert "6+0" not in plain["raid"]["supported"]


def test_what_a_limit_leaves_unread_is_unknown(fleet, check):
    found = check(redfish(fleet).bmc.url, "--max-requests", 4)
    assert set(failing(found.systems[0]).values()) == {"unknown"}


def test_several_systems_are_each_checked_unless_one_is_named(fleet, check):
    server = {"PowerState": "On", "Actions": {"#ComputerSystem.Reset": {"target": f"{SYSTEM}/Reset"}}}
    url = replay(fleet, bare_systems(server, {"PowerState": "On"}))
    found = check(url)
    assert (found.status, [each["can_deploy"] for each in found.systems]) == (1, [True, False])
    found = check(url + SYSTEM)
    assert (found.status, [each["path"] for each in found.systems]) == (0, [SYSTEM])


@pytest.mark.parametrize("name", ["check", "record"])
def test_a_wrong_password_is_tried_once(fleet, run, seen, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run(name, redfish(fleet, password="another").bmc.url).status == 4
    assert seen == [("GET", f"{ROOT}/"), ("POST", SESSIONS)]
    assert not list(tmp_path.iterdir())


def test_a_bmc_without_a_free_session_is_checked_with_basic_authentication(fleet, check, seen):
    assert check(redfish(fleet, session_limit=0).bmc.url).status == 0
    assert writes(seen) == [("POST", SESSIONS)]


def test_a_time_out_and_a_certificate_are_told_apart(fleet, check, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        found = check(f"http://127.0.0.1:{silent.getsockname()[1]}", "--timeout", 1)
    assert (found.status, found.error["kind"]) == (3, "timeout")
    address = replay(fleet, bare_systems({"PowerState": "On"}), self_signed(tmp_path / "ca"))
    found = check(address)
    assert (found.status, found.error["kind"]) == (5, "certificate")
    assert check(address, "--insecure").systems[0]["driver_info"]["redfish_verify_ca"] is False
    assert check(address, "--ca-file", tmp_path / "ca/bmc.pem").error is None


def test_text_from_a_bmc_does_not_drive_the_terminal(fleet, run):
    server, nasty = redfish(fleet), "X\x1b]0;title\x07\x9b2J\u202e\rY"
    change(server, SYSTEM, Model=nasty, BiosVersion=nasty)
    server.bmc.overrides[f"{SYSTEM}/Bios"] = Fault(400, "GeneralError", f"{nasty} {PASSWORD}").reply
    outputs = [run("check", server.bmc.url).out, run("check", "--json", server.bmc.url).out]
    server.bmc.overrides[SYSTEM] = Fault(400, "GeneralError", nasty).reply
    for output in (*outputs, run("check", server.bmc.url).err):
        assert "title" in output
        assert output.replace("\n", "").isprintable()


def test_a_check_over_ipmi_only_reads(fleet, check, seen):
    server = fleet.add(password=PASSWORD)
    address = f"ipmi://{server.bmc_address}:{server.bmc.port}"
    found = check(address)
    [system] = found.systems
    works = system["operations"].keys() - failing(system).keys()
    assert works == {"power", "soft_power", "nmi", "boot_device", "persistent_boot", "sensors"}
    assert (found.status, system["serial_number"]) == (0, server.serial)
    # Neither Chassis Control nor Set System Boot Options.
    assert {number for netfn, number in seen if netfn == 0} == {0x01, 0x09}
    assert (server.events, server.bmc.logins, server.bmc.open_sessions) == ([], 1, 0)
    assert check(address, "--driver-info", "ipmi_priv_level=user").status == 1
    server.options.password = "another"
    found = check(address)
    assert (found.status, found.error["kind"]) == (4, "login")


def test_the_password_comes_from_a_file_before_the_environment_and_then_from_a_prompt(
    fleet, check, tmp_path, monkeypatch
):
    url = redfish(fleet, password=" from a file").bmc.url
    (tmp_path / "secret").write_text(" from a file\n")
    assert check(url, "--password-file", tmp_path / "secret").status == 0
    monkeypatch.delenv("IRONIC_LITE_BMC_PASSWORD")
    monkeypatch.setattr("sys.stdin", SimpleNamespace(isatty=lambda: True))
    monkeypatch.setattr("getpass.getpass", lambda _prompt: " from a file")
    assert check(url).status == 0


@pytest.mark.parametrize(
    "arguments",
    [
        f"check URL --password {PASSWORD}",
        f"check URL --driver-info redfish_password={PASSWORD}",
        f"check http://admin:{PASSWORD}@127.0.0.1",
        "check URL --driver-info redfish_auth_type=other",
        "check URL --password-file /nonexistent",
        "check URL/redfish/v1/Managers/1",
        "check ipmi://127.0.0.1:0",
        "check ipmi://127.0.0.1 --insecure",
        "record ipmi://127.0.0.1",
    ],
)
def test_wrong_arguments_are_refused_before_anything_is_sent(fleet, run, seen, arguments):
    assert run(*arguments.replace("URL", redfish(fleet).bmc.url).split()).status == 2
    assert seen == []


def test_a_recording_stays_on_the_bmc_and_joins_the_pages_of_a_collection(fleet, run, seen, tmp_path):
    server, other = redfish(fleet), redfish(fleet)
    links = {"Away": ref(f"{other.bmc.url}{ROOT}/Away"), "Moved": ref(f"{ROOT}/Moved")}
    links |= {"Log": ref(f"{SYSTEM}/LogServices"), "Parts": ref(f"{server.bmc.url}{ROOT}/Parts")}
    change(server, CHASSIS, Oem=links)
    server.bmc.overrides |= {
        f"{ROOT}/Moved": Reply(302, None, {"Location": f"{other.bmc.url}{ROOT}/Away"}),
        f"{ROOT}/Parts": Reply(200, {"Members": [ref(SYSTEM)], "Members@odata.nextLink": f"{ROOT}/Next?page=2"}),
        f"{ROOT}/Next": Reply(200, {"Members": [ref(CHASSIS)]}),
    }
    assert run("record", server.bmc.url, "-o", tmp_path / "bmc.json").status == 0
    recording = json.loads((tmp_path / "bmc.json").read_text())
    assert writes(seen) == [("POST", SESSIONS), ("DELETE", f"{SESSIONS}/1")]
    assert [path for _, path in seen if "Away" in path or "Log" in path or "/Actions/" in path] == []
    assert recording[recording[CHASSIS]["Oem"]["Parts"]["@odata.id"]] == {"Members": [ref(SYSTEM), ref(CHASSIS)]}
    assert f"{ROOT}/Moved" in recording[ABOUT]["Unread"]


def test_a_replay_refuses_what_the_recorded_allow_header_forbids(fleet, run, check, tmp_path):
    server = redfish(fleet, quirks=[Quirk.MEDIA_BY_PATCH])
    drive = f"{server.bmc.media.path}/CD1"
    server.bmc.overrides[drive] = Reply(200, server.bmc.documents()[drive], {"Allow": "GET"})
    run("record", server.bmc.url, "-o", tmp_path / "bmc.json")
    for url in (server.bmc.url, replay(fleet, json.loads((tmp_path / "bmc.json").read_text()))):
        assert failing(check(url).systems[0])["virtual_media"] == "no"


@pytest.mark.parametrize("limit", ["--max-requests=9", "--max-mib=1", "--max-seconds=90"])
def test_a_recording_that_reaches_a_limit_says_so(fleet, run, seen, tmp_path, monkeypatch, limit):
    server = redfish(fleet)
    if "seconds" in limit:
        # Each request takes ten seconds on this clock, however busy the machine is.
        monkeypatch.setattr(read_only, "time", SimpleNamespace(monotonic=lambda: 10 * len(seen)))
    change(server, f"{SYSTEM}/SecureBoot", Padding="x" * 2**20)
    done = run("record", server.bmc.url, limit, "-o", tmp_path / "bmc.json")
    assert done.status == 1
    assert json.loads((tmp_path / "bmc.json").read_text())[ABOUT]["CutShort"]
    assert limit.partition("=")[0] in done.err
    eventually(lambda: server.bmc.open_sessions == 0)
    assert len(seen) <= 12


def test_a_failed_write_leaves_the_older_file(fleet, run, tmp_path, monkeypatch):
    def full_disk(_descriptor):
        raise OSError(28, os.strerror(28))

    (tmp_path / "bmc.json").write_text("older")
    monkeypatch.setattr(os, "fsync", full_disk)
    assert run("record", redfish(fleet).bmc.url, "-o", tmp_path / "bmc.json").status == 6
    assert [path.read_text() for path in tmp_path.iterdir()] == ["older"]


def test_a_recording_checks_like_its_bmc_and_is_deployed_by_the_demo(fleet, run, check, tmp_path):
    server, file = redfish(fleet, make="supermicro"), tmp_path / "bmc.json"
    assert run("record", server.bmc.url, "-o", file).status == 0
    content = file.read_text()
    assert [each for each in (server.serial, server.mac, server.bmc_address, PASSWORD) if each in content] == []
    [real], [replayed] = check(server.bmc.url).systems, check(replay(fleet, json.loads(content))).systems
    assert (replayed["recognised_as"], replayed["operations"]) == ("Supermicro", real["operations"])
    arguments = [BIN / "ironic-lite", "demo", "--recording", file, "--nodes", "1", "--exit"]
    done = subprocess.run(arguments, capture_output=True, text=True, env={"TMPDIR": str(tmp_path)})
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    "content",
    [
        None,
        "not JSON",
        "[]",
        '{"/redfish/v1": 1}',
        "{}",
        json.dumps(bare_systems()),
        json.dumps(bare_systems({"PowerState": "On", "Actions": ["Reset"]})),
    ],
)
def test_the_demo_refuses_a_file_that_is_no_recording(tmp_path, capsys, content):
    file = tmp_path / "bmc.json"
    if content is not None:
        file.write_text(content)
    with pytest.raises(SystemExit) as ended:
        demo.main(["--recording", str(file)])
    assert ended.value.code == 2
    assert str(file) in capsys.readouterr().err

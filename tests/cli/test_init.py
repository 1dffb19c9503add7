"""`ironic-lite init`, and the service that its files start."""

import configparser
import ipaddress
import os
import pty
import socket
import sqlite3
import stat
import subprocess
from contextlib import closing, contextmanager
from types import SimpleNamespace

import bcrypt
import openstack
import pytest
import requests
import yaml
from cryptography import x509

from ironic_lite.cli.init import command
from tests.programs import require
from tests.provisioning_network import CONDUCTOR, CONDUCTOR_6, ROUTER, ProvisioningNetwork
from tests.service import BIN, eventually, free_port

PASSWORD = "pä ss: #{1}'"
KEYS = ("secret.key", "tls.key")
PRIVATE = (*KEYS, "htpasswd", "roles.yaml", "clouds.yaml", "ironic-lite.conf")


def environment():
    return {"PATH": "/usr/bin:/usr/sbin", "HOME": "/nonexistent", "OS_PROVISIONING__PORT": str(free_port())}


def init(directory, *flags, password=""):
    arguments = [BIN / "ironic-lite", "init", "--dir", directory, "--yes", *flags]
    return subprocess.run(arguments, input=password, capture_output=True, text=True, env=environment(), umask=0)


def contents(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir() if path.is_file()}


def options_in(directory):
    parser = configparser.ConfigParser(default_section="none")
    parser.read(directory / "ironic-lite.conf")
    return {name: value for section in parser.sections() for name, value in parser[section].items()}


def login_in(directory):
    return yaml.safe_load((directory / "clouds.yaml").read_text())["clouds"]["ironic-lite"]["auth"]


@contextmanager
def serving(directory, log):
    with log.open("w") as output:
        arguments = [BIN / "ironic-lite", "serve", "--config-file", directory / "ironic-lite.conf"]
        with subprocess.Popen(arguments, stdout=output, stderr=output, env=environment(), cwd="/") as process:
            try:
                eventually(lambda: "The API is at" in log.read_text(), describe=log.read_text)
                yield
            finally:
                process.kill()


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Runs init in this process and without doctor, which is far quicker. Gives its complaint, if it has one."""
    monkeypatch.setattr(command, "subprocess", SimpleNamespace(run=lambda _: SimpleNamespace(returncode=0)))
    monkeypatch.setattr(bcrypt, "gensalt", lambda salt=bcrypt.gensalt: salt(4))

    def run(*flags):
        try:
            command.main(["--dir", str(tmp_path), "--yes", *flags])
        except SystemExit as ending:
            return str(ending.code)
        return None

    return run


def test_the_files_start_a_service_with_a_login_tls_and_encrypted_secrets(tmp_path):
    directory = tmp_path / "my site"
    flags = ("--address", "127.0.0.1", "--port", str(free_port()), "--admin", "zoë", "--password-stdin")
    done = init(directory, *flags, password=f"\ufeff{PASSWORD}\r\n")
    assert done.returncode == 0, done.stdout + done.stderr
    assert ["ok", "configuration"] in [line.split()[:2] for line in done.stdout.splitlines()]
    assert done.stdout.splitlines()[-1].split()[:2] == ["ironic-lite", "ramdisk"]
    assert PASSWORD not in done.stdout + done.stderr
    assert {stat.S_IMODE((directory / name).stat().st_mode) for name in PRIVATE} == {0o600}
    assert stat.S_IMODE((directory / "state").stat().st_mode) == 0o700
    assert options_in(directory)["secret_key_file"] == str(directory / "secret.key")

    with serving(directory, tmp_path / "log"):
        clouds = openstack.config.OpenStackConfig(config_files=[str(directory / "clouds.yaml")], load_envvars=False)
        cloud = openstack.connection.Connection(config=clouds.get_one("ironic-lite"))
        cloud.session.session.trust_env = False
        cloud.baremetal.create_node(driver="fake-hardware", name="first", driver_info={"ipmi_password": "hunter2"})
        listing = subprocess.run(
            [BIN / "ironic-lite", "nodes"], cwd=directory, env=environment(), capture_output=True, text=True
        )
        assert "first" in listing.stdout, listing.stderr
        with requests.Session() as anonymous:
            anonymous.trust_env = False
            reply = anonymous.get(f"{login_in(directory)['endpoint']}/v1/nodes", verify=directory / "tls.crt")
        assert reply.status_code == 401
    with closing(sqlite3.connect(directory / "state/ironic-lite.db")) as database:
        assert "hunter2" not in "".join(database.iterdump())

    require("systemd-analyze")
    verified = subprocess.run(["systemd-analyze", "verify", directory / "ironic-lite.service"], capture_output=True)
    assert (verified.returncode, b"ironic-lite.service" in verified.stderr) == (0, False), verified.stderr


def test_a_second_run_keeps_the_keys_and_the_operators_edits(tmp_path, write):
    assert write("--address", "127.0.0.1") is None
    with (tmp_path / "ironic-lite.conf").open("a") as file:
        file.write("[conductor]\n# mine\nheartbeat_interval = 7\n")
    first = contents(tmp_path)
    assert len(login_in(tmp_path)["password"]) > 20
    assert write() is None
    assert contents(tmp_path) == first

    changes = ("--address", "::1", "--port", "7000", "--erase", "full", "--admin", "kim")
    assert write(*changes) is None
    second, options = contents(tmp_path), options_in(tmp_path)
    assert [second[name] for name in KEYS] == [first[name] for name in KEYS]
    assert (options["my_ip"], options["host_ip"], options["heartbeat_interval"]) == ("::1", "::1", "7")
    assert "erase_devices_priority" not in options
    assert b"# mine" in second["ironic-lite.conf"]
    assert (login_in(tmp_path)["endpoint"], login_in(tmp_path)["username"]) == ("https://[::1]:7000", "kim")
    assert yaml.safe_load(second["roles.yaml"]) == {"admin": {"role": "admin"}, "kim": {"role": "admin"}}
    names = x509.load_pem_x509_certificate(second["tls.crt"]).extensions.get_extension_for_class(
        x509.SubjectAlternativeName
    )
    assert names.value.get_values_for_type(x509.IPAddress) == [ipaddress.ip_address("::1")]
    # The first administrator's password is no longer known here, and must not be replaced unasked.
    assert "--password-stdin" in write("--admin", "admin")
    assert contents(tmp_path) == second


def test_the_operators_own_certificate_is_kept(tmp_path, write):
    require("openssl")
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=ours -keyout tls.key -out tls.crt"
    subprocess.run(["openssl", *request.split()], cwd=tmp_path, check=True, capture_output=True)
    own = contents(tmp_path)
    assert write("--address", "127.0.0.1") is None
    assert own.items() <= contents(tmp_path).items()
    (tmp_path / "tls.key").unlink()
    assert "tls.key" in write()
    assert contents(tmp_path)["tls.crt"] == own["tls.crt"]


def test_a_lost_key_is_not_replaced_while_a_database_needs_it(tmp_path, write):
    write("--address", "127.0.0.1")
    (tmp_path / "state/ironic-lite.db").touch()
    (tmp_path / "secret.key").unlink()
    assert "secret.key" in write()
    assert not (tmp_path / "secret.key").exists()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("ironic-lite.conf", "[DEFAULT]\nauth_strategy = keystone\n"),
        ("ironic-lite.conf", "password = hunter2\n"),
        ("clouds.yaml", "clouds: {work: {auth: {password: hunter2}}}\n"),
        ("clouds.yaml", "[hunter2"),
        ("htpasswd", "hunter2\n"),
        ("tls.key", "hunter2\n"),
    ],
)
def test_a_file_that_is_somebody_elses_is_left_alone(tmp_path, write, name, text):
    (tmp_path / name).write_text(text)
    complaint = write("--address", "127.0.0.1")
    assert name in complaint
    assert "hunter2" not in complaint
    assert contents(tmp_path) == {name: text.encode()}


@pytest.mark.parametrize(
    "flags",
    [
        "--address host.example.com",
        "--address 0.0.0.0",
        "--address fe80::1",
        "--address ::1 --dhcp proxy",
        "--address 127.0.0.1 --dhcp yes",
        "--address 127.0.0.1 --dhcp 127.0.0.9,127.0.0.5",
        "--address 127.0.0.1 --dhcp 127.0.0.1,127.0.0.5",
        "--address 127.0.0.1 --dhcp 192.0.2.5,192.0.2.9",
        "--address 127.0.0.1 --dhcp proxy --gateway 127.0.0.2",
        "--address 127.0.0.1 --dhcp 127.0.0.5,127.0.0.9 --dns-servers ::1",
        "--address 127.0.0.1 --admin a:b",
        "--address 127.0.0.1 --erase some",
        "--address 127.0.0.1 --dir /nonexistent/$HOME",
    ],
)
def test_a_wrong_answer_is_named_and_nothing_is_written(tmp_path, write, flags):
    assert flags.split()[-2] in write(*flags.split())
    assert not list(tmp_path.iterdir())


def test_the_questions_have_defaults_from_the_network(tmp_path):
    terminal, its_end = pty.openpty()
    said = b""

    def answer(question, text):
        nonlocal said
        start = len(said)
        while question.encode() not in said[start:]:
            said += os.read(terminal, 4096)
        os.write(terminal, f"{text}\n".encode())

    with ProvisioningNetwork() as network:
        network.start_site_dhcp("--dhcp-range=192.0.2.100,192.0.2.150")
        arguments = [*network.conductor.prefix, BIN / "ironic-lite", "init"]
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), its_end)
        process = subprocess.Popen(arguments, cwd=tmp_path, env=environment(), start_new_session=True, **streams)
        network.callback(os.close, terminal)
        network.callback(process.kill)
        os.close(its_end)
        answer(f"[{CONDUCTOR}]: ", "not an address")
        answer(f"[{CONDUCTOR}]: ", "")
        answer("[proxy]: ", "")
        answer("[metadata]: ", " Full ")
        answer("[admin]: ", "")
        answer("Password: ", "hunter2")
        answer("Password again: ", "hunter2")
        answer("ironic-lite ramdisk build", "")
        assert process.wait(60) == 0
    assert ROUTER.encode() in said
    assert b"hunter2" not in said
    options = options_in(tmp_path)
    assert (options["my_ip"], options["proxy"], options["answer_unknown_machines"]) == (CONDUCTOR, "true", "false")
    assert "erase_devices_priority" not in options
    assert login_in(tmp_path)["password"] == "hunter2"


def test_ipv6_gets_a_range_by_default(tmp_path, write):
    with ProvisioningNetwork() as network:
        assert network.conductor.call(write, "--address", CONDUCTOR_6) is None
    assert options_in(tmp_path)["dhcp_range"] == "2001:db8::1000,2001:db8::1fff"


def test_a_fault_that_doctor_finds_fails_the_command(tmp_path):
    with socket.socket() as taken:
        taken.bind(("127.0.0.1", 0))
        done = init(tmp_path, "--address", "127.0.0.1", "--port", str(taken.getsockname()[1]))
    assert done.returncode == 1
    assert ["FAULT", "ports"] in [line.split()[:2] for line in done.stdout.splitlines()]
    assert done.stderr.splitlines()[-1].split()[:2] == ["ironic-lite", "doctor"]

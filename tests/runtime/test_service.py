"""Starting, stopping, and who may call."""

import os
import re
import signal
import socket
import subprocess
import sys

import bcrypt
import psutil
import pytest

from tests.programs import require
from tests.service import BIN, Api, Service, eventually, free_port


def complaint(directory, **options):
    service = Service(directory, **options)
    assert service.run_to_end() == 1
    assert "Traceback" not in service.log
    return service.log.splitlines()[-1]


def test_it_needs_no_configuration(tmp_path):
    """In namespaces of its own, where the default port is free and the default state path is empty."""
    require("unshare", "ip")
    fetch = 'import urllib.request as web; print(web.urlopen("http://127.0.0.1:6385/v1/drivers").read())'
    script = f"""
        ip link set lo up; mount -t tmpfs none /var/lib
        {BIN}/ironic-lite serve & service=$!
        until {sys.executable} -c '{fetch}' 2>/dev/null
        do kill -0 $service || exit 9; sleep 0.2; done
        ss -Hltn; stat -c '%a %n' /var/lib/ironic-lite /var/lib/ironic-lite/ironic-lite.db
        kill $service; wait $service
    """
    isolated = [
        "unshare",
        "--map-root-user",
        "--net",
        "--mount",
        "--pid",
        "--fork",
        "--kill-child",
        "sh",
        "-ec",
        script,
    ]
    done = subprocess.run(
        isolated,
        capture_output=True,
        text=True,
        env={"PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin", "HOME": str(tmp_path)},
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert '"name":"ipmi"' in done.stdout
    assert [line.split()[3] for line in done.stdout.splitlines() if line.startswith("LISTEN")] == ["127.0.0.1:6385"]
    assert "700 /var/lib/ironic-lite\n600 /var/lib/ironic-lite/ironic-lite.db" in done.stdout


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"api": {"host_ip": "0.0.0.0"}}, "auth_strategy"),
        ({"api": {"port": "many"}}, "port"),
        ({"api": {"enable_ssl_api": True}}, "cert_file"),
        ({"DEFAULT": {"auth_strategy": "http_basic", "http_basic_auth_user_file": "/nowhere"}}, "/nowhere"),
        ({"dhcp": {"dhcp_provider": "dnsmasq"}}, "dnsmasq"),
    ],
)
def test_a_wrong_configuration_is_named_in_one_line(tmp_path, options, named):
    assert named in complaint(tmp_path, **options)


def test_a_second_service_cannot_share_the_port_or_the_state(service, tmp_path):
    assert "in use" in complaint(tmp_path, api=service.options["api"])
    assert "state_path" in complaint(tmp_path, DEFAULT={"state_path": service.state_path})


def test_http_basic_over_tls(tmp_path):
    require("openssl")
    key, certificate, users = tmp_path / "key", tmp_path / "certificate", tmp_path / "users"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=api -addext subjectAltName=IP:127.0.0.1"
    extension = ["-addext", "basicConstraints=CA:FALSE"]
    subprocess.run([*command.split(), *extension, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    hashed = bcrypt.hashpw("pässword".encode(), bcrypt.gensalt(4)).decode().replace("$2b$", "$2y$")
    users.write_bytes(f"\ufeff# operators\r\n\r\nada:{hashed}\r\n".encode())
    auth = {"auth_strategy": "http_basic", "http_basic_auth_user_file": users}
    with Service(
        tmp_path, DEFAULT=auth, api={"enable_ssl_api": True, "cert_file": certificate, "key_file": key}
    ) as service:
        api = Api(service.url.replace("http:", "https:"))
        api.session.verify = str(certificate)
        assert api.get("/")["links"][0]["href"].startswith("https://")
        api.refused(404, "GET", "/lookup?addresses=52:54:00:00:00:01")
        right = ("ada", "pässword".encode())
        assert api.ok("GET", "/nodes", auth=right) == {"nodes": []}
        for wrong in (None, ("ada", "password"), ("bob", right[1]), ("ada", "x" * 100)):
            response = api.request("GET", "/nodes", auth=wrong)
            assert (response.status_code, response.headers["WWW-Authenticate"][:5]) == (401, "Basic")
        api.refused(401, "GET", "/nodes", headers={"Authorization": "Basic !!!"})
        users.write_text(f"bob:{hashed}\n")
        api.refused(401, "GET", "/nodes", auth=right)


def test_other_sites_pages_cannot_drive_the_api(api):
    api.refused(403, "POST", "/chassis", {}, headers={"Origin": "http://127.0.0.1:1"})
    api.ok("POST", "/chassis", {}, headers={"Origin": api.url})


def test_sigterm_lets_the_running_step_end_and_the_rest_follows_a_restart(tmp_path):
    with Service(tmp_path, fake={"deploy_delay": 2}) as service:
        node = service.api.create_node().make_available()
        node.send("active", deploy_steps=[{"interface": "bios", "step": "factory_reset", "priority": 1}])
        node.until(lambda found: found["deploy_step"])
        assert service.stop() == 0
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", service.options["api"]["port"]))
        service.start()
        node.reaches("active")
        assert sum("deploy.deploy is done" in line for line in node.history()) == 1
        assert "left locked" not in service.log


def test_sigterm_is_heard_whichever_thread_gets_it(tmp_path):
    with Service(tmp_path) as service:
        others = [thread.id for thread in psutil.Process(service.process.pid).threads()[1:]]
        os.kill(others[0], signal.SIGTERM)
        assert service.process.wait(30) == 0


def demo(directory, *arguments):
    command = [BIN / "ironic-lite", "demo", "--exit", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env={"TMPDIR": str(directory)})


def test_the_demo_says_that_its_port_is_taken(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = demo(tmp_path, "--port", port)
    assert done.returncode == 1
    assert f"{port} is taken" in done.stderr


def test_the_demo_deploys_and_services_its_fleet_and_mends_its_drift(tmp_path):
    port = free_port()
    done = demo(tmp_path, "--nodes", 3, "--port", port)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "3 servers are deployed and serviced" in done.stdout
    statuses = re.findall(r"^sim-\d+ +(different|matching)", done.stdout, re.MULTILINE)
    assert statuses == ["different", "different", "matching", "matching"]
    assert f"export OS_AUTH_TYPE=none OS_ENDPOINT=http://127.0.0.1:{port}" in done.stdout
    eventually(lambda: not list(tmp_path.iterdir()))

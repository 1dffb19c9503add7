"""The ways in which deployers serve the API: sockets, TLS, proxies, CORS, WSGI, and upstream's database commands."""

import json
import socket
import sqlite3
import ssl
import stat
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

import bcrypt
import pytest
import requests

from ironic_lite.db import schema
from tests.namespace import require_only_loopback, run_isolated
from tests.programs import require
from tests.service import Api, Service, eventually, free_port

NO_LOGIN = {"auth_strategy": "noauth"}
VERSION = {"X-OpenStack-Ironic-API-Version": "1.115"}
ALLOWED_SITE = "https://console.example.com"


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    require("openssl")
    directory = tmp_path_factory.mktemp("tls")
    files = {"cert_file": directory / "api.crt", "key_file": directory / "api.key"}
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=api -addext"
    outputs = ["-out", files["cert_file"], "-keyout", files["key_file"]]
    subprocess.run([*command.split(), "subjectAltName=IP:127.0.0.1", *outputs], check=True, capture_output=True)
    return files


@contextmanager
def running(command, port, log):
    with log.open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, stdin=subprocess.DEVNULL)

    def listens():
        assert process.poll() is None, log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        eventually(listens)
        yield
    finally:
        process.terminate()
        process.wait()


def over_unix_socket(path):
    connection = HTTPConnection("localhost")
    connection.sock = socket.socket(socket.AF_UNIX)
    connection.sock.settimeout(60)
    connection.sock.connect(str(path))
    return closing(connection)


@pytest.fixture(scope="module")
def on_socket(tmp_path_factory):
    # A socket's path may have only 107 bytes.
    with tempfile.TemporaryDirectory() as short:
        path = Path(short) / "api.sock"
        with socket.socket(socket.AF_UNIX) as left_by_a_crash:
            left_by_a_crash.bind(str(path))
        api = {"unix_socket": path, "unix_socket_mode": "0660", "client_timeout": 5}
        api["public_endpoint"] = "https://ironic.example.com:6385/baremetal/"
        options = {"DEFAULT": NO_LOGIN, "api": api, "notifications": {"max_streams": 1}}
        with Service(tmp_path_factory.mktemp("socket"), **options) as service:
            yield service, path
            assert service.stop() == 0
            assert not path.exists()


def test_a_unix_socket_has_its_mode_and_replaces_the_port(on_socket):
    service, path = on_socket
    assert stat.S_IMODE(path.stat().st_mode) == 0o660
    with pytest.raises(requests.ConnectionError):
        service.api.get("/nodes")


def test_nginx_serves_the_socket_and_links_start_with_the_public_endpoint(on_socket, tmp_path, certificate):
    require("nginx")
    port, base = free_port(), "https://ironic.example.com:6385/baremetal/v1"
    temporary = "".join(
        f"{kind}_temp_path {tmp_path};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (tmp_path / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {tmp_path}/pid; events {{}} http {{ access_log off; {temporary}"
        f"server {{ listen 127.0.0.1:{port} ssl; ssl_certificate {certificate['cert_file']};"
        f"ssl_certificate_key {certificate['key_file']}; location / {{ proxy_pass http://unix:{on_socket[1]}:; }} }} }}"
    )
    with running(["nginx", "-e", "stderr", "-c", tmp_path / "nginx.conf"], port, tmp_path / "log"):
        api = Api(f"https://127.0.0.1:{port}")
        api.session.verify = str(certificate["cert_file"])
        created = api.request("POST", "/nodes", {"driver": "fake-hardware", "extra": {"large": "x" * 300_000}})
        node = created.json()
        assert created.headers["Location"] == node["links"][0]["href"] == f"{base}/nodes/{node['uuid']}"
        api.create_node()
        assert api.get("/nodes", limit=1)["next"].startswith(f"{base}/nodes?")
        assert api.get(f"https://127.0.0.1:{port}/")["default_version"]["links"][0]["href"] == f"{base}/"


def test_a_stream_on_the_socket_ends_when_its_client_goes(on_socket):
    def status_of_a_stream():
        with over_unix_socket(on_socket[1]) as connection:
            connection.request("POST", "/v1/chassis", "{}", VERSION)
            connection.getresponse().read()
            connection.request("GET", "/v1/notifications", headers=VERSION | {"Accept": "text/event-stream"})
            with connection.getresponse() as response:
                assert response.read(1)
                return response.status

    assert status_of_a_stream() == 200
    # There is room for one stream only.
    eventually(lambda: status_of_a_stream() == 200)


def test_a_client_of_the_socket_that_does_not_read_is_dropped(on_socket):
    service, path = on_socket
    with over_unix_socket(path) as connection:
        body = json.dumps({"driver": "fake-hardware", "extra": {"large": "x" * 900_000}})
        connection.request("POST", "/v1/nodes", body, VERSION)
        eventually(lambda: "is dropped" in service.log)
        assert len(b"".join(iter(lambda: connection.sock.recv(2**20), b""))) < 900_000


def test_a_socket_in_use_and_another_file_are_left_alone(on_socket, tmp_path):
    (tmp_path / "notes").write_text("mine")
    for taken in (on_socket[1], tmp_path / "notes"):
        rival = Service(tmp_path, DEFAULT=NO_LOGIN, api={"unix_socket": taken})
        assert rival.run_to_end() == 1
        assert f"Cannot listen on {taken}" in rival.log
    assert (tmp_path / "notes").read_text() == "mine"
    with over_unix_socket(on_socket[1]) as connection:
        connection.request("GET", "/v1")
        assert connection.getresponse().status == 200


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"api": {"unix_socket": "api.sock"}}, "auth_strategy"),
        ({"cors": {"allowed_origin": "*"}}, "auth_strategy"),
        ({"api": {"cert_file": "api.crt", "key_file": "api.key"}}, "enable_ssl_api"),
        ({"ssl": {"key_file": "api.key"}}, "enable_ssl_api"),
        ({"api": {"enable_ssl_api": True}, "ssl": {"cert_file": "api.crt"}}, "key_file is not set"),
        ({"provisioning": {"cert_file": "api.crt"}}, "tls_port"),
        ({"DEFAULT": {"enable_ssl_api": True}}, "[api] enable_ssl_api"),
        ({"oslo_messaging_rabbit": {"ssl_ca_file": "ca.crt"}}, "plain text"),
    ],
)
def test_a_half_configured_login_or_certificate_stops_the_start(tmp_path, options, named):
    service = Service(tmp_path, **options)
    assert service.run_to_end() == 1
    assert named in service.log.splitlines()[-1]


def test_tls_under_upstreams_names(tmp_path, certificate):
    api = {"enable_ssl_api": True, "tls_minimum_version": "1.3"}
    with Service(tmp_path, api=api, ssl=certificate) as service:
        context = ssl.create_default_context(cafile=certificate["cert_file"])

        def handshake():
            with (
                socket.create_connection(("127.0.0.1", service.options["api"]["port"])) as plain,
                context.wrap_socket(plain, server_hostname="127.0.0.1") as secure,
            ):
                return secure.version()

        assert handshake() == "TLSv1.3"
        context.maximum_version = ssl.TLSVersion.TLSv1_2
        with pytest.raises(OSError, match=r"SSL|reset"):
            handshake()


def test_the_api_listens_beyond_loopback_only_where_it_is_meant_to(tmp_path):
    assert run_isolated(__name__, tmp_path) == 0


def listen_on_every_address(directory):
    require_only_loopback()
    with Service(directory, DEFAULT=NO_LOGIN, api={"host_ip": "::"}) as service:
        for host in ("127.0.0.1", "::1"):
            # Not by requests, which looked for IPv6 before loopback was up.
            with closing(HTTPConnection(host, service.options["api"]["port"], timeout=60)) as connection:
                connection.request("GET", "/v1/notifications", headers=VERSION | {"Accept": "text/event-stream"})
                events = connection.getresponse()
                assert (events.status, len(events.read(1))) == (200, 1)
    # Bifrost names only the URL. Every address of 127.0.0.0/8 is this host's, and the default is only the first.
    (users := Path(directory, "users")).write_text(f"admin:{bcrypt.hashpw(b'pw', bcrypt.gensalt(4)).decode()}\n")
    bifrost = {"api": {"port": 6385}, "service_catalog": {"endpoint_override": "http://192.0.2.1:6385"}}
    with Service(directory, DEFAULT={"auth_strategy": "http_basic", "http_basic_auth_user_file": users}, **bifrost):
        Api("http://127.0.0.2:6385").refused(401, "GET", "/nodes")
    with Service(directory, DEFAULT=NO_LOGIN, **bifrost), pytest.raises(requests.ConnectionError):
        Api("http://127.0.0.2:6385").get("/nodes")


@pytest.fixture(scope="module")
def behind_proxy(tmp_path_factory):
    options = {
        "api": {"enable_ramdisk_endpoints": False},
        "cors": {"allowed_origin": ALLOWED_SITE, "allow_methods": "GET,POST", "max_age": 60},
        "oslo_middleware": {"enable_proxy_headers_parsing": True},
    }
    with Service(tmp_path_factory.mktemp("proxy"), **options) as service:
        yield service


@pytest.mark.parametrize(
    ("headers", "base"),
    [
        ({"X-Forwarded-Proto": "https", "X-Forwarded-Host": "cloud.example:6385"}, "https://cloud.example:6385"),
        ({"Forwarded": "for=192.0.2.7;proto=https;host=cloud.example"}, "https://cloud.example"),
        ({"X-Forwarded-Host": "cloud.example", "X-Forwarded-Prefix": "/metal"}, "http://cloud.example/metal"),
    ],
)
def test_proxy_headers_shape_links_only_where_they_are_trusted(behind_proxy, api, headers, base):
    # A large body passes through the application twice.
    chassis = behind_proxy.api.ok("POST", "/chassis", {"extra": {"large": "x" * 300_000}}, headers=headers)
    assert chassis["links"][0]["href"] == f"{base}/v1/chassis/{chassis['uuid']}"
    assert api.ok("GET", "/", headers=headers)["links"][0]["href"].startswith(api.url)


def test_cors_admits_the_allowed_site_alone(behind_proxy):
    api, site = behind_proxy.api, {"Origin": ALLOWED_SITE}

    def preflight(origin, method):
        asked = {"Access-Control-Request-Method": method}
        asked["Access-Control-Request-Headers"] = "x-auth-token,content-type,x-openstack-ironic-api-version"
        return api.request("OPTIONS", "/nodes", headers=asked | {"Origin": origin}).headers

    allowed = preflight(ALLOWED_SITE, "POST")
    assert (allowed["Access-Control-Allow-Origin"], allowed["Access-Control-Max-Age"]) == (ALLOWED_SITE, "60")
    assert "Access-Control-Allow-Origin" not in preflight(ALLOWED_SITE, "DELETE")
    assert "Access-Control-Allow-Origin" not in preflight("https://other.example.com", "POST")
    created = api.request("POST", "/chassis", {"extra": {"large": "x" * 300_000}}, headers=site)
    assert (created.status_code, created.headers["Access-Control-Allow-Origin"]) == (201, ALLOWED_SITE)
    assert "X-OpenStack-Ironic-API-Version" in created.headers["Access-Control-Expose-Headers"]
    assert api.request("GET", "/nodes/absent", headers=site).headers["Access-Control-Allow-Origin"] == ALLOWED_SITE
    api.refused(403, "POST", "/chassis", {}, headers={"Origin": "https://other.example.com"})
    with api.request("GET", "/notifications", headers=site | {"Accept": "text/event-stream"}, stream=True) as events:
        assert events.raw.read(1)


def test_the_agents_routes_can_be_left_to_the_listener(behind_proxy):
    # The lookup names no node, which the route itself refuses.
    behind_proxy.api.refused(404, "GET", "/lookup")
    Api(behind_proxy.provisioning_url).refused(400, "GET", "/lookup")


def dbsync(directory, *arguments):
    (directory / "log").unlink(missing_ok=True)
    command = Service(directory, ("ironic-lite-dbsync", *arguments), DEFAULT={"debug": False})
    return command.run_to_end(), command.log.splitlines()[-1]


def test_upstreams_database_commands(tmp_path):
    newest = schema.revisions()[-1]
    assert dbsync(tmp_path, "version") == (0, "None")
    assert dbsync(tmp_path, "online_data_migrations")[0] == 1
    assert dbsync(tmp_path, "create_schema") == (0, newest)
    assert dbsync(tmp_path, "upgrade", "--revision", "head") == (0, newest)
    assert dbsync(tmp_path, "online_data_migrations", "--max-count", "50")[0] == 0
    with closing(sqlite3.connect(tmp_path / "state/ironic-lite.db")) as database, database:
        database.execute("UPDATE alembic_version SET version_num = '0010'")
    assert dbsync(tmp_path, "create_schema")[0] == 1
    assert dbsync(tmp_path, "version") == (0, "0010")


def test_the_wsgi_application_under_uwsgi(tmp_path):
    require("uwsgi")
    assert dbsync(tmp_path, "create_schema")[0] == 0
    config, port = tmp_path / "ironic-lite.conf", free_port()
    # uWSGI has the system's Python built in, which must not find the standard library of another.
    command = ["env", "PATH=/usr/bin:/bin", "uwsgi", "--plugins", "python3", "--module", "ironic_lite.wsgi:application"]
    command += ["--pythonpath", sysconfig.get_path("purelib"), "--pythonpath", Path(__file__).parents[2]]
    command += ["--http-socket", f"127.0.0.1:{port}", "--pyargv", f"--config-file {config}"]
    command += ["--enable-threads", "--die-on-term", "--need-app", "--add-header", "Connection: close"]
    refused = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert refused.returncode != 0
    assert "auth_strategy" in refused.stderr
    config.write_text(config.read_text().replace("[DEFAULT]", "[DEFAULT]\nauth_strategy = noauth"))
    with running([*command, "--master", "--lazy-apps"], port, tmp_path / "uwsgi.log"):
        api = Api(f"http://127.0.0.1:{port}")
        for size in (10, 300_000):
            chassis = api.post("/chassis", {"extra": {"text": "é" * (size // 6)}})
            assert api.get(chassis["links"][0]["href"])["extra"] == {"text": "é" * (size // 6)}
        api.refused(404, "GET", "/nodes/absent")
        with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
            connection.request("POST", "/v1/chassis", headers={"Content-Length": str(2**30)})
            assert connection.getresponse().status == 413
        with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
            connection.request("POST", "/v1/chassis", headers={"Transfer-Encoding": "chunked"})
            assert connection.getresponse().status == 411


if __name__ == "__main__":
    listen_on_every_address(sys.argv[1])

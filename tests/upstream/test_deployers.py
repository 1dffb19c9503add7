"""Metal3's, Bifrost's and Kolla's settings start the service, with nothing refused and nothing unread."""

import json
import shutil
import sysconfig
import tempfile
from pathlib import Path

import bcrypt
import pytest

from tests.api.test_serving import VERSION, certificate, over_unix_socket, running  # noqa: F401
from tests.deployers import metal3, templates
from tests.peers import MariaDB, RabbitMQ
from tests.programs import require
from tests.service import Api, Service, free_port


@pytest.fixture
def root():
    # A socket's path may have only 107 bytes.
    with tempfile.TemporaryDirectory() as short:
        yield Path(short)


@pytest.fixture(scope="module")
def database():
    with MariaDB() as server:
        yield server


def program(config, *command, **options):
    """It reads the deployer's file, and then one that only chooses free ports and a state_path."""
    directory = config.parent / f"{config.stem}-{command[-1]}"
    own = {"DEFAULT": {"host": None, "my_ip": None, "debug": None}, "image_cache": {"recheck_interval": None}}
    return Service(directory, (*command, "--config-file", config), **own | options)


def make_directories(root, names):
    for name in names.split():
        (root / name).mkdir(parents=True)


def complaints(log):
    return [line for line in log.splitlines() if " WARNING " in line or " ERROR " in line or "Traceback" in line]


@pytest.mark.parametrize("behind_proxy", [True, False])
def test_metal3(root, certificate, behind_proxy):  # noqa: F811
    make_directories(root, "shared/html shared/ironic_prometheus_exporter conf certs")
    shutil.copy(certificate["cert_file"], root / "certs/tls.crt")
    shutil.copy(certificate["key_file"], root / "certs/tls.key")
    (root / "conf/ipxe_config.template").write_text("#!ipxe\ngoto deploy\n:deploy\n:boot_whole_disk\n")
    with program(metal3.write(root, behind_proxy=behind_proxy), "ironic-lite", "serve") as service:
        if behind_proxy:
            with over_unix_socket(root / "shared/ironic.sock") as connection:
                connection.request("POST", "/v1/nodes", json.dumps({"driver": "idrac"}), VERSION)
                assert json.load(connection.getresponse())["deploy_interface"] == "autodetect"
        else:
            api = Api(service.url.replace("http:", "https:"))
            api.session.verify = str(certificate["cert_file"])
            node = api.create_node(inspect_interface="fake", deploy_interface="fake").make_active()
            assert node.history() == []
        assert "inspector.ipxe" in (root / "shared/html/boot.ipxe").read_text()
    assert complaints(service.log) == []


def test_bifrost(root, database):
    everything = dict.fromkeys(("enable_tls", "expose_json_rpc", "enable_cors", "enable_prometheus_exporter"), True)
    files = templates.bifrost(root, database.url, {"plain": {}, "everything": everything})
    make_directories(root, "etc/ironic run/ironic var/lib/ironic/httpboot var/lib/ironic-prometheus-exporter/data")
    make_directories(root, "etc/dnsmasq.d/bifrost.dhcp-hosts.d etc/dnsmasq.d/bifrost.dhcp-opts.d")
    (root / "etc/ironic/htpasswd").write_bytes(b"admin:" + bcrypt.hashpw(b"secret", bcrypt.gensalt(4)))
    assert program(files["plain"], "ironic-lite-dbsync", "create_schema").run_to_end() == 0
    with program(files["plain"], "ironic-lite", "serve") as plain:
        plain.api.refused(401, "GET", "/nodes")
        plain.api.session.auth = ("admin", "secret")
        assert plain.api.create_node("ipmi")["resource_class"] == "baremetal"
        assert plain.stop() == 0
    with (
        program(files["everything"], "ironic-lite", "serve") as behind_nginx,
        over_unix_socket(root / "run/ironic/ironic.socket") as connection,
    ):
        connection.request("GET", "/v1/nodes", headers={"Origin": "http://localhost:8000"})
        reply = connection.getresponse()
        assert (reply.status, reply.headers["Access-Control-Allow-Origin"]) == (401, "http://localhost:8000")
    assert complaints(plain.log + behind_nginx.log) == []


def under_uwsgi(config, port):
    require("uwsgi")
    (own := config.with_name("own.conf")).write_text(f"[DEFAULT]\nstate_path = {config.parent}/state\n")
    # uWSGI has the system's Python built in, which must not find the standard library of another.
    command = ["env", "PATH=/usr/bin:/bin", "uwsgi", "--plugins", "python3", "--module", "ironic_lite.wsgi:application"]
    command += ["--pythonpath", sysconfig.get_path("purelib"), "--pythonpath", Path(__file__).parents[2]]
    command += ["--http-socket", f"127.0.0.1:{port}", "--pyargv", f"--config-file {config} --config-file {own}"]
    command += ["--enable-threads", "--die-on-term", "--master", "--lazy-apps", "--add-header", "Connection: close"]
    return running([*command, "--need-app"], port, config.with_suffix(".log"))


def test_kolla(root, database):
    with database.connect() as connection:
        connection.exec_driver_sql("CREATE DATABASE kolla")
    make_directories(root, "var/log/kolla/ironic var/lib/ironic/httpboot var/lib/ironic/tmp var/lib/ironic-metrics")
    cloud = {"enable_cinder": True, "enable_ironic_prometheus_exporter": True}
    variants = {
        "conductor": cloud | {"service_name": "ironic-conductor"},
        "api": cloud | {"service_name": "ironic-api"},
        "open-api": {"service_name": "ironic-api", "ironic_enable_keystone_integration": False},
    }
    with RabbitMQ() as broker:
        files = templates.kolla(root, database.url.replace("/test", "/kolla"), broker.port, variants)
        assert program(files["conductor"], "ironic-lite-dbsync", "upgrade").run_to_end() == 0
        # The test waits for a line on standard error, and Kolla logs only to a file.
        logging = {"host": None, "my_ip": None, "debug": None, "use_stderr": True}
        with program(files["conductor"], "ironic-lite-conductor", DEFAULT=logging):
            with under_uwsgi(files["open-api"], port := free_port()):
                api = Api(f"http://127.0.0.1:{port}")
                node = api.create_node().make_available()
                link = api.ok("GET", node.path, headers={"X-Forwarded-Proto": "https"})["links"][0]["href"]
                assert link.startswith("https://")
            logs = "".join(path.read_text() for path in root.glob("var/log/kolla/ironic/*.log"))
            assert " serves " in logs
            assert complaints(logs) == []
        # Kolla leaves auth_strategy out. A token is looked for in memcached, and then Keystone is found to be away.
        with under_uwsgi(files["api"], port := free_port()):
            api = Api(f"http://127.0.0.1:{port}")
            api.refused(401, "GET", "/nodes")
            log = (root / "var/log/kolla/ironic/ironic-api.log").read_text()
            assert [line for line in complaints(log) if " ironic_lite." in line] == []
            api.refused(503, "GET", "/nodes", headers={"X-Auth-Token": "token"})

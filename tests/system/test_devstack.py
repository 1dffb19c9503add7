"""The DevStack plugin, with stand-ins for DevStack's functions, and the real services that it starts."""

import configparser
import getpass
import os
import shlex
import subprocess
from contextlib import ExitStack
from pathlib import Path

import requests

from tests.neutron import token_checker
from tests.peers import RabbitMQ
from tests.programs import require
from tests.service import BIN, Api, eventually, free_port

ROOT = Path(__file__).parents[2]

# DevStack runs plugins under errexit, so a call of any other function fails.
DEVSTACK = r"""
set -o errexit -o nounset
for name in define_plugin echo_summary setup_develop pip_install_gr create_service_user get_or_create_service \
        get_or_create_endpoint recreate_database run_process wait_for_service stop_process inidelete \
        stop_nova_compute start_nova_compute; do
    eval "function $name { echo $name \"\$*\"; }"
done
function sudo { "$@"; }
function enable_service { ENABLED_SERVICES+=" $*"; }
function is_service_enabled { local name; for name; do [[ " $ENABLED_SERVICES " == *" $name "* ]] && return; done; }
function iniset { printf '[%s]\n%s = %s\n' "$2" "$3" "$4" >>"$1"; }
function ipv6_unquote { echo "${1//[][]/}"; }
function get_python_exec_prefix { echo "$BIN"; }
function database_connection_url { echo "sqlite:///$DATA_DIR/$1.db"; }
function iniset_rpc_backend { iniset "$2" DEFAULT transport_url "$BROKER"; }
function configure_keystone_authtoken_middleware {
    local group=${3:-keystone_authtoken}
    iniset "$1" "$group" username "$2"
    iniset "$1" "$group" auth_type admin_token
    iniset "$1" "$group" token system
    iniset "$1" "$group" endpoint "$KEYSTONE"
    iniset "$1" "$group" www_authenticate_uri "$KEYSTONE"
}
source devstack/settings
source devstack/plugin.sh "$@"
"""


def read(path):
    config = configparser.ConfigParser(strict=False, interpolation=None)
    config.read_string(path.read_text())
    return config


def test_the_plugin_passes_shellcheck():
    require("shellcheck")
    subprocess.run(["shellcheck", "devstack/plugin.sh", "devstack/settings"], cwd=ROOT, check=True)


def test_the_plugin_sets_the_services_up_and_undoes_it(tmp_path):
    config, port = tmp_path / "etc/ironic-lite.conf", free_port()
    api = Api(f"http://127.0.0.1:{port}")
    with RabbitMQ() as broker, token_checker() as keystone, ExitStack() as stack:
        variables = dict.fromkeys(("HOST_IP", "SERVICE_HOST", "SERVICE_LISTEN_ADDRESS"), "127.0.0.1") | {
            "PATH": os.environ["PATH"],
            "BIN": BIN,
            "BROKER": broker.url,
            "KEYSTONE": keystone["endpoint"],
            "ENABLED_SERVICES": "glance nova n-cpu",
            "VIRT_DRIVER": "ironic",
            "DEST": tmp_path,
            "DATA_DIR": tmp_path,
            "STACK_USER": getpass.getuser(),
            "ENABLE_DEBUG_LOG_LEVEL": True,
            "REGION_NAME": "RegionOne",
            "SERVICE_PROJECT_NAME": "service",
            "SERVICE_TIMEOUT": 60,
            "NOVA_CONF": tmp_path / "nova.conf",
            "NOVA_CPU_CONF": tmp_path / "nova-cpu.conf",
            "IRONIC_LITE_CONF": config,
            "IRONIC_LITE_PORT": port,
            "IRONIC_LITE_PROVISIONING_PORT": free_port(),
        }

        def run(*phase):
            """The calls that the plugin made."""
            env = {name: str(value) for name, value in variables.items()}
            command = ["bash", "-c", DEVSTACK, "stack.sh", *phase]
            return subprocess.check_output(command, cwd=ROOT, env=env, text=True).splitlines()

        assert run("stack", "pre-install") == ["define_plugin ironic-lite"]
        assert f"setup_develop {tmp_path}/ironic-lite" in run("stack", "install")
        calls = run("stack", "post-config")
        assert {"create_service_user ironic admin", f"get_or_create_endpoint baremetal RegionOne {api.url}"} < {*calls}
        assert config.stat().st_mode & 0o777 == 0o600
        written = read(config)
        assert written["glance"]["username"] == written["nova"]["username"] == "ironic"
        assert "neutron" not in written

        calls = run("stack", "extra")
        assert calls[-2:] == ["stop_nova_compute ", "start_nova_compute "]
        nova = read(variables["NOVA_CPU_CONF"])
        assert (nova["DEFAULT"]["compute_driver"], nova["ironic"]["username"]) == ("ironic.IronicDriver", "nova")

        log = tmp_path / "log"
        output = stack.enter_context(log.open("a"))
        started = {words[1]: words[2:] for words in map(shlex.split, calls) if words[0] == "run_process"}
        for command in started.values():
            stack.callback(stack.enter_context(subprocess.Popen(command, stdout=output, stderr=output)).kill)
        eventually(lambda: all(sign in log.read_text() for sign in ("API is at", " serves ")), describe=log.read_text)
        assert requests.get(api.url, timeout=60).json()["default_version"]["id"] == "v1"
        api.refused(401, "GET", "/nodes")
        api.session.headers["X-Auth-Token"] = "system"
        api.create_node().make_available()

        assert {f"stop_process {name}" for name in started} == set(run("unstack")[1:])
    assert (tmp_path / "ironic-lite").is_dir()
    run("clean")
    assert not config.exists() and not (tmp_path / "ironic-lite").exists()

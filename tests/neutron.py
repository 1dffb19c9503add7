"""A real Neutron on loopback, with ML2, SQLite and no Keystone, from a virtual environment of its own."""

import json
import os
import sqlite3
import subprocess
import threading
import uuid
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import requests

from tests.service import eventually, free_port

VENV = Path(__file__).parent.parent / ".venv-neutron"
INSTALL = "python3 -m venv .venv-neutron && .venv-neutron/bin/pip install neutron==29.0.0 cheroot eventlet"

CONFIG = """
[DEFAULT]
core_plugin = ml2
service_plugins = segments
auth_strategy = noauth
api_paste_config = {venv}/etc/neutron/api-paste.ini
state_path = {directory}
transport_url = fake:/
rpc_workers = 0
dhcp_agent_notification = false
notify_nova_on_port_status_changes = false
notify_nova_on_port_data_changes = false
[database]
connection = sqlite:///{directory}/neutron.db
sqlite_synchronous = false
[oslo_concurrency]
lock_path = {directory}
[oslo_policy]
policy_file = {directory}/policy.yaml
[quotas]
quota_driver = neutron.db.quota.driver_null.DbQuotaDriverNull
[ml2]
type_drivers = flat,vlan
project_network_types = vlan
mechanism_drivers = switch
[ml2_type_vlan]
network_vlan_ranges = physnet1:100:999,physnet2
"""

# Neutron ships no mechanism driver for bare metal. This one has no switch, and goes by the switch port's name.
SERVER = """
import sys

from neutron_lib.plugins.ml2 import api


class Switch(api.MechanismDriver):
    connectivity = "l2"

    def initialize(self):
        pass

    def bind_port(self, context):
        links = context.current["binding:profile"].get("local_link_information", [])
        names = {link.get("port_id") for link in links}
        vnic_type = context.current["binding:vnic_type"]
        # As the drivers that have agents do, it binds a smart NIC only while that has a living one.
        has_agent = vnic_type == "smart-nic" and any(agent["alive"] for agent in context.host_agents("Smart NIC"))
        if (vnic_type == "baremetal" or has_agent) and "unknown" not in names:
            status = "DOWN" if "unplugged" in names else "ACTIVE"
            context.set_binding(context.segments_to_bind[0]["id"], "other", {}, status=status)


if __name__ == "__main__":
    port, database = int(sys.argv.pop(1)), sys.argv.pop(1)

    import sqlalchemy
    from cheroot import wsgi
    from neutron.db.migration.models import head

    # Its migrations do not run on SQLite.
    head.get_metadata().create_all(sqlalchemy.create_engine(f"sqlite:///{database}"))

    from neutron.wsgi.api import application

    wsgi.Server(("127.0.0.1", port), application).start()
"""


class Neutron:
    def __init__(self, directory):
        if not (VENV / "bin/cheroot").exists():
            pytest.skip(f"needs Neutron: {INSTALL}")
        port = free_port()
        self.url, self._log = f"http://127.0.0.1:{port}", directory / "neutron.log"
        self._database = directory / "neutron.db"
        self._session = requests.Session()
        self._session.trust_env = False
        (directory / "neutron.conf").write_text(CONFIG.format(directory=directory, venv=VENV))
        # This rule asks for the service role, and without Keystone nobody has one.
        (directory / "policy.yaml").write_text('"update_port:binding:profile": "@"\n')
        (directory / "switch.py").write_text(SERVER)
        package = directory / "switch-1.dist-info"
        package.mkdir()
        (package / "METADATA").write_text("Name: switch\nVersion: 1\n")
        (package / "entry_points.txt").write_text("[neutron.ml2.mechanism_drivers]\nswitch = switch:Switch\n")
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                [VENV / "bin/python", directory / "switch.py", str(port), self._database],
                env=os.environ | {"OS_NEUTRON_CONFIG_DIR": str(directory), "OS_NEUTRON_CONFIG_FILES": "neutron.conf"},
                stdout=log,
                stderr=log,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def wait(self):
        def answers():
            assert self._process.poll() is None, self._log.read_text()[-3000:]
            with suppress(requests.ConnectionError):
                return self.call("GET", "networks")

        eventually(answers, 180, lambda: self._log.read_text()[-3000:])

    def call(self, method, path, body=None, **query):
        response = self._session.request(method, f"{self.url}/v2.0/{path}", json=body, params=query, timeout=60)
        assert response.ok, response.text + self._log.read_text()[-3000:]
        return response.json() if response.content else None

    def create(self, kind, **fields):
        return self.call("POST", f"{kind}s", {kind: {"project_id": "operator"} | fields})[kind]["id"]

    def report_agent(self, host):
        """What a smart NIC's agent does through the broker, of which this Neutron has none."""
        with closing(sqlite3.connect(self._database, timeout=60)) as database, database:
            database.execute(
                "INSERT OR REPLACE INTO agents (id, host, agent_type, binary, topic, admin_state_up, configurations, "
                "load, created_at, started_at, heartbeat_timestamp) "
                "VALUES (?, ?, 'Smart NIC', 'agent', 'agent', 1, '{}', 0, datetime(), datetime(), datetime())",
                (str(uuid.uuid5(uuid.NAMESPACE_DNS, host)), host),
            )

    def port(self, port_id):
        return self.call("GET", f"ports/{port_id}")["port"]

    def ports(self, **query):
        return self.call("GET", "ports", **query)["ports"]


class Tokens(BaseHTTPRequestHandler):
    """Stands in for Keystone's token check. A token is a project's id or "system", and makes its holder an admin."""

    def do_GET(self):
        link = {"rel": "self", "href": f"http://127.0.0.1:{self.server.server_port}/v3"}
        reply = {"version": {"id": "v3.14", "status": "stable", "links": [link]}}
        if token := self.headers["X-Subject-Token"]:
            named = {"id": token, "name": token, "domain": {"id": "default", "name": "Default"}}
            roles = [{"id": role, "name": role} for role in ("admin", "manager", "member", "reader")]
            scope = {"system": {"all": True}} if token == "system" else {"project": named}
            reply = {
                "token": {"methods": [], "expires_at": "2999-01-01T00:00:00Z", "user": named, "roles": roles} | scope
            }
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


@contextmanager
def token_checker():
    """Yields the options for [keystone_authtoken]."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Tokens) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v3"
        try:
            yield {"auth_type": "admin_token", "endpoint": url, "token": "system", "www_authenticate_uri": url}
        finally:
            server.shutdown()

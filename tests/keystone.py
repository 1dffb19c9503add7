"""A real Keystone on loopback, on SQLite, from a virtual environment of its own."""

import os
import socket
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
import requests
from cryptography.fernet import Fernet

from tests.service import Api, eventually, free_port

VENV = Path(__file__).parent.parent / ".venv-keystone"
PASSWORD = "a-password-for-tests"
SYSTEM = {"system": {"all": True}}
DOMAIN = {"domain": {"id": "default"}}

CONFIG = """
[database]
connection = sqlite:///{directory}/keystone.db?timeout=30
sqlite_synchronous = false
[identity]
password_hash_rounds = 4
[cache]
enabled = true
backend = oslo_cache.dict
[fernet_tokens]
key_repository = {directory}/fernet
[fernet_receipts]
key_repository = {directory}/fernet
[credential]
key_repository = {directory}/fernet
[oslo_messaging_notifications]
driver = noop
transport_url = fake:/
"""
SERVE = """
import sys
port = int(sys.argv.pop())
from cheroot import wsgi
from keystone.wsgi.api import application
wsgi.Server(("127.0.0.1", port), application, numthreads=4).start()
"""


class Keystone:
    """It has the users "admin", of the system and the project "admin", and "ironic", of the project "service"."""

    def __init__(self, directory):
        if not (VENV / "bin/keystone-manage").exists():
            pytest.skip("needs Keystone in .venv-keystone: make .venv-keystone/ready")
        self.directory, self.port = directory, free_port()
        self.url = f"http://127.0.0.1:{self.port}/v3"
        self._config, self._log, self._process = directory / "keystone.conf", directory / "keystone.log", None
        self._session = requests.Session()
        self._session.trust_env = False

    def __enter__(self):
        self.directory.mkdir(parents=True, exist_ok=True)
        self._config.write_text(CONFIG.format(directory=self.directory))
        with closing(sqlite3.connect(self.directory / "keystone.db")) as database:
            database.execute("PRAGMA journal_mode = WAL")
        (self.directory / "fernet").mkdir(mode=0o700)
        for number in "01":
            (self.directory / "fernet" / number).write_bytes(Fernet.generate_key())
        self._manage("db_sync")
        where = ("--bootstrap-public-url", self.url, "--bootstrap-internal-url", self.url)
        self._manage("bootstrap", "--bootstrap-password", PASSWORD, "--bootstrap-region-id", "RegionOne", *where)
        try:
            self.start()
            self._admin = self.token("admin", SYSTEM)
            self._roles = {role["name"]: role["id"] for role in self.call("GET", "roles")["roles"]}
            self.service_project = self.add("project", name="service", domain_id="default")
            ironic = self.add("user", name="ironic", password=PASSWORD, domain_id="default")
            self.call("PUT", f"projects/{self.service_project}/users/{ironic}/roles/{self._roles['service']}")
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_):
        self.stop()

    def _spawn(self, *command):
        env = os.environ | {"OS_KEYSTONE_CONFIG_FILES": str(self._config)}
        with self._log.open("a") as log:
            return subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def _manage(self, *arguments):
        status = self._spawn(VENV / "bin/keystone-manage", "--config-file", self._config, *arguments).wait()
        assert status == 0, self._log.read_text()[-2000:]

    def start(self):
        def listens():
            assert self._process.poll() is None, self._log.read_text()[-2000:]
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        self._process = self._spawn(VENV / "bin/python", "-c", SERVE, str(self.port))
        eventually(listens, 120)

    def stop(self):
        if self._process:
            self._process.kill()
            self._process.wait()

    def call(self, method, path, body=None):
        headers = {"X-Auth-Token": self._admin}
        response = self._session.request(method, f"{self.url}/{path}", json=body, headers=headers, timeout=60)
        assert response.ok, response.text
        return response.json() if response.content else None

    def add(self, kind, **fields):
        return self.call("POST", f"{kind}s", {kind: fields})[kind]["id"]

    def token(self, user, scope):
        identity = {"methods": ["password"], "password": {"user": {"name": user, "password": PASSWORD, **DOMAIN}}}
        body = {"auth": {"identity": identity, "scope": scope or "unscoped"}}
        response = self._session.post(f"{self.url}/auth/tokens", json=body, timeout=60)
        assert response.ok, response.text
        return response.headers["X-Subject-Token"]

    def login(self, url, role, where):
        """A client of the API at `url`, as a new user with `role` on "system", "domain", a project's id, or None."""
        name = f"{role}-{os.urandom(6).hex()}"
        user = self.add("user", name=name, password=PASSWORD, domain_id="default")
        scopes = {"system": ("system", SYSTEM), "domain": ("domains/default", DOMAIN), None: (None, None)}
        place, scope = scopes.get(where, (f"projects/{where}", {"project": {"id": where}}))
        if place:
            self.call("PUT", f"{place}/users/{user}/roles/{self._roles[role]}")
        api = Api(url)
        api.session.headers["X-Auth-Token"] = self.token(name, scope)
        return api

    def register(self, url):
        service = self.add("service", type="baremetal", name="ironic-lite")
        self.add("endpoint", service_id=service, interface="public", region_id="RegionOne", url=url)

    def options(self, **default_group):
        """For a Service that asks this Keystone."""
        login = {"auth_type": "password", "auth_url": self.url, "username": "ironic", "password": PASSWORD}
        project = {"project_name": "service", "user_domain_id": "default", "project_domain_id": "default"}
        return {
            "DEFAULT": {"auth_strategy": "keystone", **default_group},
            "keystone_authtoken": {"www_authenticate_uri": self.url, **login, **project},
        }

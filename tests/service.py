"""The real service, in a process of its own, and a client for it."""

import json
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import requests

BIN = Path(sys.executable).parent
PREVIOUS_RELEASE = Path(__file__).parents[1] / ".venv-previous/bin"
BUSY = (
    "verifying",
    "inspecting",
    "cleaning",
    "deploying",
    "deleting",
    "servicing",
    "adopting",
    "rescuing",
    "unrescuing",
)
_held_ports = []


def free_port():
    """It stays bound for a while, so that no parallel test is given it. A server with SO_REUSEADDR can listen on it."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    _held_ports.append(holder)
    if len(_held_ports) > 200:
        _held_ports.pop(0).close()
    return holder.getsockname()[1]


def eventually(check, timeout=60, describe=None):
    """The first true result of `check`."""
    deadline, gap = time.monotonic() + timeout, 0.01
    while not (result := check()):
        assert time.monotonic() < deadline, describe() if describe else f"still false after {timeout} s"
        time.sleep(gap)
        gap = min(gap * 1.5, 0.2)
    return result


def fault(response):
    return json.loads(response.json()["error_message"])["faultstring"]


class Api:
    """Each verb returns the reply's JSON, and fails the test on an error status."""

    def __init__(self, url, version="1.115"):
        self.url, self.version = url, version
        self.session = requests.Session()
        self.session.trust_env = False

    def at(self, version):
        other = Api(self.url, version)
        other.session = self.session
        return other

    def request(self, method, path, body=None, **options):
        headers = {"X-OpenStack-Ironic-API-Version": self.version} | options.pop("headers", {})
        url = path if "://" in path else f"{self.url}/v1{path}"
        return self.session.request(method, url, json=body, headers=headers, timeout=90, **options)

    def ok(self, method, path, body=None, **options):
        response = self.request(method, path, body, **options)
        assert response.ok, f"{method} {path}: {response.status_code} {response.text}"
        return response.json() if response.content else None

    def refused(self, status, method, path, body=None, **options):
        """The message of an error that must have this status."""
        response = self.request(method, path, body, **options)
        assert response.status_code == status, f"{method} {path}: {response.status_code} {response.text}"
        return fault(response)

    def get(self, path, **query):
        return self.ok("GET", path, params=query)

    def post(self, path, body=None):
        return self.ok("POST", path, body)

    def put(self, path, body=None):
        return self.ok("PUT", path, body)

    def delete(self, path):
        return self.ok("DELETE", path)

    def patch(self, path, **fields):
        return self.ok(
            "PATCH",
            path,
            [{"op": "add", "path": f"/{name}", "value": value} for name, value in fields.items()],
        )

    def create_node(self, driver="fake-hardware", **fields):
        return NodeClient(self, self.post("/nodes", {"driver": driver, **fields})["uuid"])


class NodeClient:
    def __init__(self, api, uuid):
        self.api, self.uuid, self.path = api, uuid, f"/nodes/{uuid}"

    def __getitem__(self, field):
        return self.show()[field]

    def show(self):
        return self.api.get(self.path)

    def patch(self, **fields):
        return self.api.patch(self.path, **fields)

    def history(self):
        return [entry["event"] for entry in self.api.get(f"{self.path}/history")["history"]]

    def send(self, target, **body):
        self.api.put(f"{self.path}/states/provision", {"target": target, **body})

    def refuses(self, status, target, **body):
        return self.api.refused(status, "PUT", f"{self.path}/states/provision", {"target": target, **body})

    def until(self, condition, timeout=60):
        """The node, once `condition` holds for it."""

        def check():
            node = self.show()
            return node if condition(node) else None

        return eventually(check, timeout, lambda: "\n".join(["The node's history:", *self.history()]))

    def reaches(self, state, timeout=60):
        """Fails at once if the node comes to rest anywhere else."""

        def settled(node):
            found = node["provision_state"]
            moving = found in BUSY or "wait" in found or node["reservation"]
            return not moving or (found == state and (found in BUSY or not node["reservation"]))

        node = self.until(settled, timeout)
        assert node["provision_state"] == state, f"{node['provision_state']}: {node['last_error']}"
        return node

    def go(self, target, state, **body):
        self.send(target, **body)
        return self.reaches(state)

    def power(self, target, **body):
        self.api.put(f"{self.path}/states/power", {"target": target, **body})
        return self.until(lambda node: not node["target_power_state"])

    def make_available(self):
        self.go("manage", "manageable")
        self.go("provide", "available")
        return self

    def make_active(self, **body):
        self.make_available().go("active", "active", **body)
        return self


class Service:
    """`options` are by group: Service(path, DEFAULT={"host": "one"}, fake={"deploy_delay": 1})."""

    def __init__(self, directory, command=("ironic-lite", "serve"), env=None, programs=BIN, **options):
        self.directory, self.command, self.env, self.programs = Path(directory), command, env, programs
        self.directory.mkdir(parents=True, exist_ok=True)
        defaults = {
            "DEFAULT": {
                "state_path": self.directory / "state",
                "host": "test",
                "my_ip": "127.0.0.1",
                "debug": True,
            },
            "api": {"port": free_port()},
            "provisioning": {"port": free_port()},
            "image_cache": {"recheck_interval": 0},
        }
        self.options = {group: defaults.get(group, {}) | options.get(group, {}) for group in defaults | options}
        self.url = f"http://127.0.0.1:{self.options['api']['port']}"
        self.provisioning_url = f"http://127.0.0.1:{self.options['provisioning']['port']}"
        self.state_path = Path(self.options["DEFAULT"]["state_path"])
        self.api = Api(self.url)
        self.process = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    @property
    def log(self):
        return (self.directory / "log").read_text()

    def launch(self):
        """An option whose value is None is left unset."""
        config = self.directory / "ironic-lite.conf"
        config.write_text(
            "".join(
                f"[{group}]\n" + "".join(f"{name} = {value}\n" for name, value in options.items() if value is not None)
                for group, options in self.options.items()
            )
        )
        with (self.directory / "log").open("a") as log:
            self._log_start = log.tell()
            arguments = [self.programs / self.command[0], *self.command[1:], "--config-file", config]
            self.process = subprocess.Popen(arguments, stdout=log, stderr=log, stdin=subprocess.DEVNULL, env=self.env)

    def start(self):
        self.launch()
        sign = " serves " if self.command[0] == "ironic-lite-conductor" else "The API is at"

        def is_ready():
            assert self.process.poll() is None, self.log
            return sign.encode() in (self.directory / "log").read_bytes()[self._log_start :]

        try:
            eventually(is_ready, describe=lambda: self.log)
        except BaseException:
            self.kill()
            raise
        return self

    def run_to_end(self):
        """The exit status, for a command that ends by itself or must refuse to start."""
        self.launch()
        try:
            return self.process.wait(60)
        finally:
            self.kill()

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(90)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def openstack(self, *arguments, check=True):
        """The stock CLI: `openstack baremetal ARGUMENTS`."""
        env = {
            "OS_AUTH_TYPE": "none",
            "OS_ENDPOINT": self.url,
            "HOME": str(self.directory),
            "PATH": f"{BIN}:/usr/bin:/bin",
        }
        done = subprocess.run([BIN / "openstack", "baremetal", *arguments], env=env, capture_output=True, text=True)
        assert not check or done.returncode == 0, done.stderr
        return done.stdout + (done.stderr if not check else "")

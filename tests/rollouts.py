"""Groups of nodes to roll out over, what their servers saw, and a server for hooks."""

import hashlib
import json
import threading
import uuid
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from ironic_lite.simulator.redfish.firmware import build_firmware
from tests.cluster import adopted, each
from tests.service import eventually
from tests.steps import step

QUICK = step("log_passthrough", "vendor")
# The node stays in its run until it is sent `unhold` or `abort`.
HOLD = step("hold")


class RolloutClient:
    def __init__(self, api, created):
        self.api, self.created, self.path = api, created, f"/rollouts/{created['name']}"

    def show(self):
        return self.api.get(self.path)

    def nodes(self, **query):
        """By name."""
        return {node["name"]: node for node in self.api.get(f"{self.path}/nodes", **query)["nodes"]}

    def send(self, target, **body):
        return self.api.put(f"{self.path}/state", {"target": target, **body})

    def until(self, condition, timeout=90):
        return eventually(lambda: condition(found := self.show()) and found, timeout, self.describe)

    def until_node(self, name, condition):
        return eventually(lambda: condition(found := self.nodes()[name]) and found, 90, self.describe)

    def rests(self, state, timeout=90, **counts):
        """Wait until nothing runs any more. The counts that are not given must be zero."""
        found = self.until(lambda found: found["state"] != "running" and not found["counts"]["running"], timeout)
        assert (found["state"], +Counter(found["counts"])) == (state, counts), self.describe()
        return found

    def describe(self):
        rows = [f"{name}: {node['status']} {node['stage']} {node['reason']}" for name, node in self.nodes().items()]
        return "\n".join([f"The rollout is {self.show()['state']}.", *rows])


class Group:
    """Nodes that one selector matches, and no other test's does."""

    def __init__(self, api):
        self.api, self.tag = api, f"g{uuid.uuid4().hex[:8]}"
        self.where, self.nodes = f"extra.group={self.tag}", {}

    def add(self, driver="fake-hardware", extra=None, **fields):
        name = f"{self.tag}-{len(self.nodes)}"
        node = self.api.create_node(driver, name=name, extra={"group": self.tag} | (extra or {}), **fields)
        node.name, self.nodes[name] = name, node
        return node

    def add_active(self, count, **fields):
        return each(adopted, [self.add(**fields) for _ in range(count)])

    def plan(self, **body):
        return self.api.post("/rollouts", {"where": self.where, "dry_run": True} | body)

    def roll_out(self, api=None, **body):
        api = api or self.api
        response = api.request("POST", "/rollouts", {"where": self.where} | body)
        assert response.status_code == 201, response.text
        return RolloutClient(api, response.json())


def held(node):
    node.until(lambda found: found["provision_state"].endswith("hold") and not found["reservation"])
    return node


def flows(node):
    return [run["flow"] for run in node.api.get(f"{node.path}/runs")["runs"]]


class Racks(Group):
    """Active nodes on simulated Redfish servers. A server is out of service from a flash until its next boot."""

    def __init__(self, site, racks, conductors=None):
        """`conductors` names the one that is to serve each node."""
        super().__init__(site.api)
        self.site, self.servers, self.rack_of = site, {}, {}
        # What the servers saw, in one order: (name, event).
        self.events = []
        for number, rack in enumerate(racks):
            server = site.fleet.add(bmc="redfish")
            node = self.add("redfish", {"rack": rack}, driver_info=server.driver_info)
            while conductors and node["conductor"] != conductors[number]:
                self.api.delete(self.nodes.pop(node.name).path)
                node = self.add("redfish", {"rack": rack}, driver_info=server.driver_info)
            self.servers[node.name], self.rack_of[node.name] = server, rack
            server.power_on()
        each(adopted, self.nodes.values())
        for name, server in self.servers.items():
            server.console_readers.append(lambda line, name=name: self.events.append((name, line.decode().strip())))

    def image(self, version):
        content = build_firmware("bios", version)
        url = self.site.origin.add(f"bios-{version}.bin", content)
        return {"component": "bios", "url": url, "checksum": hashlib.sha256(content).hexdigest()}

    def flash(self, version="2.4"):
        return step("update", "firmware", settings=[self.image(version)])

    def gates(self):
        return {name: server.gate("flash") for name, server in self.servers.items()}

    @property
    def flashed(self):
        return [name for name, event in list(self.events) if event == "flash bios"]

    def await_flashes(self, count):
        return eventually(lambda: len(self.flashed) >= count and self.flashed, 90, lambda: str(self.events))

    @property
    def versions(self):
        return {server.bmc.firmware.versions["bios"] for server in self.servers.values()}

    def most_at_once(self):
        """The most servers that were out of service together: in all, and in one rack."""
        down, in_all, in_a_rack = set(), 0, 0
        for name, event in self.events:
            if event == "flash bios":
                down.add(name)
            elif event in ("boot disk", "no bootable disk"):
                down.discard(name)
            in_all = max(in_all, len(down))
            in_a_rack = max(in_a_rack, *Counter(map(self.rack_of.get, down)).values(), 0)
        return in_all, in_a_rack


class Hooks(ThreadingHTTPServer):
    """`answers` has a function for each path. It takes the body, and returns a status, or one with headers and text."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _HookHandler)
        self.origin, self.answers, self.calls = f"http://127.0.0.1:{self.server_port}", {}, []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *details):
        self.shutdown()
        super().__exit__(*details)

    def url(self, answer=lambda body: 200):
        path = f"/{uuid.uuid4().hex}"
        self.answers[path] = answer
        return self.origin + path

    def calls_for(self, node):
        """Each as "before", or as "after" with its result. A repeated one is listed once."""
        own = [body for body in list(self.calls) if body["node"]["uuid"] == node.uuid]
        calls = [f"{body['hook']} {body.get('result', '')}".strip() for body in own]
        return [call for index, call in enumerate(calls) if calls[index - 1 : index] != [call]]


class _HookHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.calls.append(body)
        answer = self.server.answers[self.path.partition("?")[0]](body)
        status, headers, text = answer if isinstance(answer, tuple) else (answer, {}, "")
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(text)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass

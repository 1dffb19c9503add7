"""The work that both products are given, over HTTP alone. Every answer is checked."""

import base64
import http.client
import itertools
import json
import time
from concurrent.futures import ThreadPoolExecutor

from tests.logins import PASSWORD

CLIENTS = 4
NOVA_FIELDS = (
    "uuid,power_state,target_power_state,provision_state,target_provision_state,last_error,maintenance,"
    "properties,instance_uuid,traits,resource_class"
)
_HEADERS = {
    "X-OpenStack-Ironic-API-Version": "1.115",
    "Content-Type": "application/json",
    # A service without a login ignores it.
    "Authorization": f"Basic {base64.b64encode(f'root:{PASSWORD}'.encode()).decode()}",
}
_SERVICE = {"service_steps": [{"interface": "vendor", "step": "log_passthrough"}]}
_CYCLE = [
    ("manage", {}, "manageable"),
    ("provide", {}, "available"),
    ("active", {}, "active"),
    ("service", _SERVICE, "active"),
    ("deleted", {}, "available"),
]


class Client:
    """One keep-alive connection. It is lighter than requests, which would cost more than the server."""

    def __init__(self, port):
        self._connection = http.client.HTTPConnection("127.0.0.1", port, timeout=300)

    def raw(self, method, path, body=None):
        self._connection.request(method, f"/v1{path}", None if body is None else json.dumps(body).encode(), _HEADERS)
        reply = self._connection.getresponse()
        return reply.status, reply.read()

    def call(self, method, path, body=None):
        """Like the stock clients, it tries again on 409 and 503."""
        for attempt in range(200):
            status, content = self.raw(method, path, body)
            if status not in (409, 503):
                break
            time.sleep(min(0.01 * (attempt + 1), 0.2))
        assert status < 300, f"{method} {path}: {status} {content[:300]}"
        return json.loads(content) if content else None


def node_body(number):
    return {
        "name": f"node-{number}",
        "driver": "fake-hardware",
        "resource_class": "large",
        "driver_info": {"ipmi_address": "192.0.2.1", "ipmi_username": "admin", "ipmi_password": f"secret-{number}"},
        "properties": {"cpus": 64, "memory_mb": 262144, "local_gb": 960, "cpu_arch": "x86_64"},
        "extra": {"rack": f"r{number // 40}"},
    }


def mac(number):
    return "52:54:" + number.to_bytes(4, "big").hex(":")


class Workload:
    """Each method returns wall-clock seconds: for one operation of the many that the clients share, or for all."""

    def __init__(self, port, size=1000):
        self.port, self.size, self.uuids = port, size, {}

    def shared(self, operation, count):
        numbers = itertools.count()

        def work(_):
            client = Client(self.port)
            while (number := next(numbers)) < count:
                operation(client, number)

        with ThreadPoolExecutor(CLIENTS) as pool:
            start = time.perf_counter()
            list(pool.map(work, range(CLIENTS)))
            return (time.perf_counter() - start) / count

    def enrol(self):
        def operation(client, number):
            uuid = self.uuids[number] = client.call("POST", "/nodes", node_body(number))["uuid"]
            assert client.call("POST", "/ports", {"node_uuid": uuid, "address": mac(number)})["node_uuid"] == uuid

        return self.shared(operation, self.size)

    def show(self):
        def operation(client, number):
            node = client.call("GET", f"/nodes/{self.uuids[number % self.size]}")
            assert (node["name"], node["driver_info"]["ipmi_password"]) == (f"node-{number % self.size}", "******")

        return self.shared(operation, 2000)

    def patch(self):
        def operation(client, number):
            patch = [{"op": "add", "path": "/extra/mark", "value": number}]
            assert client.call("PATCH", f"/nodes/{self.uuids[number % self.size]}", patch)["extra"]["mark"] == number

        return self.shared(operation, 500)

    def _list(self, path, field):
        replies = []
        seconds = self.shared(lambda client, _: replies.append(client.raw("GET", path)), 20)
        # Parsed afterwards: that takes the client longer than it takes ironic-lite to answer.
        for status, content in replies:
            assert status == 200, content[:300]
            nodes = json.loads(content)["nodes"]
            assert {node["uuid"] for node in nodes} == set(self.uuids.values())
            assert all(node[field] for node in nodes)
        return seconds

    def list_in_detail(self):
        return self._list("/nodes/detail", "driver_info")

    def list_for_nova(self):
        return self._list(f"/nodes?fields={NOVA_FIELDS}", "properties")

    def cycle(self, count=100):
        """Each verb goes to all the nodes; then one list is polled until they have all arrived."""
        start = time.perf_counter()
        chosen = {self.uuids[number] for number in range(count)}
        poll = (
            f"/nodes?limit={count + CLIENTS}&fields=uuid,provision_state,target_provision_state,reservation,last_error"
        )
        for verb, body, state in _CYCLE:

            def send(client, number, verb=verb, body=body):
                client.call("PUT", f"/nodes/{self.uuids[number]}/states/provision", {"target": verb, **body})

            self.shared(send, count)
            while True:
                nodes = [node for node in Client(self.port).call("GET", poll)["nodes"] if node["uuid"] in chosen]
                assert len(nodes) == count and not any(node["last_error"] for node in nodes), nodes
                if all(node["provision_state"] == state and not node["reservation"] for node in nodes):
                    break
                assert time.perf_counter() - start < 900, f"the nodes did not reach {state}"
                time.sleep(0.05)
        return time.perf_counter() - start

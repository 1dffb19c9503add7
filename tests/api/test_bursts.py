"""Many requests at once."""

import http.client
import json
from concurrent.futures import ThreadPoolExecutor

from tests.benchmarks.workload import Client, Workload
from tests.service import Service, eventually


def count(api, state):
    return len(api.get("/nodes", provision_state=state, fields="uuid")["nodes"])


def test_500_clients_at_once_are_all_answered(tmp_path):
    with Service(tmp_path, DEFAULT={"debug": False}) as service:
        node = service.api.create_node()
        connections = [http.client.HTTPConnection("127.0.0.1", service.options["api"]["port"], 150) for _ in range(500)]
        for connection in connections:
            connection.connect()
        for number, connection in enumerate(connections):
            if number % 2:
                connection.request("POST", "/v1/nodes", json.dumps({"driver": "fake-hardware"}))
            else:
                connection.request(
                    "PATCH", f"/v1{node.path}", json.dumps([{"op": "add", "path": f"/extra/{number}", "value": 1}])
                )
        assert [connection.getresponse().status for connection in connections] == [200, 201] * 250
        assert len(node["extra"]) == 250


def test_1000_deploys_queue_up_to_the_limit_while_power_gets_through(tmp_path):
    pools = {"workers_pool_size": 10, "workers_queue_limit": 990}
    with Service(tmp_path, DEFAULT={"debug": False}, conductor=pools, fake={"deploy_delay": 600}) as service:
        # Nodes that are enrolled at this version start as available.
        old, port = service.api.at("1.10"), service.options["api"]["port"]
        with ThreadPoolExecutor(4) as pool:
            *nodes, extra = pool.map(lambda _: old.create_node(), range(1001))

        def deploy(client: Client, number):
            assert client.raw("PUT", f"{nodes[number].path}/states/provision", {"target": "active"})[0] == 202

        Workload(port).shared(deploy, 1000)
        assert count(service.api, "deploying") == 1000
        refused = old.request("PUT", f"{extra.path}/states/provision", {"target": "active"})
        assert (refused.status_code, "workers_queue_limit" in refused.text) == (503, True)
        assert refused.headers["Retry-After"]
        assert extra.power("power on")["power_state"] == "power on"

        service.kill()
        service.options["fake"] = {}
        service.start()
        eventually(lambda: count(service.api, "active") == 1000, 150)
        assert extra["provision_state"] == "available"

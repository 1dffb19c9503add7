"""5,000 idle agents each send a heartbeat every 30 s, with a certificate and on a new connection, as real ones do."""

import argparse
import asyncio
import json
import sys
import tempfile
import time
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric import ec

from ironic_lite.simulator import http
from tests.benchmarks.scale import measuring
from tests.benchmarks.scale.copies import copy_node
from tests.benchmarks.scale.measuring import port_of, processor_seconds, resident_megabytes
from tests.benchmarks.scale.tls import self_signed
from tests.benchmarks.workload import node_body
from tests.service import Service

_INTERVAL = 30
_SHARE = "Share of a core, %"
_MOST_SHARE = 25
_HEADERS = {"X-OpenStack-Ironic-API-Version": "1.68"}


class Agent:
    def __init__(self, url, node_uuid):
        self._url, self._node_uuid = url, node_uuid
        certificate, _ = self_signed(ec.generate_private_key(ec.SECP256R1()))
        self._body = {"callback_url": "https://127.0.0.1:9999", "agent_version": "13", "agent_verify_ca": certificate}

    async def _call(self, path, status, body=None):
        reply = await http.request(f"{self._url}/v1{path}", None, post=body, headers=_HEADERS)
        assert reply.status == status, reply
        return reply.body

    async def boot(self):
        found = json.loads(await self._call(f"/lookup?node_uuid={self._node_uuid}", 200))
        self._body["agent_token"] = found["config"]["agent_token"]
        await self.heartbeat()

    async def heartbeat(self):
        await self._call(f"/heartbeat/{self._node_uuid}", 202, self._body)


async def spread_over_interval(calls):
    """Each starts at its own time, however long the others take. Returns the longest that one took."""

    async def timed(call):
        began = time.monotonic()
        await call()
        return time.monotonic() - began

    began, tasks = time.monotonic(), []
    for number, call in enumerate(calls):
        await asyncio.sleep(began + _INTERVAL * number / len(calls) - time.monotonic())
        tasks.append(asyncio.create_task(timed(call)))
    return max(await asyncio.gather(*tasks))


def last_heartbeats(service):
    nodes = measuring.all_nodes(port_of(service), "uuid,driver_internal_info")
    return {node["uuid"]: node["driver_internal_info"]["agent_last_heartbeat"] for node in nodes}


def time_round(service, agents):
    pid, earlier = service.process.pid, last_heartbeats(service)
    began, before = time.monotonic(), processor_seconds(pid)
    slowest = asyncio.run(spread_over_interval([agent.heartbeat for agent in agents]))
    share = (processor_seconds(pid) - before) / (time.monotonic() - began)
    stored = last_heartbeats(service)
    assert len(stored) == len(agents) and all(stored[uuid] > earlier[uuid] for uuid in stored)
    return {_SHARE: share * 100, "Slowest heartbeat, ms": slowest * 1000, "Memory, MB": resident_megabytes(pid)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agents", type=int, default=5000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        # The lookup is open, so that no server has to be booted to get a token.
        service = Service(Path(scratch), api={"restrict_lookup": False}, **measuring.AS_INSTALLED)
        with service:
            model = service.api.create_node(**node_body(0)).make_available().uuid
        uuids = [model, *copy_node(service, model, [{"name": f"node-{n}"} for n in range(1, options.agents)])]
        agents = [Agent(service.provisioning_url, uuid) for uuid in uuids]
        with service:
            asyncio.run(spread_over_interval([agent.boot for agent in agents]))
            rounds = [time_round(service, agents) for _ in range(options.rounds)]
    measuring.print_table({f"{options.agents:,} agents, none refused": rounds})
    sys.exit(measuring.median_of(rounds, _SHARE) >= _MOST_SHARE)


if __name__ == "__main__":
    main()

"""Cycles simulated servers through deploy, service and clean, while parts of the cluster are killed at random.

    python -m tests.soak --seed 1 --minutes 10 --servers 300

The seed fixes the order of the faults and the gaps between them, not what each one catches.
"""

import argparse
import logging
import random
import shutil
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import requests

from ironic_lite import states
from tests.cluster import DATABASES, Cluster, each
from tests.notifications.test_notification_delivery import listening, whole_feed
from tests.service import eventually
from tests.site import holds_image
from tests.steps import agent_steps, step

HOSTS = ("c1", "c2", "c3")
TOPIC = "ironic_versioned_notifications"
OPTIONS = {
    "DEFAULT": {"notification_level": "info"},
    "oslo_messaging_notifications": {"driver": "messagingv2"},
    "oslo_messaging_rabbit": {"amqp_durable_queues": True},
    "notifications": {"max_count": 10_000_000},
    "image_cache": {"recheck_interval": 60},
}
# The reasons for which a fault may fail a node. Any other is a defect.
ALLOWED_FAILURE = "not safe to repeat"
# Seconds without a change of any node's state, after the last fault, before those in motion count as stuck.
PATIENCE = 90
AWAY = (requests.ConnectionError, requests.exceptions.ChunkedEncodingError)


def say(text):
    print(time.strftime("%H:%M:%S"), text, flush=True)


class Soak:
    def __init__(self, cluster, count, at_once):
        self.cluster, self.api, self.at_once = cluster, cluster.api, at_once
        self.servers = {node.uuid: server for server, node in each(lambda _: cluster.enrol(), range(count))}
        self.last_sent = {}
        self.counts, self.defects = Counter(), []
        # Service requests by node: those that were acknowledged, and those whose answer was lost.
        self.accepted, self.in_doubt = Counter(), Counter()
        self.seen_failures = set()

    def nodes(self):
        fields = "uuid,provision_state,reservation,last_error,provision_updated_at"
        response = self.api.request("GET", "/nodes", params={"fields": fields})
        return response.json()["nodes"] if response.ok else []

    def inspect(self, node):
        """What must hold for a node at rest."""
        state, server = node["provision_state"], self.servers[node["uuid"]]
        if node["last_error"] and (failure := (node["uuid"], node["provision_updated_at"])) not in self.seen_failures:
            self.seen_failures.add(failure)
            self.counts["failed"] += 1
            if ALLOWED_FAILURE not in node["last_error"]:
                self.defects.append(f"{node['uuid']} is {state}: {node['last_error']}")
        if state in ("active", "available") and holds_image(server.disk) != (state == "active"):
            self.defects.append(f"{node['uuid']} is {state}, and its disk says otherwise")

    def push(self, node):
        uuid, state = node["uuid"], node["provision_state"]
        self.inspect(node)
        targets = {"enroll": "manage", "clean failed": "manage", "manageable": "provide", "available": "active"}
        target = "service" if state == "active" and self.last_sent.get(uuid) != "service" else None
        target = target or targets.get(state, "deleted")
        body = {"target": target} | ({"service_steps": [step("flash")]} if target == "service" else {})
        try:
            if target == "active":
                edit = [{"op": "add", "path": "/instance_info", "value": self.cluster.image}]
                if not self.api.request("PATCH", f"/nodes/{uuid}", edit).ok:
                    return
            status = self.api.request("PUT", f"/nodes/{uuid}/states/provision", body).status_code
        except AWAY:
            status = "no answer"
        self.counts[f"{target}: 202" if status == 202 else str(status)] += 1
        if status == 500:
            self.defects.append(f"{target} of {uuid} got {status}")
        if status in (202, 504, "no answer"):
            self.last_sent[uuid] = target
            (self.accepted if status == 202 else self.in_doubt)[uuid] += target == "service"

    def cycle(self, stop):
        while not stop.wait(1):
            with suppress(*AWAY):
                nodes = self.nodes()
                resting = [node for node in nodes if not is_moving(node)]
                resting.sort(key=lambda node: node["provision_updated_at"] or "")
                each(self.push, resting[: max(0, min(40, self.at_once - len(nodes) + len(resting)))])

    def cause_faults(self, chance, until):
        cluster = self.cluster
        while time.monotonic() + (gap := chance.uniform(5, 20)) < until:
            time.sleep(gap)
            kind = chance.choice(["kill"] * 4 + ["stop", "freeze", "api", "database", "broker"])
            host, seconds = chance.choice(HOSTS), chance.choice([0, 5, 28])
            self.counts[f"fault: {kind}"] += 1
            victim = {"api": cluster.front, "database": cluster.database, "broker": cluster.broker}.get(kind)
            say(f"kill the {kind} for {seconds} s" if victim else f"{kind} {host} for {seconds} s")
            if not victim:
                cluster.boot_from(HOSTS[HOSTS.index(host) - 1])
                victim = cluster.conductors[host]
            if kind == "freeze":
                with cluster.frozen(host):
                    time.sleep(seconds)
                continue
            victim.stop() if kind == "stop" else victim.kill()
            time.sleep(seconds)
            victim.start()

    def settle(self):
        before, changed_at = None, time.monotonic()
        while time.monotonic() - changed_at < PATIENCE:
            nodes = eventually(self.nodes)
            moving = {node["uuid"]: node["provision_state"] for node in nodes if is_moving(node)}
            if not moving:
                break
            if moving != before:
                before, changed_at = moving, time.monotonic()
            time.sleep(1)
        self.defects += [f"{uuid} is stuck in {state}: {self.servers[uuid]}" for uuid, state in moving.items()]
        for node in nodes:
            if not is_moving(node):
                self.inspect(node)

    def check_notifications(self, heard):
        feed = whole_feed(self.api)

        def missing():
            return {event["message_id"] for event in feed} - {message["message_id"] for message in list(heard)}

        before = None
        while (left := len(missing())) and left != before:
            before = left
            with suppress(AssertionError):
                eventually(lambda: not missing(), 30)
        self.counts |= {"notifications": len(feed), "heard twice": len(heard) - len(heard.once_each())}
        self.defects += [f"The notification {identifier} was lost" for identifier in missing()]
        # The feed itself is whole if each node's transitions form one chain, up to its present state.
        reached, services = dict.fromkeys(self.servers, "enroll"), Counter()
        for event in feed:
            if ".provision_set." in event["event_type"]:
                data = event["payload"]["ironic_object.data"]
                if reached[data["uuid"]] != data["previous_provision_state"]:
                    self.defects.append(f"The feed lacks a transition of {data['uuid']} before {event['sequence']}")
                reached[data["uuid"]] = data["provision_state"]
                services[data["uuid"]] += data["event"] == "service"
        for node in self.nodes():
            if reached[node["uuid"]] != node["provision_state"]:
                self.defects.append(f"The feed lacks the last transition of {node['uuid']}")
        return services

    def check_steps(self, services):
        for uuid, server in self.servers.items():
            flashes = agent_steps(server).count("flash")
            self.counts["unrepeatable steps"] += flashes
            if flashes > services[uuid]:
                self.defects.append(f"{uuid} was flashed {flashes} times for {services[uuid]} requests")
            if not 0 <= services[uuid] - self.accepted[uuid] <= self.in_doubt[uuid]:
                self.defects.append(f"{uuid} ran {services[uuid]} requests, and {self.accepted[uuid]} were accepted")
        if not self.counts["unrepeatable steps"]:
            self.defects.append("No server got as far as servicing: the run was too short to show anything")


def is_moving(node):
    return node["provision_state"] in states.BUSY or node["reservation"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--servers", type=int, default=300)
    parser.add_argument("--at-once", type=int, default=100, help="how many servers are kept in motion")
    parser.add_argument("--database", choices=DATABASES, default="mariadb")
    parser.add_argument("--keep-logs", action="store_true", help="otherwise they are kept only after a defect")
    options = parser.parse_args()
    # The listener would report each reconnection.
    logging.getLogger("oslo").setLevel(logging.CRITICAL)
    logging.getLogger("oslo_messaging").setLevel(logging.CRITICAL)
    directory = Path(tempfile.mkdtemp(prefix="soak-"))
    say(f"Logs are in {directory}")
    with (
        Cluster(directory, DATABASES[options.database], HOSTS, **OPTIONS) as cluster,
        listening(cluster.broker, TOPIC) as heard,
    ):
        soak, stop = Soak(cluster, options.servers, options.at_once), threading.Event()
        until = time.monotonic() + options.minutes * 60
        with ThreadPoolExecutor() as pool:
            cycling = pool.submit(soak.cycle, stop)
            try:
                soak.cause_faults(random.Random(options.seed), until)
                time.sleep(max(0, until - time.monotonic()))
            finally:
                stop.set()
            cycling.result()
        say("Waiting for the nodes to come to rest")
        soak.settle()
        soak.check_steps(soak.check_notifications(heard))
    for name, count in sorted(soak.counts.items()):
        print(f"{count:8} {name}")
    print(*soak.defects, f"{len(soak.defects)} defects", sep="\n")
    if not soak.defects and not options.keep_logs:
        shutil.rmtree(directory)
    return bool(soak.defects)


if __name__ == "__main__":
    sys.exit(main())

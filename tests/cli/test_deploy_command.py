"""`ironic-lite deploy`, judged by the simulated servers' disks and config drives."""

import json

import pytest

from tests.commands import ironic_lite
from tests.conductor.test_deployment import read_from_iso
from tests.rollouts import Group, flows
from tests.site import CONTENT, holds_image
from tests.steps import agent_steps

# Stands for a file with the content that a case gives.
FILE = object()
KEYS = [f"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI{name} {name}@example.com" for name in ("ada", "bob", "eve")]


class Servers(Group):
    def __init__(self, site):
        super().__init__(site.api)
        self.site = site
        self.image = site.publish(f"{self.tag}.raw", CONTENT + self.tag.encode() * 512)

    def rack(self, *, port=True, **fields):
        server = self.site.fleet.add()
        node = self.add("ipmi", driver_info=server.driver_info, **fields)
        if port:
            self.api.post("/ports", {"node_uuid": node.uuid, "address": server.mac})
        return server, node

    def deploy(self, *arguments):
        image = ("--image", self.image["image_source"], "--checksum", self.image["image_checksum"])
        endpoint = ("--endpoint", self.site.service.url)
        return ironic_lite("deploy", "--where", self.where, "--yes", *image, *arguments, *endpoint)


@pytest.fixture
def servers(site):
    return Servers(site)


def meta_data(server):
    return json.loads(read_from_iso(server.configdrive, "/openstack/latest/meta_data.json"))


def test_nodes_go_from_wherever_they_are_to_active(site, servers, tmp_path):
    racked = [servers.rack(port=False), *(servers.rack() for _ in range(4))]
    machines, (portless, enrolled, manageable, available, active) = zip(*racked, strict=True)
    manageable.go("manage", "manageable")
    available.make_available()
    active.patch(instance_info=site.image)
    active.make_active()
    untouched = list(machines[4].events)
    (keys := tmp_path / "keys").write_bytes(f"\ufeff# The team\r\n{KEYS[0]} \r\n\r\n{KEYS[1]}\r\n".encode())
    (script := tmp_path / "script").write_bytes(b"#!/bin/sh\r\necho hush-hush\r\n")
    own = {available.name: {"hostname": "db.example.com", "ssh_keys": KEYS[2:], "user_data": "#cloud-config"}}
    (per_node := tmp_path / "nodes.json").write_text(json.dumps(own))

    ended = servers.deploy(
        *("--name", servers.tag, "--max-parallel", "100%", "--hostname", "web{index:02}"),
        *("--ssh-key", keys, "--user-data", script, "--per-node", per_node),
    )
    assert ended.status == 0, ended.err
    assert {node["provision_state"] for node in servers.nodes.values()} == {"active"}
    assert all(holds_image(server.disk) for server in machines) and machines[4].events == untouched
    assert [meta_data(server)["hostname"] for server in machines[:4]] == ["web01", "web02", "web03", "db.example.com"]
    assert [list(meta_data(server)["public_keys"].values()) for server in machines[2:4]] == [KEYS[:2], KEYS[2:]]
    user_data = [read_from_iso(server.configdrive, "/openstack/latest/user_data") for server in machines[2:4]]
    assert user_data == [b"#!/bin/sh\necho hush-hush\n", b"#cloud-config"]
    assert ("inspect" in flows(portless), "inspect" in flows(enrolled)) == (True, False)
    cached = {row["id"]: row["status"] for row in site.api.get("/os-aggregates/all/images")["images"]}
    assert cached[servers.image["image_source"]] == "cached"
    assert "hush-hush" not in ended.out + json.dumps(site.api.get(f"/rollouts/{servers.tag}")) + site.service.log

    seen = [list(server.events) for server in machines]
    assert servers.deploy().status == 0
    assert [server.events for server in machines] == seen


def test_a_rebuild_overwrites_active_nodes_but_not_protected_ones(site, servers):
    (rebuilt, first), (kept, protected) = servers.rack(instance_info=site.image), servers.rack(instance_info=site.image)
    for node in (first, protected):
        node.make_active(configdrive={"meta_data": {"public_keys": {"owner": KEYS[0]}}})
    protected.patch(protected=True)
    marks = len(rebuilt.events), len(kept.events)
    assert servers.deploy("--rebuild").status == 0
    assert (agent_steps(rebuilt, marks[0]), kept.events[marks[1] :]) == (["write_image"], [])
    assert first["instance_info"]["image_source"] == servers.image["image_source"]
    assert protected["instance_info"]["image_source"] == site.image["image_source"]
    assert meta_data(rebuilt)["public_keys"] == {"owner": KEYS[0]}


def test_a_failed_deployment_pauses_the_rest_and_can_be_tried_again(site, servers):
    (broken, first), (_, second) = servers.rack(automated_clean=False), servers.rack(automated_clean=False)
    broken.options.failing_steps = {"write_image"}
    assert servers.deploy("--name", servers.tag).status == 1
    assert (first["provision_state"], second["provision_state"]) == ("deploy failed", "enroll")
    broken.options.failing_steps = set()
    assert ironic_lite("rollout", "retry", servers.tag, "--wait", "--endpoint", site.service.url).status == 0
    assert (first["provision_state"], second["provision_state"]) == ("active", "active")
    assert meta_data(broken)["hostname"] == first.name


@pytest.mark.parametrize(
    ("arguments", "content", "cause"),
    [
        (("--checksum", "0" * 64), "", "Checksum mismatch"),
        (("--checksum", "nonsense"), "", "checksum"),
        (("--hostname", "web"), "", "{index}"),
        (("--hostname", "web_{index}"), "", "host name"),
        (("--hostname", "{extra.rack}"), "", "extra.rack"),
        (("--ssh-key", FILE), "-----BEGIN OPENSSH PRIVATE KEY-----", "private key"),
        (("--ssh-key", FILE), "\n", "no SSH key"),
        (("--user-data", "/no/such/file"), "", "cannot be read"),
        (("--per-node", FILE), "stranger: {hostname: a}", "stranger"),
        (("--per-node", FILE), "stranger: a", "mapping"),
        (("--instance-info", FILE), "image_source: a", "image_source"),
    ],
)
def test_a_mistake_shows_before_any_node_is_touched(servers, tmp_path, arguments, content, cause):
    nodes = [servers.add(), servers.add()]
    (file := tmp_path / "input").write_text(content)
    ended = servers.deploy("--name", servers.tag, *(file if word is FILE else word for word in arguments))
    assert ended.status == 1 and cause in ended.err, ended.err
    servers.api.refused(404, "GET", f"/rollouts/{servers.tag}")
    assert [flows(node) for node in nodes] == [[], []]

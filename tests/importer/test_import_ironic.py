"""Copying from upstream Ironic, which pages by twos and asks for a password."""

import uuid
from functools import partial

import bcrypt
import pytest

from tests.importer.test_import import Importer
from tests.service import NodeClient, eventually
from tests.upstream_ironic import Upstream

LOGIN = ("mover", "source-secret")


@pytest.fixture(scope="module")
def ironic(tmp_path_factory):
    directory = tmp_path_factory.mktemp("upstream")
    (directory / "users").write_text(f"{LOGIN[0]}:{bcrypt.hashpw(LOGIN[1].encode(), bcrypt.gensalt(4)).decode()}\n")
    options = {
        "auth_strategy": "http_basic",
        "http_basic_auth_user_file": directory / "users",
        "enabled_storage_interfaces": "noop,external",
    }
    upstream = Upstream(directory, DEFAULT=options, api={"max_limit": 2}, conductor={"automated_clean": False})
    upstream.api.session.auth = LOGIN
    with upstream:
        yield upstream


@pytest.fixture
def run(ironic, site, capsys, monkeypatch):
    monkeypatch.setenv("IRONIC_SOURCE_PASSWORD", LOGIN[1])
    importer = Importer(site.service.url, capsys, monkeypatch)
    importer.copy = lambda *more, **options: importer(
        "--from-ironic", ironic.url, "--from-user", LOGIN[0], *more, **options
    )
    return importer


def allocate(api, node, name):
    path = f"/allocations/{api.post('/allocations', {'name': name, 'resource_class': name})['uuid']}"
    eventually(lambda: api.get(path)["state"] == "active" and not node["reservation"])
    return path


def test_everything_is_copied_with_its_uuid(ironic, site, run):
    old, new, paths = ironic.api, site.api, []

    def add(kind, **body):
        record = old.post(f"/{kind}", body)
        paths.append(f"/{kind}/{record['uuid']}")
        return record["uuid"]

    chassis = add("chassis", description="moved")
    spare = NodeClient(
        old, add("nodes", driver="fake-hardware", name="old-spare", chassis_uuid=chassis, extra={"a": 1})
    )
    live = NodeClient(old, add("nodes", driver="fake-hardware", name="old-live", resource_class="old-live", shard="a"))
    held = NodeClient(old, add("nodes", driver="fake-hardware", name="old-held", resource_class="old-held"))
    child = NodeClient(old, add("nodes", driver="fake-hardware", name="old-child", parent_node=live.uuid))
    odd = old.create_node(name="old-odd", storage_interface="external")
    group = add("portgroups", node_uuid=live.uuid, name="old-bond", mode="802.3ad")
    add("ports", node_uuid=live.uuid, address="52:54:00:90:00:00", portgroup_uuid=group)
    ports = [add("ports", node_uuid=live.uuid, address=f"52:54:00:90:00:0{n}") for n in range(1, 4)]
    add("volume/connectors", node_uuid=live.uuid, type="iqn", connector_id="iqn.old")
    add("volume/targets", node_uuid=live.uuid, volume_type="iscsi", volume_id="v", boot_index=1, properties={"lun": 1})
    step = {"interface": "bios", "step": "factory_reset", "args": {}}
    for n in range(3):
        add("deploy_templates", name=f"CUSTOM_OLD_{n}", steps=[step | {"priority": 10}])
        runbook = add("runbooks", name=f"old-book-{n}", steps=[step | {"order": 1}])
        never = [{"op": "eq", "args": {"values": [1, 2]}}]
        add("inspection_rules", conditions=never, actions=[{"op": "log", "args": {"msg": f"old {n}"}}])
    old.put(f"/runbooks/{runbook}/traits", {"traits": ["CUSTOM_OLD"]})
    old.put(f"{spare.path}/traits", {"traits": ["CUSTOM_OLD"]})
    old.post("/deploy_templates", {"name": "CUSTOM_HID", "steps": [step | {"priority": 1, "args": {"password": "x"}}]})
    secret = old.post(
        "/inspection_rules", {"sensitive": True, "conditions": never, "actions": [{"op": "log", "args": {"msg": "x"}}]}
    )
    for node in (spare, live, held):
        node.make_available().power("power on")
    child.go("manage", "manageable")
    old.put(f"{child.path}/maintenance", {"reason": "fan"})
    old.put(f"{spare.path}/maintenance", {"reason": "disk"})
    paths += [allocate(old, live, "old-live"), allocate(old, held, "old-held")]
    live.go("active", "active")
    live.patch(protected=True, protected_reason="database")
    vif = str(uuid.uuid4())
    old.patch(f"/ports/{ports[1]}", extra={"slot": 2})
    old.post(f"{live.path}/vifs", {"id": vif, "port_uuid": ports[1]})

    assert "nodes: 5 created" in run.copy("--dry-run")
    assert not run.writes
    # Every run is cut off after a few writes, until one finds nothing more to do.
    outputs = [run.copy(cut=7, fails=True)]
    while "connection is lost" in outputs[-1]:
        assert len(outputs) < 20
        outputs.append(run.copy(cut=7, fails=None))
    assert "Failed" not in "".join(outputs)

    own = {"links", "created_at", "updated_at", "provision_updated_at", "conductor", "driver_internal_info"}
    own |= {"ports", "portgroups", "states", "volume", "nodes", "power_state", "boot_mode", "secure_boot"}
    own |= {"candidate_nodes"}
    for path in paths:
        theirs, ours = old.get(path), new.get(path)
        assert {key: ours[key] for key in theirs.keys() - own} == {key: theirs[key] for key in theirs.keys() - own}
    assert new.get(f"{live.path}/vifs") == old.get(f"{live.path}/vifs")
    assert new.get(odd.path)["storage_interface"] == "noop"
    assert "storage_interface external is not offered here, and becomes noop: node old-odd" in "".join(outputs)
    assert f"Create it again: deploy template CUSTOM_HID; inspection rule {secret['uuid']}" in outputs[-1]
    new.refused(404, "GET", "/deploy_templates/CUSTOM_HID")

    # What has happened here since is not undone.
    new.patch(live.path, protected=False)
    NodeClient(new, live.uuid).go("undeploy", "available")
    run.copy()
    assert not run.writes


def test_servers_are_taken_over_without_a_power_command(ironic, site, run, tmp_path):
    servers, rows = {}, ["name,password"]
    for state in ("active", "available", "manageable"):
        server = servers[state] = site.fleet.add()
        server.power_on()
        node = ironic.api.create_node(name=f"moved-{state}", driver_info=server.driver_info)
        ironic.api.post("/ports", {"node_uuid": node.uuid, "address": server.mac})
        node.go("manage", "manageable")
        if state != "manageable":
            node.go({"active": "adopt", "available": "provide"}[state], state)
        rows.append(f"moved-{state},{server.driver_info['ipmi_password']}")
    for server in servers.values():
        eventually(lambda server=server: "no bootable disk" in server.events)
        server.events.clear()
        # Of its own accord, a server that is on would not record being told so.
        server.power_on = partial(server.record, "told to power on")

    output = run.copy()
    assert "Left in enroll, because it lacks ipmi_password. Set that, and run this again: node moved-active;" in output
    assert "******" not in repr(run.writes)
    for state in servers:
        node = NodeClient(site.api, f"moved-{state}")
        assert (node["provision_state"], "ipmi_password" in node["driver_info"]) == ("enroll", False)
        # Upstream has only fake hardware here; from now on the simulated BMC is in charge.
        reset = [{"op": "add", "path": "/driver", "value": "ipmi"}]
        site.api.ok("PATCH", f"{node.path}?reset_interfaces=true", reset)
    run.copy()
    assert not run.writes

    (tmp_path / "passwords.csv").write_text("\n".join(rows))
    run(tmp_path / "passwords.csv")
    assert "states: 1 active, 1 available, 1 manageable" in run.copy()
    for state, server in servers.items():
        node = site.api.get(f"/nodes/moved-{state}")
        assert (node["provision_state"], node["power_state"]) == (state, "power on")
        assert (node["automated_clean"], node["extra"]) == (None, {})
        assert server.bmc.logins
        assert (server.power, server.events) == (True, [])


def test_the_source_has_its_own_login(ironic, run, tmp_path, monkeypatch):
    assert "--from-user" in run("--from-ironic", ironic.url, fails=True)
    assert not run.writes
    clouds = tmp_path / "clouds.yaml"
    clouds.write_text(
        f"clouds: {{old: {{auth_type: http_basic, auth: {{username: {LOGIN[0]}, password: {LOGIN[1]}}}}}}}"
    )
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(clouds))
    assert "dry run" in run("--from-ironic", ironic.url, "--from-cloud", "old", "--dry-run")

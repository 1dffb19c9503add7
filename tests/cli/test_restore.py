"""Restoring a backup, and the pause that keeps its old work off the hardware."""

import shutil
import sqlite3
import subprocess
import time
from contextlib import closing

import pytest
import requests

from tests.maintenance import key_file, new_key, run
from tests.service import BIN, Service, eventually
from tests.site import Site, holds_image
from tests.steps import agent_steps, step


def resume(service, *arguments, status=0):
    done = subprocess.run(
        [BIN / "ironic-lite", "resume", "--endpoint", service.url, *arguments], capture_output=True, text=True
    )
    assert done.returncode == status and "Traceback" not in done.stderr, done.stdout + done.stderr
    return done.stdout


def test_an_old_backup_wipes_no_server_that_has_gone_into_use(tmp_path):
    with Site(tmp_path, conductor={"sync_power_state_interval": 1}) as site:
        service, api, backup = site.service, site.api, tmp_path / "backup.db"
        (used, used_node), (idle, idle_node) = site.enrol(), site.enrol()
        _, bystander = site.enrol()
        bystander.go("manage", "manageable")
        gates = [server.gate("erase_devices_metadata") for server in (used, idle)]
        for server, node in ((used, used_node), (idle, idle_node)):
            node.go("manage", "manageable")
            node.send("provide")
            eventually(lambda server=server: agent_steps(server))
        run(service, "backup", backup)
        gates[0].set()
        used_node.reaches("available")
        used_node.go("active", "active")
        bystander.power("power on")
        late = api.create_node()

        assert "in use" in run(service, "restore", backup, status=1)
        assert late.show()
        # Its log still holds the later changes, which must not come back.
        service.kill()
        run(service, "restore", backup)
        [kept] = service.state_path.glob("*.before-restore-*")
        with closing(sqlite3.connect(kept)) as database:
            assert (late.uuid,) in database.execute("SELECT uuid FROM nodes").fetchall()

        service.command = ("ironic-lite", "serve", "--paused")
        service.start()
        events_before = [list(server.events) for server in (used, idle)]
        api.refused(404, "GET", late.path)
        assert "clean" in used_node["provision_state"] and api.get("/drivers")["drivers"]
        work = api.get("/pause")["work"]
        assert [(item["node_uuid"], item["may_destroy_data"]) for item in work] == [
            (node.uuid, True) for node in (used_node, idle_node)
        ]
        assert used_node.uuid in service.log.rpartition("is paused")[2]
        bystander.refuses(503, "provide")
        api.refused(503, "PUT", f"{bystander.path}/states/power", {"target": "power off"})
        api.refused(503, "GET", f"{bystander.path}/management/boot_device")
        script = requests.get(f"{service.provisioning_url}/boot/{used.mac}.ipxe", proxies={"http": None})
        assert script.status_code == 503
        erase = {"where": f"uuid={bystander.uuid}", "steps": [step("erase_devices")]}
        rollout = api.post("/rollouts", erase)["uuid"]
        assert [item["may_destroy_data"] for item in api.get("/pause")["work"] if item["uuid"] == rollout] == [True]

        assert used_node.uuid in resume(service, "--list")
        resume(service, status=1)
        assert "stays paused" in resume(service, "--abort", used_node.uuid)
        assert used_node["provision_state"] == "clean failed"
        # Long enough for two power sweeps, if there were any.
        time.sleep(2)
        assert api.get("/pause")["paused"] and bystander["power_state"] == "power off"
        assert [server.events for server in (used, idle)] == events_before

        assert api.put(f"/rollouts/{rollout}/state", {"target": "cancel"})["counts"]["skipped"] == 1
        gates[1].set()
        resume(service, "--yes")
        idle_node.reaches("available")
        bystander.until(lambda node: node["power_state"] == "power on")
        assert api.get("/pause") == {"paused": False, "work": []}
        assert used.events == events_before[0] and used.power and holds_image(used.disk)
    assert "Traceback" not in service.log


@pytest.fixture(scope="module")
def stopped(tmp_path_factory):
    """A service that has been stopped while paused, and a backup of its encrypted database."""
    directory = tmp_path_factory.mktemp("restore")
    options = {"secret_key_file": key_file(directory / "keys")}
    with Service(directory, ("ironic-lite", "serve", "--paused"), DEFAULT=options) as service:
        service.api.create_node(name="first", driver_info={"fake_address": "here"})
        run(service, "backup", directory / "backup.db")
        assert "1 nodes" in run(service, "restore", "--check", directory / "backup.db")
        assert service.stop() == 0
    assert "Traceback" not in service.log
    return service, directory / "backup.db"


def _execute(sql):
    def spoil(path):
        with closing(sqlite3.connect(path)) as database:
            database.executescript(sql)

    return spoil


def _overwrite_a_page(path):
    with closing(sqlite3.connect(path)) as database:
        [(page,)] = database.execute("SELECT rootpage FROM sqlite_master WHERE name = 'ports'")
    with path.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)


FAULTS = {
    "missing": lambda path: path.unlink(),
    "empty": lambda path: path.write_bytes(b""),
    "no database": lambda path: path.write_text("nodes:\n" * 1000),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:-8192]),
    "a bad page": _overwrite_a_page,
    "without its log": lambda path: path.with_name(f"{path.name}-wal").write_bytes(b"x" * 100),
    "of a newer release": _execute("UPDATE alembic_version SET version_num = '9999'"),
    "of another key": _execute("UPDATE secret_keys SET key_id = '0123456789ab'"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_backup_is_refused_and_changes_nothing(stopped, tmp_path, fault):
    service, backup = stopped
    before = {path.name: path.read_bytes() for path in service.state_path.glob("*.db*")}
    spoiled = shutil.copy(backup, tmp_path / "spoiled.db")
    FAULTS[fault](spoiled)
    assert "spoiled.db" in run(service, "restore", spoiled, status=1)
    assert {path.name: path.read_bytes() for path in service.state_path.glob("*.db*")} == before


@pytest.mark.parametrize("is_new_machine", [True, False])
def test_a_backup_replaces_a_lost_or_ruined_database(stopped, tmp_path, is_new_machine):
    source, backup = stopped
    keys = tmp_path / "keys"
    keys.write_text(f"{new_key()}\n{(source.directory / 'keys').read_text()}")
    options = {"DEFAULT": {"secret_key_file": keys}}
    restoring = Service(tmp_path, ("ironic-lite", "restore", backup), **options)
    database = restoring.state_path / "ironic-lite.db"
    if not is_new_machine:
        restoring.state_path.mkdir()
        database.touch(mode=0o600)
        database.write_bytes(b"ruined" * 1000)
    assert restoring.run_to_end() == 0, restoring.log
    assert database.stat().st_mode & 0o077 == 0
    with Service(tmp_path, **options) as service:
        assert service.api.get("/nodes/first")["driver_info"] == {"fake_address": "here"}

"""Migrations on each database, and backups of the embedded one."""

import itertools
import shutil
import sqlite3
import subprocess
import threading
from contextlib import closing, nullcontext

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from ironic_lite.db import schema
from tests.peers import MariaDB, PostgreSQL
from tests.service import BIN, Service, eventually
from tests.steps import step

DBSYNC = ("ironic-lite-dbsync", "upgrade")


@pytest.fixture(scope="module", params=[nullcontext, MariaDB, PostgreSQL], ids=["SQLite", "MariaDB", "PostgreSQL"])
def url(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("database")
    with request.param() as server:
        url = server.url if server else f"sqlite:///{directory}/db"
        dbsync = Service(directory, DBSYNC, database={"connection": url})
        assert dbsync.run_to_end() == 0, dbsync.log
        yield url


def test_the_migrations_match_the_models(url):
    engine = sa.create_engine(url, poolclass=sa.NullPool)
    with engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.models()) == []


def test_every_database_stores_and_sorts_alike(url, tmp_path):
    with Service(tmp_path, database={"connection": url}) as service:
        api = service.api
        large = {"text": "🖥" * 70_000, "nul": "\0", "number": 2**63 - 1}
        names = ["b", None, "B", "a", None, "a.a", "a-b"]
        nodes = [api.create_node(name=name, extra=large, description="50%_🖥 ") for name in names]
        assert nodes[0].make_active()["extra"] == large
        assert api.get("/nodes/B")["uuid"] == nodes[2].uuid
        assert "name a " in api.refused(409, "POST", "/nodes", {"driver": "fake-hardware", "name": "a"})
        assert "255" in api.refused(400, "POST", "/nodes", {"driver": "fake-hardware", "owner": "x" * 256})
        assert len({node["created_at"] for node in nodes}) == len(nodes)
        assert len(api.get("/nodes", description_contains="0%_🖥 ")["nodes"]) == len(nodes)
        assert api.get("/nodes", description_contains="5_%")["nodes"] == []
        # Rows come from the database packed as JSON, so any text must survive its escaping.
        for text in ('"\\/\n\t\x01\x1f\x7f\u2028é🖥 ', "\x01" * 255, '{"a": [1]}', "null", "12", ""):
            fields = {"owner": text, "lessee": text, "shard": text, "instance_name": text, "automated_clean": True}
            stored = api.patch(nodes[1].path, **fields)
            listed = api.get("/nodes", fields=",".join(["updated_at", *fields]))["nodes"][1]
            for found in (nodes[1].show(), listed):
                assert {name: found[name] for name in fields} == fields
                assert found["automated_clean"] is True
                assert found["updated_at"] == stored["updated_at"]
        for direction, expected in (("asc", 1), ("desc", -1)):
            page, found = {"next": f"/nodes?sort_key=name&sort_dir={direction}&limit=2"}, []
            while "next" in page:
                page = api.ok("GET", page["next"])
                found += [node["name"] for node in page["nodes"]]
            assert found == [None, None, "B", "a", "a-b", "a.a", "b"][::expected]


def test_a_cluster_process_refuses_a_database_that_is_not_migrated(tmp_path):
    api = Service(tmp_path, ("ironic-lite-api",))
    assert api.run_to_end() == 1
    assert "ironic-lite-dbsync upgrade" in api.log


def test_a_database_of_a_newer_release_is_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / "db")) as database:
        database.executescript(
            "CREATE TABLE alembic_version (version_num); INSERT INTO alembic_version VALUES ('9999')"
        )
    service = Service(tmp_path, database={"connection": f"sqlite:///{tmp_path}/db"})
    assert service.run_to_end() == 1
    assert "newer" in service.log


def test_a_backup_taken_under_load_is_restored_with_its_work(tmp_path):
    copy, acknowledged, stop = tmp_path / "copy.db", [], threading.Event()
    with Service(tmp_path / "live") as live:
        held = live.api.create_node(driver_info={"ipmi_password": "kept-secret"}).make_active()
        held.go("service", "service hold", service_steps=[step("hold"), step("log_passthrough", "vendor")])

        def enrol():
            for number in itertools.takewhile(lambda _: not stop.is_set(), range(900)):
                acknowledged.append(live.api.create_node(name=f"n{number}").uuid)

        writer = threading.Thread(target=enrol)
        writer.start()
        before = eventually(lambda: list(acknowledged))
        backup = Service(tmp_path / "backup", ("ironic-lite", "backup", copy), DEFAULT={"state_path": live.state_path})
        status = backup.run_to_end()
        stop.set()
        writer.join()
        assert status == 0, backup.log
        assert copy.stat().st_mode & 0o777 == 0o600
        assert backup.run_to_end() == 1
        assert "exists already" in backup.log

    restored = Service(tmp_path / "restored")
    restored.state_path.mkdir()
    shutil.copy(copy, restored.state_path / "ironic-lite.db")
    with restored:
        assert {node["uuid"] for node in restored.api.get("/nodes")["nodes"]} >= set(before)
        held.api = restored.api
        held.go("unhold", "active")
    assert b"kept-secret" in copy.read_bytes()


def test_a_backup_that_fails_leaves_nothing(tmp_path):
    with closing(sqlite3.connect(tmp_path / "db")) as database:
        database.executescript("CREATE TABLE large (content); INSERT INTO large VALUES (zeroblob(8000000))")
    (tmp_path / "backups").mkdir()
    (tmp_path / "conf").write_text(f"[DEFAULT]\nstate_path={tmp_path}\n[database]\nconnection=sqlite:///{tmp_path}/db")
    backup = [BIN / "ironic-lite", "backup", tmp_path / "backups/copy.db", "--config-file", tmp_path / "conf"]
    # As on a full disk, writing fails half-way.
    done = subprocess.run(["prlimit", "--fsize=1000000", *backup], capture_output=True, text=True)
    assert done.returncode == 1
    assert "could not be copied" in done.stderr
    assert list((tmp_path / "backups").iterdir()) == []

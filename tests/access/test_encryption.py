"""Secrets at rest: encrypting what is stored, rotating the key, and keys that are missing."""

import sqlite3
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import orjson
import pytest
import sqlalchemy as sa
from cryptography.fernet import Fernet

from tests.api.support import unique
from tests.maintenance import command, database_bytes, key_file, new_key, run
from tests.peers import MariaDB, PostgreSQL
from tests.receiver import Receiver
from tests.service import Service, eventually
from tests.site import Site, holds_image
from tests.steps import agent_steps


def stored(service, sql):
    with closing(sqlite3.connect(service.state_path / "ironic-lite.db")) as database:
        return database.execute(sql).fetchall()


def decrypted(key, value):
    """Without the service's code: the last part of a value is a plain Fernet token."""
    return orjson.loads(Fernet(key).decrypt(value.split("\t")[-1]))


@contextmanager
def editing(node):
    """Keeps changing a secret column. No edit may be refused, or be lost afterwards."""
    done = threading.Event()

    def edit():
        count = 0
        while not done.wait(0.02):
            assert node["instance_info"].get("count", 0) == count
            count += 1
            node.patch(**{"instance_info/count": count})
        return count

    with ThreadPoolExecutor(1) as pool:
        edits = pool.submit(edit)
        try:
            yield
        finally:
            done.set()
        assert edits.result() == node["instance_info"]["count"]


def test_stored_secrets_are_encrypted_and_the_key_is_rotated_while_the_service_works(tmp_path):
    password, deleted = unique("bmc")[:20], unique("deleted")
    with Site(tmp_path) as site:
        service, api, keys = site.service, site.api, tmp_path / "keys"
        server, node = site.enrol(password=password)
        node.make_available()
        # Large, so that it leaves whole free pages behind.
        api.delete(api.create_node(instance_info={"configdrive": deleted * 5000}).path)
        assert password.encode() in database_bytes(service) and deleted.encode() in database_bytes(service)

        # The running service has no key, and could not read what the command would write.
        config = tmp_path / "ironic-lite.conf"
        config.write_text(config.read_text().replace("[DEFAULT]", f"[DEFAULT]\nsecret_key_file = {keys}"))
        assert "restart" in run(service, "secrets", "rotate", status=1)
        assert not keys.exists()

        keys.write_text(run(service, "secrets", "new-key"))
        service.options["DEFAULT"]["secret_key_file"] = keys
        service.kill()
        service.start()
        assert "secrets encrypt" in service.log
        assert "in clear" in run(service, "backup", tmp_path / "early.db")
        before, bystander = node.show(), api.create_node()
        with editing(bystander):
            run(service, "secrets", "encrypt")
        assert node.show() == before
        assert password.encode() not in database_bytes(service) and deleted.encode() not in database_bytes(service)

        [old_key] = keys.read_text().split()
        [(old_value,)] = stored(service, f"SELECT driver_info FROM nodes WHERE uuid = '{node.uuid}'")
        assert decrypted(old_key, old_value)["ipmi_password"] == password
        gate = server.gate("write_image")
        node.send("active", configdrive={"user_data": "hello"})
        eventually(lambda: "write_image" in agent_steps(server))
        with editing(api.create_node()):
            run(service, "secrets", "rotate")
        newest, second = keys.read_text().split()
        assert second == old_key and old_value.encode() not in database_bytes(service)

        keys.write_text(newest)
        service.kill()
        service.start()
        gate.set()
        node.reaches("active")
        assert holds_image(server.disk)
        assert "in clear: 0 " in run(service, "secrets", "status")
    assert "Traceback" not in service.log


@pytest.fixture
def encrypted(tmp_path):
    """A running service, its key file, and its one node."""
    keys = key_file(tmp_path / "keys")
    with Service(tmp_path, DEFAULT={"secret_key_file": keys}) as service:
        yield service, keys, service.api.create_node(driver_info={"fake_address": "here"})


def test_a_missing_or_wrong_key_is_refused_at_start_and_damages_nothing(encrypted):
    service, keys, node = encrypted
    service.stop()
    right, rows = keys.read_text().strip(), stored(service, "SELECT * FROM nodes, secret_keys")

    def assert_refused():
        start = len(service.log)
        assert service.run_to_end() == 1
        assert "secret_key_file" in service.log[start:]

    keys.write_text(new_key())
    assert_refused()
    run(service, "secrets", "rotate", status=1)
    assert len(keys.read_text().split()) == 1
    assert "MISSING" in run(service, "secrets", "status", status=1)
    keys.unlink()
    assert_refused()
    run(service, "secrets", "rotate", status=1)
    assert not keys.exists()
    service.options["DEFAULT"]["secret_key_file"] = None
    assert_refused()
    assert stored(service, "SELECT * FROM nodes, secret_keys") == rows
    assert "Traceback" not in service.log and right not in service.log

    keys.write_text(f"{new_key()}\n{right}\n")
    service.options["DEFAULT"]["secret_key_file"] = keys
    assert service.start() and node["driver_info"] == {"fake_address": "here"}


def test_a_bad_edit_of_the_key_file_leaves_the_last_good_keys_in_use(encrypted):
    service, keys, node = encrypted
    right = keys.read_text().strip()
    keys.write_text(new_key())
    eventually(lambda: "last good keys" in service.log)
    node.patch(driver_info={"fake_address": "there"})
    [(value,)] = stored(service, "SELECT driver_info FROM nodes")
    assert decrypted(right, value) == {"fake_address": "there"}


def test_a_damaged_value_is_reported_and_left_alone(encrypted):
    service, _, node = encrypted
    with closing(sqlite3.connect(service.state_path / "ironic-lite.db")) as database, database:
        database.execute("UPDATE nodes SET driver_info = substr(driver_info, 1, 80)")
    before = stored(service, "SELECT driver_info FROM nodes")
    assert "damaged" in service.api.refused(503, "GET", node.path)
    assert "damaged" in run(service, "secrets", "rotate", status=1)
    assert stored(service, "SELECT driver_info FROM nodes") == before
    assert len(stored(service, "SELECT * FROM secret_keys")) == 2


def test_a_rotation_that_is_killed_loses_nothing_and_decrypting_turns_it_off(encrypted):
    service, keys, node = encrypted
    with subprocess.Popen(command(service, "secrets", "rotate"), stdout=subprocess.DEVNULL) as rotation:
        eventually(lambda: len(keys.read_text().split()) == 2)
        rotation.kill()
    node.patch(instance_info={"note": "new"})
    assert "Stop" in run(service, "secrets", "decrypt", status=1)
    service.stop()
    run(service, "secrets", "decrypt")
    service.options["DEFAULT"]["secret_key_file"] = None
    service.start()
    assert (node["driver_info"], node["instance_info"]) == ({"fake_address": "here"}, {"note": "new"})


@pytest.mark.parametrize("kind", [MariaDB, PostgreSQL])
def test_a_database_server_is_encrypted_and_rotated_too(tmp_path, kind):
    secret, keys = unique("secret"), tmp_path / "keys"
    # It fits one statement in clear, and not once it is encrypted.
    large = orjson.dumps({"user_data": secret + "x" * 13 * 2**20}).decode()
    with kind() as database, Service(tmp_path, database={"connection": database.url}) as service, Receiver() as hook:
        node = service.api.create_node(driver_info={"ipmi_password": secret, "fake_address": "🖥"})
        hook.subscribe(service.api, "baremetal.node.create.end", where="name=chosen")
        with database.connect() as connection:
            insert = sa.text("INSERT INTO node_attachments VALUES (:node, 'inventory', :content)")
            connection.execute(insert, {"node": node.uuid, "content": large})
            connection.commit()
        service.stop()
        service.options["DEFAULT"]["secret_key_file"] = key_file(keys)
        service.start()

        assert "--shared-key-file" in run(service, "secrets", "rotate", status=1)
        with editing(node):
            run(service, "secrets", "rotate", "--shared-key-file")
        with database.connect() as connection:
            everything = """SELECT driver_info FROM nodes UNION ALL SELECT content FROM node_attachments
                UNION ALL SELECT secret FROM webhooks"""
            values = connection.scalars(sa.text(everything)).all()
        newest = Fernet(keys.read_text().split()[0])
        texts = [newest.decrypt(value.split("\t")[-1]).decode() for value in values]
        assert hook.secret in texts and len(texts) > 3
        assert service.api.get(f"{node.path}/inventory")["user_data"] == orjson.loads(large)["user_data"]
        service.api.create_node(name="other")
        service.api.create_node(name="chosen")
        assert hook.awaits("chosen") == ["chosen"]
        assert service.api.get("/nodes/detail")["nodes"][0]["driver_info"]["fake_address"] == "🖥"

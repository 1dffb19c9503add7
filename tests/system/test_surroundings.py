"""A cluster whose hosts' clocks disagree, whose database starts late, or whose database is a Galera cluster."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor, wait
from datetime import UTC, datetime
from pathlib import Path

import pytest

from tests.peers import MariaDB, PostgreSQL, RabbitMQ
from tests.programs import require
from tests.service import Service, eventually, free_port

GALERA = Path("/usr/lib/galera/libgalera_smm.so")


def with_clock(offset):
    """The environment of a program whose wall clock is wrong by `offset` seconds."""
    require("faketime")
    library = subprocess.check_output(["faketime", "-m", "-f", "+0", "printenv", "LD_PRELOAD"], text=True).strip()
    return os.environ | {"LD_PRELOAD": library, "FAKETIME": f"{offset:+}", "FAKETIME_DONT_FAKE_MONOTONIC": "1"}


def assert_is_now(text):
    assert abs((datetime.fromisoformat(text) - datetime.now(UTC)).total_seconds()) < 600


def test_an_api_and_a_conductor_work_together_whatever_their_clocks_say(tmp_path):
    with RabbitMQ() as broker, PostgreSQL() as database:
        options = {"DEFAULT": {"transport_url": broker.url}, "database": {"connection": database.url}}
        assert Service(tmp_path, ("ironic-lite-dbsync",), **options).run_to_end() == 0
        for offset in (3600, -3600):
            with (
                Service(tmp_path / "conductor", ("ironic-lite-conductor",), with_clock(offset), **options),
                Service(tmp_path / "api", ("ironic-lite-api",), with_clock(-offset), **options) as front,
            ):
                node = front.api.create_node()
                node.make_available()
                assert_is_now(node["created_at"])
                assert_is_now(node["provision_updated_at"])


def test_the_service_waits_for_its_database_only_if_it_is_told_to(tmp_path):
    with MariaDB() as database:
        database.stop()
        assert Service(tmp_path / "hasty", database={"connection": database.url}).run_to_end() == 1
        patience = {"connection": database.url, "max_retries": -1, "retry_interval": 1}
        service = Service(tmp_path / "patient", env=with_clock(3600), database=patience)
        service.launch()
        try:
            eventually(lambda: service.log.count("is tried again") >= 2)
            database.start()
            eventually(lambda: "The API is at" in service.log, describe=lambda: service.log)
            assert_is_now(service.api.post("/chassis", {})["created_at"])
        finally:
            service.kill()


class GaleraMember(MariaDB):
    programs = (*MariaDB.programs, "rsync")

    def __init__(self, first=None):
        super().__init__()
        self.first, self.address = first, f"127.0.0.1:{free_port()}"

    def command(self):
        options = f"gmcast.listen_addr=tcp://{self.address};ist.recv_addr=127.0.0.1:{free_port()};gcache.size=16M"
        return (
            *super().command(),
            *("--wsrep-on=ON", f"--wsrep-provider={GALERA}", f"--wsrep-provider-options={options}"),
            *("--binlog-format=ROW", f"--wsrep-node-address={self.address}", "--wsrep-sst-method=rsync"),
            f"--wsrep-sst-receive-address=127.0.0.1:{free_port()}",
            f"--wsrep-cluster-address=gcomm://{self.first.address if self.first else ''}",
        )

    def probe(self):
        with self.connect() as connection:
            connection.exec_driver_sql("SELECT 1 FROM mysql.db")


@pytest.mark.skipif(not GALERA.exists(), reason="needs the package galera-4")
def test_a_read_on_another_galera_member_sees_an_acknowledged_write(tmp_path):
    with GaleraMember() as first, GaleraMember(first) as second:
        assert Service(tmp_path, ("ironic-lite-dbsync",), database={"connection": first.url}).run_to_end() == 0

        def api_on(name, member, **options):
            return Service(tmp_path / name, ("ironic-lite-api",), database={"connection": member.url, **options})

        with (
            api_on("writer", first) as writer,
            api_on("reader", second) as reader,
            api_on("stale", second, mysql_wsrep_sync_wait=0) as stale,
            ThreadPoolExecutor() as pool,
            second.connect() as lagging,
        ):
            # While it holds this lock, the second member applies no writes.
            lagging.exec_driver_sql("FLUSH TABLES WITH READ LOCK")
            path = f"/chassis/{writer.api.post('/chassis', {})['uuid']}"
            stale.api.refused(404, "GET", path)
            read = pool.submit(reader.api.request, "GET", path)
            wait([read], 1)
            lagging.exec_driver_sql("UNLOCK TABLES")
            assert read.result().status_code == 200

"""The runner of background jobs and their leases, in this process, on a real database."""

import threading
from contextlib import ExitStack

import pytest
import sqlalchemy as sa

from ironic_lite import clock, db, errors
from ironic_lite.conductor.jobs.runner import ClusterJob, ConductorJob, JobRunner
from ironic_lite.conf import CONF
from ironic_lite.db import job_leases, schema
from ironic_lite.db.engine import engine
from ironic_lite.db.tables.conductors import conductors
from ironic_lite.db.tables.jobs import job_leases as leases
from tests.service import eventually

NEVER = 3600


@pytest.fixture(autouse=True)
def database(tmp_path):
    """The conductors "one" and "two" are alive, and this process is "one"."""
    CONF([], default_config_files=[])
    CONF.set_override("connection", f"sqlite:///{tmp_path}/db", "database")
    engine.cache_clear()
    schema.models().create_all(engine(), [conductors, leases])
    for host in ("two", "one"):
        times = dict.fromkeys(("created_at", "updated_at", "alive_until"), clock.after(NEVER))
        db.execute(conductors.insert().values(hostname=host, conductor_group="", drivers=[], rpc_version="", **times))
    become("one")
    yield
    engine().dispose()
    engine.cache_clear()
    CONF.clear_override("connection", "database")
    CONF.clear_override("host")


@pytest.fixture
def run(database):
    def start(*jobs):
        runner = JobRunner(jobs)
        runner.start()
        stack.callback(runner.stop_cluster_jobs)
        stack.callback(runner.stop_conductor_jobs)

    with ExitStack() as stack:
        yield start


def become(host):
    CONF.set_override("host", host)


def dies(host):
    db.execute(conductors.update().where(conductors.c.hostname == host).values(alive_until=clock.after(-1)))


def holder(name):
    return db.query(sa.select(leases.c.holder).where(leases.c.name == name))[0].holder


def test_a_lease_passes_on_only_when_its_holder_dies_and_then_fences_its_writes():
    first = job_leases.acquire("job")
    assert job_leases.acquire("job", first) == first
    become("two")
    assert job_leases.acquire("job") is None
    dies("one")
    second = job_leases.acquire("job")
    assert second.fence > first.fence

    become("one")
    with pytest.raises(errors.LeaseLost):
        first.execute(conductors.delete())
    first.release()
    assert (holder("job"), len(db.query(conductors.select()))) == ("two", 2)
    dies("two")
    assert job_leases.acquire("job", first) is None, "a conductor that counts as dead takes nothing"


def test_a_restarted_conductor_takes_its_jobs_back_and_gives_up_those_it_no_longer_runs(run):
    before, _ = job_leases.acquire("kept"), job_leases.acquire("dropped")
    given = []
    run(ClusterJob("kept", NEVER, given.append))
    assert eventually(lambda: given)[0].fence > before.fence
    assert (holder("kept"), holder("dropped")) == ("one", None)
    with pytest.raises(errors.LeaseLost):
        before.transaction(lambda: None)


def test_a_cluster_job_waits_for_its_lease(run):
    become("two")
    job_leases.acquire("theirs")
    become("one")
    theirs, ours = [], []
    run(ClusterJob("theirs", 0.01, theirs.append), ClusterJob("ours", 0.01, ours.append))
    eventually(lambda: len(ours) > 10)
    assert (theirs, len(set(ours))) == ([], 1)
    dies("two")
    eventually(lambda: theirs)


def test_a_wake_up_during_a_run_is_not_lost_and_a_stuck_job_delays_no_other(run):
    unstuck, stuck_runs, other_runs = threading.Event(), [], []
    stuck = ConductorJob("stuck", NEVER, lambda: (stuck_runs.append(1), unstuck.wait()))
    other = ConductorJob("other", NEVER, lambda: other_runs.append(1), run_at_start=False)
    run(stuck, other)
    eventually(lambda: stuck_runs)
    stuck.wake()
    assert other_runs == []
    other.wake()
    eventually(lambda: other_runs)
    assert len(stuck_runs) == 1
    unstuck.set()
    eventually(lambda: len(stuck_runs) == 2)


def test_a_failing_job_is_logged_once_gives_up_its_lease_and_is_tried_until_it_works(run, caplog):
    fences = []

    def work(lease):
        fences.append(lease.fence)
        if len(fences) < 5:
            raise ValueError("not yet")

    caplog.set_level("INFO", "ironic_lite.conductor.jobs.runner")
    run(ClusterJob("flaky", NEVER, work, max_backoff=0.01))
    eventually(lambda: "works again" in caplog.text)
    assert fences == [1, 2, 3, 4, 5]
    assert [record.levelname for record in caplog.records if "flaky" in record.getMessage()] == ["ERROR", "INFO"]

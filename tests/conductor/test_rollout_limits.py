"""No order of successes, failures, pauses and crashes breaks a rollout's limits.

The real job, turns and engine run in this process, on a real database. A seed takes the place of the threads, the
clock, the network and the hooks. It chooses what happens next, and so a failure can be repeated.
"""

import random
from collections import Counter, defaultdict
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

import pytest

from ironic_lite import clock, composition, db, errors
from ironic_lite.conductor.endpoints import rollouts as endpoint
from ironic_lite.conductor.jobs import rollouts as job
from ironic_lite.conductor.rollouts import hooks
from ironic_lite.conductor.runs import accept
from ironic_lite.conductor.scheduler import Scheduler
from ironic_lite.conf import CONF
from ironic_lite.db import job_leases, schema
from ironic_lite.db.engine import OutcomeUnknown, engine
from ironic_lite.db.tables.conductors import conductors
from ironic_lite.drivers.loader import Drivers
from ironic_lite.fleet import rollout_changes
from ironic_lite.objects import Node
from ironic_lite.objects.rollouts import PauseCause, Rollout, State, Status, Turn, Window, Work
from ironic_lite.objects.runs import Run
from ironic_lite.objects.steps import RequestedStep
from ironic_lite.rpc import client

SEEDS = range(16)
MOVES = 120
NODES = 8
HOUR = 3600


class Crash(BaseException):
    """No handler in the service catches this."""


class Queue(list):
    """Stands for a pool of threads."""

    queue_size = 0

    def submit(self, work):
        self.append(work)
        return True


class Observed:
    """What was seen of one rollout from the outside."""

    def __init__(self, rollout):
        self.limits, self.uuid = rollout, rollout.uuid
        # By node.
        self.in_run, self.drained, self.worked, self.well, self.broken = set(), set(), set(), set(), set()
        self.failures_when_told_to_go_on = 0

    @property
    def stored(self):
        return Rollout.get(uuid=self.uuid)


class World:
    def __init__(self, seed, drivers, monkeypatch, seen):
        self.random, self.seen, self.is_calm = random.Random(seed), seen, False
        self.time = datetime(2030, 1, 1, 1, tzinfo=UTC).timestamp()
        monkeypatch.setattr(clock, "timestamp", lambda: self.time)
        monkeypatch.setattr(client, "for_node", lambda node: self)
        monkeypatch.setattr(client, "conductor_of", lambda node: None)
        monkeypatch.setattr(hooks, "call", self.call_hook)
        monkeypatch.setattr(job, "_RESCAN_INTERVAL", 0)
        commit = job_leases.JobLease.transaction
        monkeypatch.setattr(job_leases.JobLease, "transaction", lambda *arguments: self.commit(commit, *arguments))
        self.scheduler = Scheduler(drivers)
        self.scheduler.step_pool = Queue()
        # Messages that are still on their way, and the threads of a conductor that has lost the job.
        self.late = []
        self.racks = {self.add_node(drivers, rack): rack for rack in self.random.choices("abc", k=NODES)}
        self.spread_limit = self.random.choice([None, 1, 1, 2])
        self.rollouts = {each.uuid: each for each in (Observed(self.add_rollout(name)) for name in ("one", "two"))}
        self.take_job()

    def add_node(self, drivers, rack):
        node = Node.new(driver="fake-hardware", provision_state="active", extra={"rack": rack})
        node.update(composition.compose(node.driver, drivers.offers, {}))
        db.transaction(node.create)
        return node.uuid

    def add_rollout(self, name):
        choice, chosen = self.random.choice, self.random.sample(list(self.racks), NODES - 2)
        urls = choice([{}, {"before_url": "before", "after_url": "after"}])
        rollout = Rollout.new(
            name=name,
            selector="",
            work=Work(steps=[RequestedStep(interface="deploy", step="hold")], hook_timeout=HOUR, **urls),
            state=State.RUNNING,
            pending=len(chosen),
            max_parallel=choice([1, 2, 3, 5]),
            spread_by=self.spread_limit and "extra.rack",
            spread_limit=self.spread_limit or 1,
            canary=choice([0, 1, 2]),
            max_failures=choice([0, 1, 2]),
            start_window=choice([Window(), Window(), Window(hours="00:00-16:00")]),
        )
        db.transaction(rollout.create)
        for node in chosen:
            db.transaction(Turn.new(rollout_uuid=rollout.uuid, node_uuid=node, status=Status.PENDING).create)
        return rollout

    def happens(self, event, chance):
        it_does = not self.is_calm and self.random.random() < chance
        self.seen[event] += it_does
        return it_does

    # What the service meets

    def meanwhile(self, event, chance):
        if self.happens(event, chance):
            self.random.choice([self.operate, self.end_run, self.pass_time])()

    def commit(self, commit, lease, work):
        self.meanwhile("something between a decision and its commit", 0.15)
        if self.happens("crash before a commit", 0.03):
            raise Crash
        result = commit(lease, work)
        if self.happens("crash after a commit", 0.03):
            raise Crash
        return result

    def preview_steps(self, **_):
        """The nodes have the step."""

    def start_rollout_run(self, **arguments):
        self.meanwhile("something while a message travels", 0.6)
        if self.happens("a late message", 0.15):
            self.late.append(partial(self.deliver, **arguments))
            raise OutcomeUnknown("No answer.")
        answer = self.deliver(**arguments)
        if self.happens("crash after a start", 0.1):
            raise Crash
        return answer

    def deliver(self, turn_uuid, revision):
        turn = Turn.get(uuid=turn_uuid)
        runs = len(Run.find(node_uuid=turn.node_uuid))
        server = endpoint.Rollouts(self.scheduler)
        answer = endpoint.Rollouts.start_rollout_run.__wrapped__(server, turn_uuid=turn_uuid, revision=revision)
        self.run_steps()
        if len(Run.find(node_uuid=turn.node_uuid)) > runs:
            self.check_start(self.rollouts[turn.rollout_uuid], turn.node_uuid)
        return answer

    def run_steps(self):
        while self.scheduler.step_pool:
            self.scheduler.step_pool.pop()()

    def call_hook(self, name, url, body, seconds_left):
        rollout, node = self.rollouts[body["rollout"]["uuid"]], body["node"]["uuid"]
        if node not in rollout.well and self.happens("not yet", 0.2):
            return hooks.Answer(hooks.Kind.NOT_YET, "Not yet.")
        if node not in rollout.well and self.happens("a refusal", 0.05):
            rollout.drained.discard(node)
            return hooks.Answer(hooks.Kind.NO, "No.")
        (rollout.drained.add if url == "before" else rollout.drained.discard)(node)
        if body.get("result") == "succeeded":
            assert node in rollout.worked
            rollout.well.add(node)
        return hooks.Answer(hooks.Kind.YES)

    # The moves

    def take_job(self):
        self.lease, self.job = job_leases.acquire("rollouts"), job.Rollouts()
        self.job.pool = Queue()

    def lose_job(self):
        """As when its conductor freezes: another takes over, and the old threads go on later."""
        self.late += self.job.pool
        self.take_job()

    def tick(self):
        broken = {each: set(each.broken) for each in self.rollouts.values()}
        self.job.move_on(self.lease)
        for rollout, nodes in broken.items():
            turns = Turn.find(rollout_uuid=rollout.uuid, status=Status.FAILED)
            assert nodes & rollout.broken <= {turn.node_uuid for turn in turns}, "a failure was not noticed"

    def work_off(self, queue):
        if queue:
            with suppress(errors.Conflict):
                queue.pop(self.random.randrange(len(queue)))()

    def end_run(self):
        running = [(each, node) for each in self.rollouts.values() for node in self.racks if node in each.in_run]
        if not running:
            return
        (rollout, node), fails = self.random.choice(running), self.happens("a failed run", 0.25)
        self.ask_node(node, "abort" if fails else "unhold")
        if fails:
            # Somebody mends the server, so that the other rollout need not skip it.
            self.ask_node(node, "abort")
        rollout.in_run.remove(node)
        (rollout.broken if fails else rollout.worked).add(node)
        if fails:
            rollout.drained.discard(node)
        elif not rollout.limits.work.after_url:
            rollout.well.add(node)

    def ask_node(self, node, event):
        self.scheduler.accept(node, lambda task: accept.verb(task, accept.VerbRequest(event)))
        self.run_steps()

    def operate(self):
        [target] = self.random.choices(["pause", "resume", "retry", "cancel"], [6, 14, 6, 1])
        self.send(self.random.choice(list(self.rollouts.values())), target)

    def send(self, observed, target):
        def change():
            rollout = Rollout.get(uuid=observed.uuid, lock=True)
            was = rollout.state
            failed = {turn.node_uuid for turn in Turn.find(rollout_uuid=rollout.uuid, status=Status.FAILED)}
            getattr(rollout_changes, target)(rollout, *((PauseCause.REQUEST, "") if target == "pause" else ()))
            rollout.save()
            if target == "retry":
                observed.broken -= failed
            if target == "retry" or (target, was) == ("resume", State.PAUSED):
                observed.failures_when_told_to_go_on = rollout.failed
            self.seen[target] += 1

        with suppress(errors.Conflict):
            db.transaction(change)

    def pass_time(self):
        self.time += self.random.choice([1, 1, 1, 5, 15, 9 * HOUR])

    def move(self):
        moves = {
            self.tick: 8,
            lambda: self.work_off(self.job.pool): 10,
            lambda: self.work_off(self.late): 2,
            self.end_run: 3,
            self.operate: 2,
            self.pass_time: 3,
            self.lose_job: 1,
        }
        try:
            self.random.choices(list(moves), list(moves.values()))[0]()
        except Crash:
            self.take_job()

    def finish(self):
        """Nothing goes wrong any more, and whatever has failed is tried again."""
        self.is_calm = True
        for _ in range(100):
            for rollout in self.rollouts.values():
                self.send(rollout, "retry")
                self.send(rollout, "resume")
            if all(rollout.stored.finished_at for rollout in self.rollouts.values()):
                return
            self.time += 5 * HOUR
            self.tick()
            while self.job.pool or self.late:
                self.work_off(self.job.pool or self.late)
            while any(rollout.in_run for rollout in self.rollouts.values()):
                self.end_run()
        pytest.fail(f"The rollouts do not end: {[(turn.status, turn.stage, turn.reason) for turn in Turn.find()]}")

    # The limits

    def check_start(self, rollout, node):
        limits = rollout.limits
        assert rollout.stored.state == State.RUNNING
        assert not limits.start_window.hours or clock.now().hour < 16, "outside the window"
        assert node not in rollout.worked | rollout.broken, "a node is done twice"
        assert not any(node in each.in_run for each in self.rollouts.values())
        assert not limits.work.before_url or node in rollout.drained
        rollout.in_run.add(node)
        assert len(rollout.well) >= limits.canary or len(rollout.well | rollout.in_run) <= limits.canary
        self.seen[f"{len(rollout.in_run)} at once"] += 1

    def check(self, caplog):
        # The service catches what goes wrong in a turn, and that includes this test's assertions.
        for record in caplog.records:
            if record.exc_info:
                raise record.exc_info[1]
        by_rack = defaultdict(list)
        for rollout in self.rollouts.values():
            stored, turns = rollout.stored, Turn.find(rollout_uuid=rollout.uuid)
            assert Counter(stored.counts) == Counter(turn.status for turn in turns)
            if stored.state == State.RUNNING:
                assert stored.failed - rollout.failures_when_told_to_go_on <= stored.max_failures
            # A node whose hook has timed out is left as it is.
            rollout.drained -= {turn.node_uuid for turn in turns if turn.status == Status.FAILED}
            out_of_service = rollout.in_run | rollout.drained
            assert len(out_of_service) <= stored.max_parallel
            for node in out_of_service:
                by_rack[self.racks[node]].append(node)
        for nodes in by_rack.values():
            assert len(set(nodes)) == len(nodes) <= (self.spread_limit or NODES)


@pytest.fixture
def drivers(tmp_path):
    CONF([], default_config_files=[])
    overrides = {
        ("connection", "database"): f"sqlite:///{tmp_path}/db",
        ("state_path", None): str(tmp_path),
        ("enabled_hardware_types", None): ["fake-hardware"],
    }
    for (name, group), value in overrides.items():
        CONF.set_override(name, value, group)
    engine.cache_clear()
    schema.models().create_all(engine())
    times = dict.fromkeys(("created_at", "updated_at", "alive_until"), datetime(2100, 1, 1))
    db.execute(conductors.insert().values(hostname=CONF.host, conductor_group="", drivers=[], rpc_version="", **times))
    yield Drivers()
    engine().dispose()
    engine.cache_clear()
    for name, group in overrides:
        CONF.clear_override(name, group)


def test_no_order_of_events_breaks_a_limit(drivers, caplog):
    seen = Counter()
    for seed in SEEDS:
        print(f"seed {seed}")
        with pytest.MonkeyPatch.context() as monkeypatch:
            world = World(seed, drivers, monkeypatch, seen)
            for _ in range(MOVES):
                world.move()
                world.check(caplog)
            world.finish()
            world.check(caplog)
        for rollout in world.rollouts.values():
            stored = rollout.stored
            assert (stored.succeeded, rollout.drained) == (len(rollout.well), set())
            assert stored.state == State.CANCELLED or stored.succeeded == NODES - 2
        db.execute(Rollout.table.delete())
    assert all(seen.values()) and seen.keys() >= {"3 at once", "pause", "resume", "retry", "cancel"}, seen

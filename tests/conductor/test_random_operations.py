"""Random verbs, heartbeats and time-outs: no node gets stuck, and no accepted step is dropped."""

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from ironic_lite import states
from ironic_lite.simulator import Step
from tests.site import Site
from tests.steps import step, steps_done

IN_BAND = ("quick", "slow", "stubborn", "broken")
STEPS = {
    **{name: step(name) for name in IN_BAND},
    "hold": step("hold"),
    "pause": step("pause", seconds=0.05),
    "wait": step("wait", seconds=0),
}
step_lists = st.lists(st.sampled_from(["quick", "hold", *STEPS]), min_size=1, max_size=4)
# Towards manageable, from wherever a node may be.
WAYS_OUT = ("manage", "undeploy", "abort")


class Operator(RuleBasedStateMachine):
    site = None
    visited = set()

    def __init__(self):
        super().__init__()
        extra = [Step(name, ("clean", "deploy", "service"), abortable=name != "stubborn") for name in IN_BAND]
        self.server, self.node = self.site.enrol(
            extra_steps=extra, failing_steps={"broken"}, step_delays={"slow": 0.2, "stubborn": 0.2}
        )
        # Adoption has no wait that a busy machine could make time out.
        self.node.go("manage", "manageable")
        self.node.go("adopt", "active")
        self.accepted, self.earlier = [], 0

    def done(self):
        return [name for name in steps_done(self.node) if name in STEPS][self.earlier :]

    def settled(self):
        return self.node.until(
            lambda found: found["provision_state"] not in states.RUNNING and not found["reservation"]
        )

    def send(self, verb, names):
        state = self.settled()["provision_state"]
        flow = {"deploy": "deploy", "rebuild": "deploy", "clean": "clean", "service": "service"}.get(verb)
        steps = [
            STEPS[name] | ({"priority": 95 - place} if flow == "deploy" else {}) for place, name in enumerate(names)
        ]
        body = {f"{flow}_steps": steps} if flow else {"rescue_password": "let-me-in"} if verb == "rescue" else {}
        if flow == "deploy" and state not in states.BUSY:
            self.node.patch(instance_info=self.site.image)
        done = self.done()
        reply = self.site.api.request("PUT", f"{self.node.path}/states/provision", {"target": verb, **body})
        # A waiting node may have moved on by itself; one at rest must take exactly the verbs that it offers.
        assert reply.status_code in (202, 400, 409), reply.text
        if state not in states.WAITING:
            assert reply.ok == (verb in states.verbs_from(state)), f"{verb} in {state}: {reply.text}"
        if not reply.ok or verb == "unhold":
            return
        if flow and state in states.HELD:
            self.accepted = [*done, "hold", *names]
        elif flow:
            self.accepted, self.earlier = list(names), self.earlier + len(done)
        else:
            self.accepted = None

    @rule(choice=st.integers(0, 11), names=step_lists)
    def send_a_verb_that_is_offered(self, choice, names):
        offered = states.verbs_from(self.settled()["provision_state"])
        self.send(offered[choice % len(offered)], names)

    @rule(names=step_lists)
    def send_steps(self, names):
        offered = states.verbs_from(self.settled()["provision_state"])
        self.send(next((verb for verb in ("service", "clean", "deploy") if verb in offered), offered[0]), names)

    @rule(verb=st.sampled_from(["abort", "unhold", "unservice", "undeploy", "manage", "rebuild"]), names=step_lists)
    def send_any_verb(self, verb, names):
        # Steps for a node that is about to leave its wait could not be told from new work.
        if verb != "rebuild" or self.settled()["provision_state"] not in states.WAITING:
            self.send(verb, names)

    @rule()
    def heartbeat(self):
        if agent := self.server.agent:
            agent.heartbeat()

    @rule(calls_home=st.sampled_from([True, True, False]))
    def break_or_mend_the_ramdisk(self, calls_home):
        self.server.options.calls_home = calls_home

    @rule()
    def let_it_finish_or_time_out(self):
        self.node.until(lambda found: found["provision_state"] not in states.RUNNING | states.WAITING)

    @invariant()
    def the_accepted_steps_run_in_order_or_the_failure_says_why(self):
        found, done = self.node.show(), self.done()
        state = found["provision_state"]
        self.visited.add(state)
        if state.endswith("failed"):
            assert found["last_error"]
        if self.accepted is not None:
            assert done == self.accepted[: len(done)]
            if state in states.STABLE:
                assert done == self.accepted
        for name in set(IN_BAND):
            finished = [
                event for event in self.server.events if event.startswith("finished") and event.endswith(f" {name}")
            ]
            assert len(finished) >= done.count(name)

    def teardown(self):
        self.server.options.calls_home = True
        for _ in range(10):
            self.let_it_finish_or_time_out()
            state = self.settled()["provision_state"]
            if state == states.MANAGEABLE:
                return
            self.send(next(verb for verb in WAYS_OUT if verb in states.verbs_from(state)), [])
        raise AssertionError("\n".join(["The node is stuck:", *self.node.history()]))


def test_random_operations(tmp_path):
    limits = [f"{name}_callback_timeout" for name in ("deploy", "clean", "service", "rescue")] + [
        "inspect_wait_timeout"
    ]
    with Site(tmp_path, conductor=dict.fromkeys(limits, 2) | {"node_history_max_entries": 5000}) as site:
        Operator.site = site
        run_state_machine_as_test(
            Operator,
            settings=settings(
                derandomize=True,
                max_examples=12,
                stateful_step_count=20,
                deadline=None,
                phases=[Phase.generate],
                suppress_health_check=list(HealthCheck),
            ),
        )
        assert "Traceback" not in site.service.log
    assert Operator.visited & states.HELD

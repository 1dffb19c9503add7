"""Rollouts in one process. Where servers are simulated, the tests judge by what those saw."""

import json
import threading
from datetime import UTC, datetime, timedelta

import pytest

from tests.cluster import adopted, each
from tests.rollouts import HOLD, QUICK, Group, Hooks, Racks, flows, held
from tests.service import eventually, free_port
from tests.site import Site, holds_image
from tests.steps import agent_steps, hardware_events, step, steps_done

NOBODY_LISTENS = f"http://127.0.0.1:{free_port()}"


@pytest.fixture(scope="module")
def hooks():
    with Hooks() as server:
        yield server


@pytest.fixture(scope="module")
def site(tmp_path_factory, hooks):
    options = {"allowed_hook_origins": f"{hooks.origin},{NOBODY_LISTENS}", "max_nodes": 20, "confirm_timeout": 1}
    with Site(tmp_path_factory.mktemp("rollouts"), rollouts=options) as running:
        yield running
    assert "Traceback" not in running.service.log


@pytest.fixture
def group(site):
    return Group(site.api)


def events_of(api, rollout):
    """Each as its type and its payload."""
    found, after = [], 0
    while (page := api.get("/notifications", after=after))["notifications"]:
        found += [(event["event_type"], event["payload"]["ironic_object.data"]) for event in page["notifications"]]
        after = page["notifications"][-1]["sequence"]
    return [(kind.removeprefix("baremetal.rollout."), data) for kind, data in found if data["uuid"] == rollout["uuid"]]


# Limits


def test_firmware_is_rolled_out_within_the_limits_and_without_batches(site):
    racks = Racks(site, ["r1", "r1", "r1", "r2", "r2", "r3", "r4"])
    gates = racks.gates()
    rollout = racks.roll_out(steps=[racks.flash()], max_parallel=3, spread_by="extra.rack", canary=1)
    assert [node["name"] for node in rollout.created["nodes"]] == list(rollout.nodes())
    [canary] = racks.await_flashes(1)
    shown = rollout.show()
    assert (shown["counts"]["running"], shown["estimated_end"], rollout.nodes()[canary]["canary"]) == (1, None, True)
    gates[canary].set()
    _, slow, *others = racks.await_flashes(4)
    assert datetime.fromisoformat(rollout.show()["estimated_end"]) > datetime.fromisoformat(shown["created_at"])
    # The slot is filled again while the two others are still being flashed.
    gates[others[0]].set()
    racks.await_flashes(5)
    assert rollout.nodes()[slow]["status"] == "running"
    for gate in gates.values():
        gate.set()
    assert rollout.rests("done", succeeded=7)["finished_at"]
    assert (sorted(racks.flashed), racks.versions, racks.most_at_once()) == (sorted(racks.nodes), {"2.4"}, (3, 1))
    for name, row in rollout.nodes().items():
        run = site.api.get(f"/nodes/{name}/runs/{row['run']}")
        assert (run["flow"], run["result"], racks.nodes[name]["provision_state"]) == ("service", "succeeded", "active")


def test_a_rollout_goes_on_after_kill_9_and_does_no_node_twice(site):
    racks = Racks(site, ["r1", "r2", "r3"] * 2)
    gates = racks.gates()
    rollout = racks.roll_out(steps=[racks.flash()], max_parallel=2, spread_by="extra.rack")
    first = racks.await_flashes(2)
    site.service.kill()
    # One ends while the service is away. The second kill comes wherever the others happen to be.
    gates[first[0]].set()
    site.service.start()
    for gate in gates.values():
        gate.set()
    racks.await_flashes(4)
    site.service.kill()
    site.service.start()
    rollout.rests("done", succeeded=6)
    assert (sorted(racks.flashed), racks.versions, racks.most_at_once()) == (sorted(racks.nodes), {"2.4"}, (2, 1))
    assert all(flows(node).count("service") == 1 for node in racks.nodes.values())


def test_two_rollouts_share_no_node_and_count_each_others_nodes(site, group):
    shared, neighbour = group.add_active(2, extra={"rack": group.tag})
    [elsewhere] = group.add_active(1, extra={"rack": f"{group.tag}-other"})
    first = group.roll_out(where=f"name={shared.name}", steps=[HOLD])
    held(shared)
    same_node = group.roll_out(where=f"name={shared.name}", steps=[QUICK])
    same_rack = group.roll_out(
        where=f"name in ({neighbour.name},{elsewhere.name})", steps=[QUICK], spread_by="extra.rack", max_parallel=2
    )
    same_rack.until_node(elsewhere.name, lambda row: row["status"] == "succeeded")
    assert first.created["name"] in same_node.until_node(shared.name, lambda row: row["reason"])["reason"]
    assert (same_rack.nodes()[neighbour.name]["status"], "service" in flows(neighbour)) == ("pending", False)
    shared.send("unhold")
    first.rests("done", succeeded=1)
    same_node.rests("done", succeeded=1)
    same_rack.rests("done", succeeded=2)


def test_a_node_that_has_moved_counts_in_its_new_rack(group):
    [first], [moved], [last] = (group.add_active(1, extra={"rack": f"{group.tag}-{rack}"}) for rack in "abc")
    rollout = group.roll_out(steps=[HOLD], spread_by="extra.rack", max_parallel=3, canary=1)
    held(first)
    moved.patch(extra=last["extra"])
    first.send("unhold")
    held(moved)
    assert rollout.until_node(last.name, lambda row: row["stage"] is None)["status"] == "pending"
    moved.send("unhold")
    held(last).send("unhold")
    rollout.rests("done", succeeded=3)
    assert rollout.nodes()[last.name]["started_at"] >= rollout.nodes()[moved.name]["finished_at"]


def test_nodes_start_only_in_the_window(group):
    [node] = group.add_active(1)
    now = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)

    def hours(start, end):
        return "-".join(f"{now + timedelta(hours=offset):%H:%M}" for offset in (start, end))

    closed = group.roll_out(steps=[HOLD], window={"hours": hours(3, 4)})
    # The younger rollout gets the node only because the older one leaves it alone.
    group.roll_out(steps=[QUICK], window={"hours": hours(-1, 2), "days": ["mon-sun"]}).rests("done", succeeded=1)
    assert datetime.fromisoformat(closed.show()["waiting_until"]) == now + timedelta(hours=3)
    closed.send("cancel")
    closed.rests("cancelled", skipped=1)
    assert flows(node).count("service") == 1


# Failures, pauses and retries


def test_one_failure_too_many_pauses_and_failed_nodes_can_be_tried_again(group):
    nodes = group.add_active(4)
    rollout = group.roll_out(steps=[HOLD], max_failures=1)
    for node in nodes[:2]:
        held(node).send("abort")
    paused = rollout.rests("paused", failed=2, pending=2)
    assert paused["pause_cause"] == "failures" and nodes[1].name in paused["paused_reason"]
    assert rollout.nodes()[nodes[0].name]["reason"] == nodes[0]["last_error"]
    assert rollout.send("retry", nodes=[nodes[1].name])["state"] == "running"
    for node in nodes[1:]:
        held(node).send("unhold")
    rollout.rests("done", succeeded=3, failed=1)
    assert rollout.send("retry")["finished_at"] is None
    held(nodes[0]).send("unhold")
    rollout.rests("done", succeeded=4)
    assert [row["attempts"] for row in rollout.nodes().values()] == [2, 2, 1, 1]
    assert {node["provision_state"] for node in nodes} == {"active"}
    group.api.refused(409, "PUT", f"{rollout.path}/state", {"target": "retry"})


def test_a_failed_canary_pauses_whatever_max_failures_is(group):
    first, second, *others = group.add_active(4)
    rollout = group.roll_out(steps=[HOLD], canary=1, max_failures=3, max_parallel="100%")
    held(first).send("abort")
    assert rollout.rests("paused", failed=1, pending=3)["pause_cause"] == "canary"
    rollout.send("resume")
    held(second)
    assert (rollout.show()["counts"]["running"], rollout.nodes()[second.name]["canary"]) == (1, True)
    second.send("unhold")
    for node in list(map(held, others)):
        node.send("unhold")
    rollout.rests("done", failed=1, succeeded=3)


def test_pause_and_cancel_cut_no_step_short(site):
    racks = Racks(site, ["r1"] * 3)
    gates = racks.gates()
    rollout = racks.roll_out(steps=[racks.flash()])
    [first] = racks.await_flashes(1)
    assert rollout.send("pause")["pause_cause"] == "request"
    gates[first].set()
    rollout.rests("paused", succeeded=1, pending=2)
    rollout.send("resume")
    _, second = racks.await_flashes(2)
    assert rollout.send("cancel")["finished_at"] is None
    site.api.refused(409, "DELETE", rollout.path)
    gates[second].set()
    rollout.rests("cancelled", succeeded=2, skipped=1)
    assert [server.bmc.firmware.versions["bios"] for server in racks.servers.values()] == ["2.4", "2.4", "1.0"]
    for target in ("pause", "resume", "retry"):
        site.api.refused(409, "PUT", f"{rollout.path}/state", {"target": target})
    site.api.delete(rollout.path)
    site.api.refused(404, "GET", rollout.path)


# Nodes


def test_each_node_is_judged_at_its_turn(group):
    first, busy, protected, in_maintenance, mended, deleted = group.add_active(6)
    enrolled = group.add()
    group.api.put(f"{mended.path}/maintenance", {"reason": "a fan"})
    busy.go("service", "service hold", service_steps=[HOLD])
    planned = {row["name"]: row for row in group.plan(steps=[HOLD])["nodes"]}
    assert [name for name, row in planned.items() if row["status"] == "skipped"] == [mended.name, enrolled.name]
    assert "a fan" in planned[mended.name]["reason"] and planned[busy.name]["action"] == "service"

    rollout = group.roll_out(steps=[HOLD])
    held(first)
    protected.patch(protected=True, protected_reason="the database")
    for node in (in_maintenance, deleted):
        group.api.put(f"{node.path}/maintenance", {})
    group.api.delete(deleted.path)
    group.api.delete(f"{mended.path}/maintenance")
    first.send("unhold")
    held(mended).send("unhold")
    rollout.until(lambda found: found["counts"]["skipped"] == 4)
    rows = rollout.nodes()
    assert "the database" in rows[protected.name]["reason"] and "maintenance" in rows[in_maintenance.name]["reason"]
    assert rows[busy.name]["status"] == "pending" and "service hold" in rows[busy.name]["reason"]
    busy.send("unhold")
    rollout.until_node(busy.name, lambda row: row["stage"] == "run")
    held(busy).send("unhold")
    rollout.rests("done", succeeded=3, skipped=4)
    assert "service" not in flows(protected) + flows(in_maintenance)

    protected.patch(protected=False)
    rollout.send("retry", nodes=[protected.uuid])
    held(protected).send("unhold")
    rollout.rests("done", succeeded=4, skipped=3)


def test_idle_nodes_are_cleaned_and_returned_to_their_state_without_being_erased(site, group):
    servers = [site.fleet.add() for _ in range(3)]
    available, manageable, reserved = nodes = [group.add("ipmi", driver_info=one.driver_info) for one in servers]
    for server, node in zip(servers, nodes, strict=True):
        site.api.post("/ports", {"node_uuid": node.uuid, "address": server.mac})
    available.make_available()
    manageable.go("manage", "manageable")
    reserved.patch(automated_clean=False)
    reserved.make_available().patch(instance_uuid=reserved.uuid)
    marks = [len(server.events) for server in servers]
    servers[0].options.failing_steps = {"burnin_cpu"}
    rollout = group.roll_out(steps=[step("burnin_cpu")], max_parallel=3, max_failures=1)
    rollout.rests("done", succeeded=1, failed=1, skipped=1)
    assert available["provision_state"] == "clean failed"
    servers[0].options.failing_steps = set()
    rollout.send("retry")
    rollout.rests("done", succeeded=2, skipped=1)
    assert [node["provision_state"] for node in nodes] == ["available", "manageable", "available"]
    assert list(map(agent_steps, servers, marks)) == [["burnin_cpu"] * 2, ["burnin_cpu"], []]


def test_steps_that_a_node_lacks_show_in_the_plan_and_leave_it_as_it_was(group):
    node = group.add().make_available()
    steps = [step("no_such_step", "vendor")]
    assert "no_such_step" in group.plan(steps=steps)["warnings"][0]
    rollout = group.roll_out(steps=steps)
    rollout.rests("paused", failed=1)
    assert "no_such_step" in rollout.nodes()[node.name]["reason"]
    assert node["provision_state"] == "available"
    assert rollout.send("resume")["state"] == "done"


def test_a_node_that_was_deployed_meanwhile_keeps_its_data(site, group):
    first = group.add().make_available()
    server, late = site.enrol(fields={"extra": {"group": group.tag}, "name": f"{group.tag}-late"})
    late.make_available()
    rollout = group.roll_out(steps=[HOLD, step("delete_configuration", "raid")])
    held(first)
    late.patch(raid_interface="agent")
    late.go("active", "active")
    first.send("unhold")
    rollout.rests("done", succeeded=1, skipped=1)
    assert "service" not in flows(late) and holds_image(server.disk)


def test_a_runbook_runs_on_the_nodes_that_have_its_trait(group):
    trait = f"CUSTOM_{group.tag.upper()}"
    runbook = group.api.post("/runbooks", {"name": group.tag, "steps": [QUICK | {"order": 1}]})
    group.api.put(f"/runbooks/{runbook['uuid']}/traits", {"traits": [trait]})
    approved, other = group.add_active(2)
    group.api.put(f"{approved.path}/traits/{trait}")
    rollout = group.roll_out(runbook=group.tag)
    assert rollout.rests("done", succeeded=1, skipped=1)["runbook"] == group.tag
    assert (steps_done(approved), steps_done(other)) == (["log_passthrough"], [])


def test_the_bmc_passwords_of_a_fleet_are_rotated_without_a_reboot(site, group):
    servers = [site.fleet.add(bmc=protocol, password="Old-password-1") for protocol in ("ipmi", "redfish", "redfish")]
    nodes = [group.add(server.driver, driver_info=server.driver_info) for server in servers]
    for server in servers:
        server.power_on()
    each(adopted, nodes[:2])
    nodes[2].go("manage", "manageable")
    marks = [len(server.events) for server in servers]
    rollout = group.roll_out(steps=[step("rotate_password", "management")], max_parallel=3)
    shown = json.dumps([rollout.rests("done", succeeded=3), rollout.nodes()]) + site.service.log
    passwords = {server.options.password for server in servers} - {"Old-password-1"}
    assert len(passwords) == 3 and not any(password in shown for password in passwords)
    assert list(map(hardware_events, servers, marks)) == [[], [], []]
    for server, node in zip(servers, nodes, strict=True):
        server.bmc.drop_sessions(silently=False)
        site.api.get(f"{node.path}/management/boot_device")


def test_a_baseline_changes_only_what_differs_and_then_nothing(site):
    racks = Racks(site, ["r1", "r2", "r3"])
    behind, misconfigured, mended = racks.servers.values()
    # The service has read the facts before these changes, so it must read them again.
    misconfigured.bmc.firmware.versions["bios"] = mended.bmc.firmware.versions["bios"] = "2.4"
    misconfigured.bmc.firmware.settings["BootDelay"] = 9
    firmware = [racks.image("2.4") | {"version": "2.4"}]
    site.api.post(
        "/baselines", {"name": racks.tag, "where": racks.where, "firmware": firmware, "bios": {"BootDelay": 5}}
    )
    rollout = racks.roll_out(baseline=racks.tag, max_parallel=3)
    rollout.rests("done", succeeded=2, skipped=1)
    done = [[one["step"] for one in row["steps"] or ()] for row in rollout.nodes(status="succeeded").values()]
    assert done == [["update"], ["apply_configuration"]]
    assert (racks.flashed, racks.versions) == (list(racks.nodes)[:1], {"2.4"})
    assert behind.bmc.firmware.settings["BootDelay"] == misconfigured.bmc.firmware.settings["BootDelay"] == 5
    seen = len(racks.events)
    again = racks.roll_out(baseline=racks.tag).created
    assert (again["state"], again["counts"]["skipped"], len(racks.events)) == ("done", 3, seen)


def test_a_node_fails_if_its_bmc_does_not_confirm_the_baseline(site):
    racks = Racks(site, ["r1"])
    firmware = [racks.image("2.3") | {"version": "2.4"}]
    site.api.post("/baselines", {"name": racks.tag, "where": racks.where, "firmware": firmware})
    rollout = racks.roll_out(baseline=racks.tag)
    rollout.rests("paused", failed=1)
    [row] = rollout.nodes().values()
    assert "2.3" in row["reason"] and len(racks.flashed) == 1


# Hooks


def test_a_node_is_drained_before_its_steps_and_checked_after_them(site, hooks):
    racks = Racks(site, ["r1", "r2"])
    first, second = racks.nodes.values()
    drained, healthy = threading.Event(), threading.Event()
    before = hooks.url(lambda body: 200 if drained.is_set() else (202, {"Retry-After": "1"}, "3 pods are left"))
    after = hooks.url(lambda body: 204 if healthy.is_set() else 503)
    rollout = racks.roll_out(steps=[racks.flash()], before_url=f"{before}?key=hush-hush", after_url=after)
    rollout.until_node(first.name, lambda row: "3 pods are left" in (row["reason"] or ""))
    assert racks.events == []
    drained.set()
    rollout.until_node(first.name, lambda row: row["stage"] == "after" and row["reason"])
    # The node keeps its slot until it is well again.
    assert (racks.flashed, hooks.calls_for(second)) == ([first.name], [])
    healthy.set()
    shown = rollout.rests("done", succeeded=2)
    assert hooks.calls_for(first) == hooks.calls_for(second) == ["before", "after succeeded"]
    everything = json.dumps([shown, rollout.nodes(), events_of(site.api, shown)]) + site.service.log
    assert "hush-hush" not in everything and before.rpartition("/")[2] not in everything


def test_a_refusal_a_redirect_or_a_time_out_fails_the_node(group, hooks):
    refused, redirected, slow = nodes = group.add_active(3)
    answers = {refused.name: (409, {}, "the last replica"), redirected.name: (307, {"Location": hooks.url()}, "")}
    before = hooks.url(lambda body: answers.get(body["node"]["name"], 202))
    rollout = group.roll_out(steps=[QUICK], before_url=before, hook_timeout=1, max_parallel=3, max_failures=3)
    rollout.rests("done", failed=3)
    reasons = [row["reason"] for row in rollout.nodes().values()]
    assert "the last replica" in reasons[0] and "307" in reasons[1] and "hook_timeout" in reasons[2]
    unreachable = group.roll_out(where=f"name={slow.name}", steps=[QUICK], before_url=NOBODY_LISTENS, hook_timeout=1)
    unreachable.rests("paused", failed=1)
    assert not any("service" in flows(node) for node in nodes)


def test_a_retry_after_a_failed_check_only_checks_again(group, hooks):
    [node] = group.add_active(1)
    rollout = group.roll_out(steps=[QUICK], after_url=hooks.url(lambda body: 200 if body["attempt"] > 1 else 500))
    rollout.rests("paused", failed=1)
    rollout.send("retry")
    rollout.rests("done", succeeded=1)
    assert flows(node).count("service") == 1


def test_a_node_that_is_drained_in_vain_is_given_back(group, hooks):
    [node] = group.add_active(1)
    rollout = group.roll_out(steps=[QUICK], before_url=hooks.url(lambda body: 202), after_url=hooks.url())
    eventually(lambda: hooks.calls_for(node))
    rollout.send("pause")
    rollout.rests("paused", pending=1)
    assert hooks.calls_for(node) == ["before", "after postponed"]
    rollout.send("resume")
    eventually(lambda: len(hooks.calls_for(node)) == 3)
    rollout.send("cancel")
    rollout.rests("cancelled", skipped=1)
    assert (len(hooks.calls_for(node)), "service" in flows(node)) == (4, False)


def test_no_node_is_drained_for_steps_that_it_lacks_or_given_back_broken(group, hooks):
    unfit, broken = group.add_active(2)
    urls = {"before_url": hooks.url(), "after_url": hooks.url()}
    group.roll_out(where=f"name={unfit.name}", steps=[step("no_such", "vendor")], **urls).rests("paused", failed=1)
    rollout = group.roll_out(where=f"name={broken.name}", steps=[HOLD], **urls)
    held(broken).send("abort")
    rollout.rests("paused", failed=1)
    assert (hooks.calls_for(unfit), hooks.calls_for(broken)) == ([], ["before"])


# The API


def test_a_dry_run_gives_the_order_and_stores_nothing(group):
    for rack in ("a", "a", "a", "a", "b", "b", None):
        group.add_active(1, extra={"rack": rack})
    plan = group.plan(name=group.tag, steps=[QUICK], spread_by="extra.rack", max_parallel="50%", canary=2)
    assert [row["spread_value"] for row in plan["nodes"]] == ["a", "b", None, "a", "a", "b", "a"]
    assert [row["canary"] for row in plan["nodes"]] == [True] * 2 + [False] * 5
    assert (plan["uuid"], plan["max_parallel"], len(plan["warnings"])) == (None, 3, 1)
    group.api.refused(404, "GET", f"/rollouts/{group.tag}")
    assert group.plan(where="name=no-such-node", steps=[QUICK])["nodes"] == []


def test_only_the_plan_that_was_read_starts(group):
    group.add_active(1)
    body = {"where": group.where, "steps": [QUICK]}
    stale = group.plan(**body)["plan_tag"]
    group.api.refused(412, "POST", "/rollouts", body | {"plan_tag": stale, "steps": [HOLD]})
    group.add()
    group.api.refused(412, "POST", "/rollouts", body | {"plan_tag": stale})
    rollout = group.roll_out(plan_tag=group.plan(**body)["plan_tag"], **body)
    assert rollout.created["targets"] == ["pause", "cancel"]
    assert rollout.rests("done", succeeded=1, skipped=1)["targets"] == []


def test_a_plan_says_what_its_steps_do_to_a_server(site):
    racks = Racks(site, ["r1"])
    effects = racks.plan(steps=[racks.flash()])["effects"]
    assert effects == {"destroys_data": False, "stops_instance": True, "must_finish": True}
    assert racks.plan(steps=[step("no_such_step", "vendor")])["effects"] is None


def test_a_rollout_is_listed_announced_and_measured_without_its_secrets(site, group):
    first, second = group.add_active(2)
    secret = step("apply_configuration", "bios", settings=[{"name": "AdminPassword", "value": "open-sesame"}])
    rollout = group.roll_out(name=group.tag, steps=[HOLD, secret])
    site.api.refused(409, "POST", "/rollouts", {"name": group.tag, "where": group.where, "steps": [QUICK]})
    held(first)
    metrics = site.api.request("GET", "/metrics").text
    assert f'ironic_lite_rollout_nodes{{rollout="{group.tag}",status="pending"}} 1.0' in metrics
    assert group.tag in [found["name"] for found in site.api.get("/rollouts", state="running")["rollouts"]]
    page = site.api.get(f"{rollout.path}/nodes", limit=1)
    assert [row["name"] for row in page["nodes"] + site.api.get(page["next"])["nodes"]] == [first.name, second.name]
    first.send("unhold")
    held(second).send("abort")
    shown = rollout.rests("paused", succeeded=1, failed=1)
    events = events_of(site.api, shown)
    turns = ["node.start", "node.end", "node.start", "node.error"]
    assert [kind for kind, _ in events] == ["create.start", "create.end", *turns, "state_set.success"]
    assert (events[-2][1]["node_uuid"], events[-1][1]["previous_state"]) == (second.uuid, "running")
    assert "open-sesame" not in json.dumps([shown, rollout.created, events]) + site.service.log
    described = site.api.get("/openapi.json")["components"]["schemas"]["Rollout"]["properties"]
    assert described.keys() == shown.keys()


@pytest.mark.parametrize(
    "body",
    [
        {"steps": None},
        {"where": None},
        {"where": "name=no-such-node"},
        {"where": "nmae=x"},
        {"runbook": "any"},
        {"steps": None, "runbook": "no-such-runbook"},
        {"steps": None, "baseline": "no-such-baseline"},
        {"steps": []},
        {"name": "two words"},
        *({"max_parallel": value} for value in (0, "0%", "101%", "1.5%", "many", 1.5, True, 10**30)),
        {"spread_limit": 2},
        {"spread_by": "driver_info.ipmi_password"},
        {"spread_by": "traits"},
        {"canary": -1},
        {"hook_timeout": 5},
        {"window": {}},
        {"window": {"hours": "25:00-26:00"}},
        {"window": {"days": ["someday"]}},
        {"window": {"days": ["mon"], "timezone": "../../etc/passwd"}},
        {"before_url": "file:///etc/passwd"},
        {"before_url": f"http://127.0.0.1:{free_port()}/"},
        {"after_url": f"{NOBODY_LISTENS}@127.0.0.1:{free_port()}/"},
        {"after_url": f"http://127.0.0.1:{free_port()}\\@{NOBODY_LISTENS[7:]}/"},
        {"parallel": 2},
    ],
    ids=lambda body: next(reversed(body)),
)
def test_a_request_that_cannot_be_carried_out_is_refused(group, body):
    group.add()
    group.api.refused(400, "POST", "/rollouts", {"name": group.tag, "where": group.where, "steps": [QUICK]} | body)
    group.api.refused(404, "GET", f"/rollouts/{group.tag}")


def test_a_selection_past_the_limit_is_refused(group):
    for _ in range(21):
        group.add()
    assert "max_nodes" in group.api.refused(400, "POST", "/rollouts", {"where": group.where, "steps": [QUICK]})

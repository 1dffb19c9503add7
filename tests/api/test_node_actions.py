"""The routes that tell a client what is true of nodes, and what a request would do."""

from datetime import datetime

from ironic_lite import states
from ironic_lite.fleet import conditions
from tests.api.support import unique
from tests.steps import step


def actions(node):
    return {action["name"]: action for action in node.api.get(f"{node.path}/actions")["actions"]}


def cautions(action):
    return [caution["kind"] for caution in action["cautions"]]


def test_actions_have_the_guards_refusals_and_the_effects_of_the_steps_to_come(api):
    node = api.create_node(disable_power_off=True).make_active()
    node.go("service", "service hold", service_steps=[step("hold"), step("delete_configuration", "raid")])
    offered = actions(node)
    assert offered["power off"]["refusal"] == api.refused(
        409, "PUT", f"{node.path}/states/power", {"target": "power off"}
    )
    assert (offered["unhold"]["destroys_data"], offered["abort"]["destroys_data"]) == (True, False)
    assert [each["step"] for each in offered["unhold"]["steps"]] == ["delete_configuration"]
    assert cautions(offered["rebooting"]) == ["in use", "work running"]
    assert cautions(offered["abort"]) == cautions(offered["service"]) == ["in use", "steps dropped"]
    assert api.request("GET", f"{node.path}/actions").headers["ETag"] == api.request("GET", node.path).headers["ETag"]
    node.go("abort", "service failed")
    assert actions(node).keys() & {"abort", "unhold", "unservice"} == {"unservice"}


def test_every_state_that_a_failure_leads_to_is_a_failed_condition():
    for _, event, state in states.MACHINE:
        if event == "fail" and state != states.ENROLL:
            assert conditions.of({"provision_state": state, "maintenance": True}, has_failure=False) == "failed"


def test_the_overview_is_paged_and_keeps_a_failure_that_a_power_request_has_cleared(api):
    prefix = unique()
    failed, idle = api.create_node(name=f"{prefix}-1").make_active(), api.create_node(name=f"{prefix}-2")
    failed.go("service", "service hold", service_steps=[step("hold")])
    error = failed.go("abort", "service failed")["last_error"]
    failed.power("power off")
    first = api.get("/fleet/overview", where=f"name={prefix}-*", limit=1)
    rows = first["nodes"] + api.get(first["next"])["nodes"]
    assert [(row["uuid"], row["condition"], row["failure"], row["last_error"]) for row in rows] == [
        (failed.uuid, "failed", error, None),
        (idle.uuid, "idle", None, None),
    ]
    assert api.get(f"{failed.path}/explanation")["likely_cause"] == error


def test_changes_name_what_has_had_events_and_say_when_they_cannot(api):
    start = api.get("/fleet/changes")
    node = api.create_node()
    since = api.get("/fleet/changes", after=start["cursor"])
    assert (start["complete"], since["complete"]) == (False, True)
    assert node.uuid in since["nodes"] and "node" in since["resources"]
    assert node.uuid not in api.get("/fleet/changes", after=since["cursor"])["nodes"]
    assert not api.get("/fleet/changes", after=since["cursor"] + 10**9)["complete"]


def test_a_wait_shows_its_own_time_out_and_a_pause_its_end(api):
    def waiting_in(only_step):
        node = api.create_node().make_active()
        node.go("service", "service wait", service_steps=[only_step])
        [run] = api.get(f"{node.path}/runs", flow="service")["runs"]
        node.go("abort", "service failed")
        began = datetime.fromisoformat(run["steps"][0]["started_at"])
        times = (run["waiting_for"][name] for name in ("deadline", "resumes_at"))
        return [moment and round((datetime.fromisoformat(moment) - began).total_seconds()) for moment in times]

    assert waiting_in(step("pause", seconds=600)) == [None, 600]
    assert waiting_in(step("wait", power_state="power off", timeout=300)) == [300, None]

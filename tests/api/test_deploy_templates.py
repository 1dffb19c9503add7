from tests.api.support import events, new_trait, op
from tests.steps import step, steps_done


def template(api, *steps):
    return api.post("/deploy_templates", {"name": new_trait(), "steps": steps})["name"]


def node_with(api, traits, asked):
    node = api.create_node(instance_info={"traits": asked}).make_available()
    api.put(f"{node.path}/traits", {"traits": traits})
    return node


def test_templates_of_the_instances_traits_run_by_priority(api):
    early, late = template(api, step("pause", priority="200", seconds=0)), template(api, step("reboot", priority=10))
    unasked = template(api, step("hold", priority=50))
    node = node_with(api, [early, late, unasked, "CUSTOM_PLAIN"], [late, early, "CUSTOM_PLAIN"])
    node.go("active", "active")
    assert steps_done(node)[-3:] == ["pause", "deploy", "reboot"]


def test_the_requests_own_step_wins_and_settles_a_dispute(api):
    traits = [template(api, step("reboot", priority=priority)) for priority in (10, 20)]
    node = node_with(api, traits, traits)
    assert "disagree" in node.refuses(400, "active")
    node.go("active", "active", deploy_steps=[step("reboot", priority=150)])
    assert [name for name in steps_done(node) if name != "log_passthrough"] == ["reboot", "deploy"]


def test_a_deployment_that_cannot_follow_its_traits_is_refused(api):
    unknown = template(api, step("no_such", "bios", priority=10))
    node = node_with(api, [unknown], ["CUSTOM_LACKING"])
    assert "CUSTOM_LACKING" in node.refuses(400, "active")
    for asked, cause in ((unknown, "must be a list"), ([unknown], "bios.no_such")):
        node.patch(instance_info={"traits": asked})
        assert cause in node.refuses(400, "active")


def test_steps_are_checked_and_their_secrets_masked(api, service):
    path = f"/deploy_templates/{template(api, step('join', priority=50, password='hunter22'))}"
    api.refused(400, "PATCH", path, [op("add", "/steps/-", step("join", priority=60))])
    api.refused(400, "PATCH", path, [op("replace", "/steps/0/priority", -1)])
    patched = api.ok("PATCH", path, [op("replace", "/steps/0/priority", 70)])
    assert patched["steps"] == [step("join", priority=70, password="******")]
    assert patched in api.get("/deploy_templates", detail=True)["deploy_templates"]
    event, payload = events(service, patched["uuid"])[-1]
    assert (event, payload["ironic_object.data"]["steps"]) == ("baremetal.deploytemplate.update.end", patched["steps"])

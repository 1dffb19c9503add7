from tests.api.support import events, new_trait, op, unique
from tests.steps import step, steps_done

STEPS = [step("reboot") | {"order": 10}, step("pause", seconds=0) | {"order": "9"}, step("reboot") | {"order": 1}]


def test_a_runbook_runs_in_order_on_nodes_with_one_of_its_traits(api):
    name, trait, node = unique(), new_trait(), api.create_node()
    api.post("/runbooks", {"name": name, "steps": STEPS, "disable_ramdisk": True})
    node.go("manage", "manageable")
    assert "no traits" in node.refuses(400, "clean", runbook=name)
    api.put(f"/runbooks/{name}/traits", {"traits": [trait, "CUSTOM_OTHER"]})
    assert trait in node.refuses(400, "clean", runbook=name)
    api.put(f"{node.path}/traits/{trait}")
    node.refuses(400, "clean", runbook=name, clean_steps=[step("reboot")])
    node.refuses(404, "clean", runbook="no-such")
    node.go("clean", "manageable", runbook=name)
    assert steps_done(node) == ["reboot", "pause", "reboot"]
    node.go("provide", "available")
    node.go("active", "active")
    node.go("service", "active", runbook=name)
    assert steps_done(node)[-4:] == ["deploy", "reboot", "pause", "reboot"]


def test_before_1_112_the_name_is_the_trait(api):
    old, name = api.at("1.111"), new_trait()
    old.refused(400, "POST", "/runbooks", {"name": unique(), "steps": STEPS})
    assert "traits" not in old.post("/runbooks", {"name": name, "steps": STEPS})
    old.refused(404, "GET", f"/runbooks/{name}/traits")
    node = old.create_node()
    node.go("manage", "manageable")
    node.refuses(400, "clean", runbook=name)
    api.put(f"{node.path}/traits/{name}")
    api.at("1.91").refused(406, "PUT", f"{node.path}/states/provision", {"target": "clean", "runbook": name})
    node.go("clean", "manageable", runbook=name)
    assert len(steps_done(node)) == 3


def test_a_runbook_is_public_or_owned_and_keeps_its_secrets(api, service):
    body = {"name": unique(), "steps": [step("join", token="hunter22") | {"order": 1}], "owner": "one"}
    api.refused(400, "POST", "/runbooks", body | {"public": True})
    path = f"/runbooks/{api.post('/runbooks', body)['uuid']}"
    public = api.patch(path, public=True)
    assert (public["owner"], public["steps"][0]["args"]) == (None, {"token": "******"})
    api.refused(400, "PATCH", path, [op("add", "/owner", "two")])
    assert api.patch(path, owner="two", public=False)["owner"] == "two"
    stored = events(service, public["uuid"])
    assert stored[-1][0] == "baremetal.runbook.update.end"
    assert "hunter22" not in str(stored)

import pytest

PATH = "/inspection_rules"
LOG = [{"op": "log", "args": {"msg": "Inspecting {node.uuid}"}}]


@pytest.fixture(autouse=True)
def no_rules_left(api):
    yield
    api.delete(PATH)


def test_a_rule_needs_only_actions(api):
    rule = api.post(PATH, {"actions": LOG})
    defaults = {"conditions": [], "priority": 0, "phase": "main", "sensitive": False, "description": None}
    assert rule.items() >= (defaults | {"actions": LOG}).items()
    assert api.get(f"{PATH}/{rule['uuid']}") == rule
    assert api.get(PATH, detail=True, phase="main")["inspection_rules"] == [rule]
    assert set(api.get(PATH)["inspection_rules"][0]) == {"uuid", "priority", "phase", "description", "links"}


def test_rules_come_back_as_they_were_written(api):
    conditions = [{"op": "eq", "args": ["{inventory.system.product_name}", "{item}"], "loop": ["a"], "multiple": "any"}]
    loop = [{"path": "/driver_info/ipmi_address", "value": "{inventory[bmc_address]}"}]
    actions = [{"op": "set-attribute", "args": ["{item[path]}", "{item[value]}"], "loop": loop}]
    rule = api.post(PATH, {"conditions": conditions, "actions": actions})
    assert (rule["conditions"], rule["actions"]) == (conditions, actions)
    conditions = [{"op": "eq", "args": ["{{ inventory.cpu.count }}", 8]}]
    actions = [{"op": "set-attribute", "args": ["{{ /properties/cpu_model }}", "x"]}, {"op": "log", "args": ["x"]}]
    rule = api.patch(f"{PATH}/{rule['uuid']}", priority=200, conditions=conditions, actions=actions)
    assert (rule["priority"], rule["conditions"], rule["actions"]) == (200, conditions, actions)


def action(op, *args, **more):
    return {"actions": [{"op": op, "args": list(args), **more}]}


def condition(op, *args, **more):
    return {"actions": LOG, "conditions": [{"op": op, "args": list(args), **more}]}


@pytest.mark.parametrize(
    ("rule", "complaint"),
    [
        ({}, '"actions"'),
        ({"actions": []}, "actions"),
        *(({"actions": LOG, "priority": priority}, "priority") for priority in (-1, 10000, 5000.5)),
        ({"actions": LOG, "phase": "early"}, "phase"),
        (action("explode"), "must be one of"),
        (action("api-call", "http://127.0.0.1:1/"), "rules call no URL"),
        (action("log"), "takes the arguments msg, optionally level"),
        (action("log", "x", "loud"), '"level"'),
        (action("log", "{inventroy[cpu]}"), "a reference must start with"),
        (action("log", "{node.name!r}"), "a reference must start with"),
        (action("log", "{item}"), "a reference must start with"),
        (action("set-attribute", "/provision_state", "active"), 'cannot set "provision_state"'),
        (action("set-attribute", "{item}", "x", loop=["/extra/a", "/reservation"]), 'cannot set "reservation"'),
        (action("set-attribute", "/name", "two words"), "invalid name"),
        (action("del-port-attribute", "{ports[0][uuid]}", "/node_uuid"), 'cannot set "node_uuid"'),
        (action("add-trait", "fast"), "CUSTOM_"),
        (condition("!!eq", 1, 1), "the operator must be"),
        (condition("eq", 1), "two or more"),
        (condition("in-net", "{inventory[bmc_address]}", "nowhere"), '"subnet"'),
        (condition("matches", "x", "("), "not a regular expression"),
        (condition("matches", "x", "a" * 256), "at most 255"),
        (condition("matches", "x", "{inventory[hostname]}"), '"regex" can refer only'),
        (condition("matches", "x", "{item}", loop="{inventory[disks]}"), '"regex" can refer only'),
    ],
)
def test_a_wrong_rule_is_refused(api, rule, complaint):
    assert complaint in api.refused(400, "POST", PATH, rule)
    assert api.get(PATH)["inspection_rules"] == []


def test_a_patch_is_checked_too(api):
    path = f"{PATH}/{api.post(PATH, {'actions': LOG})['uuid']}"
    api.refused(400, "PATCH", path, [{"op": "replace", "path": "/actions/0/op", "value": "api-call"}])
    assert api.get(path)["actions"] == LOG


def test_older_versions_have_no_rules(api):
    api.at("1.95").refused(404, "GET", PATH)
    api.at("1.95").refused(405, "POST", PATH, {"actions": LOG})
    api.at("1.95").refused(405, "DELETE", PATH)


def test_one_rule_or_all_can_be_deleted(api):
    first, *others = (api.post(PATH, {"actions": LOG})["uuid"] for _ in range(3))
    api.delete(f"{PATH}/{first}")
    api.refused(404, "DELETE", f"{PATH}/{first}")
    assert [rule["uuid"] for rule in api.get(PATH)["inspection_rules"]] == others
    api.delete(PATH)
    assert api.get(PATH)["inspection_rules"] == []


def test_a_sensitive_rule_stays_hidden(api):
    rule = api.post(PATH, action("set-attribute", "/extra/code", "opensesame") | {"sensitive": True})
    path = f"{PATH}/{rule['uuid']}"
    listed = api.get(PATH, fields="actions,conditions")["inspection_rules"][0]
    for shown in (rule, api.get(path), listed, api.patch(path, priority=1)):
        assert (shown["conditions"], shown["actions"]) == (None, None)
    for undo in ({"op": "remove"}, {"op": "replace", "value": False}):
        assert "stays sensitive" in api.refused(400, "PATCH", path, [undo | {"path": "/sensitive"}])

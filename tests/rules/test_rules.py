import copy
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ironic_lite import errors, rules
from ironic_lite.api import node_fields
from ironic_lite.api.fields import Write
from ironic_lite.api.resources.ports import PORTS
from ironic_lite.rules import fields, references
from ironic_lite.rules.actions import ACTIONS
from ironic_lite.rules.operators import OPERATORS

MAC = "52:54:00:00:00:01"
INVENTORY = {
    "cpu": {"count": 8, "flags": ["vmx"]},
    "bmc_address": "192.0.2.7",
    "hostname": "{node.driver_info}",
    "disks": [{"name": "/dev/sda", "rotational": False}, {"name": "/dev/sdb", "rotational": True}],
    "system_vendor": {"manufacturer": "Acme Inc."},
}


def subject():
    node = {
        "name": "one",
        "provision_state": "inspecting",
        "driver_info": {"ipmi_password": "hunter22"},
        "properties": {"capabilities": "a:1,b:2"},
        "extra": {"old": 1},
        "traits": ["CUSTOM_OLD"],
    }
    port = {"uuid": "0" * 8 + "-0000" * 3 + "-" + "0" * 12, "address": MAC, "extra": {"old": 1}, "pxe_enabled": True}
    return rules.Subject(node, [port], copy.deepcopy(INVENTORY), {"old": 1})


def clause(op, *args, **more):
    return {"op": op, "args": list(args), **more}


def run(conditions=(), actions=(), sensitive=False):
    rules.check(conditions, actions)
    on = subject()
    return rules.run({"uuid": "R", "sensitive": sensitive, "conditions": conditions, "actions": actions}, on), on


@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        (clause("eq", "{inventory[cpu][count]}", 8), True),
        (clause("eq", "{inventory.cpu.count}", "8"), True),
        (clause("eq", ["{node.name}", "one", "two"]), False),
        ({"op": "eq", "args": {"values": [8.0, "8"], "force_strings": True}}, False),
        (clause("gt", "{inventory[cpu][count]}", "10"), False),
        (clause("lt", 4, "{inventory[cpu][count]}", 10), True),
        (clause("lt", "{inventory[absent]}", 10), False),
        (clause("one-of", "{inventory[cpu][count]}", ["4", "8"]), True),
        (clause("one-of", "vmx", "{inventory[cpu][flags]}"), True),
        (clause("in-net", "{inventory[bmc_address]}", "192.0.2.0/24"), True),
        (clause("in-net", "{inventory[bmc_address]}", "2001:db8::/32"), False),
        (clause("in-net", "{inventory[absent]}", "192.0.2.0/24"), False),
        (clause("matches", "{inventory[system_vendor][manufacturer]}", "Acme"), False),
        (clause("contains", "{inventory[system_vendor][manufacturer]}", "(?i)^acme"), True),
        (clause("matches", "{inventory[bmc_address]}", r"\d{3}(\.\d{1,3}){3}"), True),
        (clause("is-empty", "{inventory[absent]}"), True),
        (clause("is-empty", "{inventory[disks]}"), False),
        (clause("is-none", "{node.name.__class__}"), True),
        (clause("is-true", "{inventory[disks][-1][rotational]}"), True),
        (clause("is-false", "No"), True),
        (clause("is-false", "maybe"), False),
        (clause("contains", "{node.driver_info}", "hunter"), False),
        (clause("eq", "{node.driver_info[ipmi_password]}", "hunter22"), False),
    ],
)
def test_conditions_and_their_negations(condition, holds):
    assert run([condition])[0] == holds
    assert run([condition | {"op": f"! {condition['op']}"}])[0] != holds


@pytest.mark.parametrize(("multiple", "holds"), [("any", True), ("all", False), ("first", False), ("last", True)])
def test_loops(multiple, holds):
    assert run([clause("is-true", "{item[rotational]}", loop="{inventory[disks]}", multiple=multiple)])[0] == holds
    assert run([clause("matches", "{node.name}", "{item}", loop=["x", "o.e"], multiple=multiple)])[0] == holds


def test_actions():
    _, on = run(
        actions=[
            clause("set-attribute", "/extra/cpu/count", "{inventory[cpu][count]}"),
            clause("set-attribute", "{item[0]}", "{item[1]}", loop=[["name", "n{inventory[cpu][count]}"]]),
            clause("extend-attribute", "extra.tags", "{item}", True, loop=["a", "b", "a"]),
            clause("del-attribute", "/extra/old"),
            clause("del-attribute", "/extra/never/there"),
            clause("set-capability", "b", "{inventory[cpu][count]}"),
            clause("unset-capability", "a"),
            clause("add-trait", "HW_CPU_X86_VMX"),
            clause("remove-trait", "CUSTOM_OLD"),
            clause("set-port-attribute", MAC.replace(":", "-"), "/pxe_enabled", "False"),
            clause("del-port-attribute", "{ports[0][uuid]}", "/extra"),
            clause("extend-port-attribute", MAC, "/extra/tags", 1),
            clause("set-plugin-data", "a.b", "{{{node.name}}}"),
            clause("extend-plugin-data", "/seen", "{plugin_data[a][b]}"),
            clause("unset-plugin-data", "old"),
            clause("log", "{inventory[hostname]} {node.driver_info.ipmi_password}", "warning"),
        ]
    )
    assert on.node == subject().node | {
        "name": "n8",
        "extra": {"cpu": {"count": 8}, "tags": ["a", "b"]},
        "properties": {"capabilities": "b:8"},
        "traits": ["HW_CPU_X86_VMX"],
    }
    assert on.ports == [subject().ports[0] | {"pxe_enabled": False, "extra": {"tags": [1]}}]
    assert on.plugin_data == {"a": {"b": "{n8}"}, "seen": ["{n8}"]}
    # What a server reports is never read as a reference.
    assert on.messages == [("WARNING", "{node.driver_info} ******")]


@pytest.mark.parametrize(
    ("action", "complaint"),
    [
        (clause("set-attribute", "/extra/x", "{inventory[absent]}"), "refers to nothing"),
        (clause("set-attribute", "/extra/x", "{node.driver_info}"), "holds a secret"),
        (clause("set-attribute", "/name", "{inventory[system_vendor][manufacturer]}"), "invalid name"),
        (clause("set-attribute", "/properties/cpus", "many"), "not negative"),
        (clause("set-attribute", "{inventory[disks][0][name]}", "x"), 'cannot set "dev"'),
        (clause("extend-attribute", "/extra/old", 1), "only a list"),
        (clause("set-capability", "a", "x,boot_mode:bios"), "cannot have"),
        (clause("add-trait", "CUSTOM_{item}", loop=list(range(51))), "at most 50"),
        (clause("set-port-attribute", "52:54:00:00:00:02", "/extra/x", 1), "of this node"),
        (clause("set-plugin-data", "/a", ["{plugin_data}", "{plugin_data}"], loop=list(range(99))), "1 MiB"),
    ],
)
def test_an_action_that_cannot_run_says_why_unless_its_rule_is_sensitive(action, complaint):
    with pytest.raises(errors.Invalid, match=f"rule R failed in action 1: .*{complaint}"):
        run(actions=[action])
    with pytest.raises(errors.Invalid, match="action 1: the reason is withheld"):
        run(actions=[action], sensitive=True)


def test_rules_set_only_what_an_operator_can_patch():
    for noun, table in (("node", node_fields.FIELDS), ("port", PORTS.fields)):
        patchable = {field.name for field in table if field.write & Write.PATCH}
        assert set(fields.FIELDS[noun]) - {"*_interface"} <= patchable


WORDS = st.sampled_from(["{node}", "{item}", "{inventory[cpu]}", "{node.name}", "/extra/a", "/name", "/traits", MAC])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | WORDS | st.text("{}[].nodeitm/(", max_size=12),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=2),
    max_leaves=4,
)


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.sampled_from([*OPERATORS, *ACTIONS]), st.lists(VALUES, min_size=1, max_size=3), st.lists(VALUES, max_size=2))
def test_any_rule_ends_in_a_result_or_a_clear_error_and_leaves_the_state_alone(op, args, loop):
    clauses = [clause(op, *args, loop=loop)]
    conditions, actions = (clauses, []) if op in OPERATORS else ([], clauses)
    with suppress(errors.Invalid, errors.StepFailed):
        _, on = run(conditions, actions)
        assert (on.node["provision_state"], on.inventory) == ("inspecting", INVENTORY)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text("{}[].node"))
def test_doubled_braces_are_plain_text(text):
    assert references.expand(text.replace("{", "{{").replace("}", "}}"), {"node": {}}) == text

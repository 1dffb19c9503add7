"""Reading and editing the roles file, and what is left of a token when its maker changes."""

import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oslo_config import cfg
from oslo_policy.policy import Enforcer

from ironic_lite.access import editing, roles, tokens
from ironic_lite.access.policy_rules import list_rules
from ironic_lite.access.roles import Assignment

seeded = settings(derandomize=True, deadline=None, max_examples=100)
names = st.sampled_from(["no", "null", "007", "~", "a: b", "#x", "zoë"]) | st.text(min_size=1).filter(roles.is_name)
assignments = st.builds(Assignment, st.sampled_from(roles.ROLES), st.none() | names)


def test_names_stay_text():
    assert roles.parse("# Team\r\nno: {role: reader, project: 007}\r\n") == {"no": Assignment("reader", "007")}


@pytest.mark.parametrize(
    "text",
    [
        "ci: {role: admin, project: }",
        "ci: {role: admin, project: ''}",
        "ci: {role: admin, projet: lab}",
        "ci: {role: reader}\nci: {role: admin}",
        "ci: {role: [admin]}",
        "ci: {project: lab}",
        "ci: admin",
        "- ci",
        "[" * 5000,
    ],
)
def test_what_could_give_more_than_was_meant_is_refused(text):
    with pytest.raises(ValueError, match=r"line|YAML"):
        roles.parse(text)


@seeded
@given(st.text("ab:{}[]&*!,#- \n\"'role admin"))
def test_any_text_is_read_or_refused(text):
    try:
        assert all(assignment.role in roles.ROLES for assignment in roles.parse(text).values())
    except ValueError as error:
        assert "line" in str(error) or "YAML" in str(error)


@seeded
@given(
    st.sampled_from(["", "# Top\nno:\n  role: admin\n# Next\nb: {role: reader}  # Bo\n", '{"no": {"role": "admin"}}']),
    st.lists(st.tuples(names, st.none() | assignments), max_size=4),
)
def test_an_edit_changes_one_user_and_keeps_the_comments(original, edits):
    text, expected = original, roles.parse(original)
    for name, assignment in edits:
        text = editing.with_assignment(text, name, assignment)
        expected = {user: has for user, has in (expected | {name: assignment}).items() if has}
        assert roles.parse(text) == expected
    assert all(line in text for line in original.splitlines() if line.startswith("#"))


def test_by_the_default_policy_a_token_may_do_nothing_that_its_maker_or_its_role_may_not():
    options = cfg.ConfigOpts()
    options([], default_config_files=[], default_config_dirs=[])
    enforcer = Enforcer(options, rules={rule.name: rule.check for rule in list_rules()}, use_conf=False)
    enforcer.register_defaults(list_rules())
    rules = [name for name in enforcer.rules if name.startswith("baremetal:")]
    holders = ("node.owner", "node.lessee", "allocation.owner", "runbook.owner")

    def allowed(assignment):
        scope = {"project_id": assignment.project} if assignment.project else {"system_scope": "all"}
        caller = scope | {"roles": list(assignment.roles)}
        cases = itertools.product(rules, holders, ("a", "b"))
        return {case for case in cases if enforcer.enforce(case[0], {case[1]: case[2]}, caller)}

    everyone = [Assignment(role, project) for role in roles.ROLES for project in (None, "a", "b")]
    rights = {assignment: allowed(assignment) for assignment in everyone}
    # An administrator deletes any node by another rule.
    rights[roles.SYSTEM_ADMIN] |= {case for some in rights.values() for case in some if "self_owned" in case[0]}
    left = {(granted, maker): tokens.capped(granted, maker) for granted in everyone for maker in everyone}
    assert all(left[assignment, assignment] == assignment for assignment in everyone)
    for (granted, maker), capped in left.items():
        assert not capped or rights[capped] <= rights[granted] & rights[maker], (granted, maker)

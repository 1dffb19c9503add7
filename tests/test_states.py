from collections import deque

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ironic_lite import errors, guard, identifiers, states
from ironic_lite.objects import Node

ALL = list(states.MACHINE.states)
EVENTS = sorted({event for _, event, _ in states.MACHINE})


@pytest.mark.parametrize("start", ALL)
def test_every_state_leads_to_manageable(start):
    seen, queue = {start}, deque([start])
    while queue:
        state = queue.popleft()
        following = {states.follow(state, event) for event in EVENTS if states.can(state, event)} - seen
        seen |= following
        queue.extend(following)
    assert states.MANAGEABLE in seen


@pytest.mark.parametrize("state", ALL)
def test_a_state_can_time_out_or_takes_a_verb(state):
    assert states.can(state, "fail") == (state in states.RUNNING | states.WAITING)
    assert bool(states.verbs_from(state)) == (state not in states.RUNNING)


@settings(derandomize=True, max_examples=200)
@given(st.lists(st.integers(0, 59), max_size=40))
def test_no_walk_makes_a_used_node_available_without_cleaning(choices):
    state = states.ENROLL
    for choice in choices:
        events = [event for event in EVENTS if states.can(state, event)]
        before, state = state, states.follow(state, events[choice % len(events)])
        assert state != states.AVAILABLE or before == states.CLEANING


def test_a_refusal_names_the_ways_out():
    def ask(state, event):
        guard.require(guard.Situation(Node.new(provision_state=state), []), guard.requests.Verb(event))

    with pytest.raises(errors.Invalid, match="undeploy, abort, rescue, service, unservice"):
        ask(states.SERVICE_FAILED, "provide")
    with pytest.raises(errors.Conflict, match="busy"):
        ask(states.CLEANING, "manage")


@settings(derandomize=True, max_examples=100)
@given(st.binary(min_size=6, max_size=6))
def test_every_spelling_of_a_mac_is_one_address(address):
    spellings = [address.hex(":"), address.hex("-").upper(), address.hex(".", 2), address.hex()]
    assert {identifiers.mac_or_none(spelling) for spelling in spellings} == {address.hex(":")}
    assert identifiers.mac_or_none(address.hex(":") + "\n") is None
    assert identifiers.mac_or_none(address.hex(":")[:-3]) is None


@settings(derandomize=True, max_examples=100)
@given(st.uuids())
def test_every_spelling_of_a_uuid_is_one_identifier(uuid):
    spellings = [str(uuid).upper(), uuid.hex, uuid.urn, f"{{{uuid}}}"]
    assert {identifiers.uuid_or_none(spelling) for spelling in spellings} == {str(uuid)}
    assert identifiers.uuid_or_none(f"{uuid}\n") is None

"""What the caller may ask of a node now, and what each request would do. It is read from the database alone."""

import dataclasses
from collections.abc import Iterator
from typing import Any, NamedTuple

import sqlalchemy as sa

from ironic_lite import clock, db, guard, states
from ironic_lite.api.request import Request
from ironic_lite.api.resources import node_states, runs
from ironic_lite.api.resources.nodes import NODES
from ironic_lite.fleet import conditions
from ironic_lite.guard import consequences, requests
from ironic_lite.objects import Node
from ironic_lite.objects.runs import FlowName, Run

_VERBS = ("unhold", "unservice", "abort", "service")
_POWER_TARGETS = (states.POWER_ON, states.SOFT_POWER_OFF, states.SOFT_REBOOT, states.POWER_OFF, states.REBOOT)
# For so many seconds, whoever asks for a power change is told of the last one.
_RECENT = 300


class _Action(NamedTuple):
    name: str
    rules: list[str]
    request: requests.Verb | requests.Power | requests.Edit


def _candidates(node: Node) -> Iterator[_Action]:
    possible = states.verbs_from(node.provision_state)
    for verb in _VERBS:
        # After a failed service, abort is only an older name of unservice.
        if verb in possible and not (verb == "abort" and "unservice" in possible):
            rules = ["node:set_provision_state"]
            rules += ["node:service"] if node_states.is_servicing(node, verb) else []
            rules += ["node:set_provision_state:service_steps"] if verb == "service" else []
            yield _Action(verb, rules, requests.Verb(verb))
    for target in _POWER_TARGETS:
        yield _Action(target, ["node:set_power_state"], requests.Power(target))
    yield _Action("set_maintenance", ["node:set_maintenance"], requests.Edit({"maintenance"}))
    if node.maintenance:
        yield _Action("clear_maintenance", ["node:clear_maintenance"], requests.Edit({"maintenance"}))


def _recent_power_request(node: Node) -> list[consequences.Caution]:
    """A client that has lost the answer to its reboot must not take the server for one that has had none."""
    column = Run.table.c
    newest = sa.select(sa.func.max(column.id)).where(column.node_uuid == node.uuid, column.flow == FlowName.POWER)
    found = Run.find(column.id == db.query(newest)[0][0], column.created_at > clock.after(-_RECENT))
    return [
        consequences.Caution(
            consequences.CautionKind.RECENT_POWER_REQUEST,
            f"In the last {_RECENT // 60} minutes, {run.state.summary} has been accepted already.",
        )
        for run in found
    ]


def index(request: Request, node: Node) -> dict[str, Any]:
    """The reply has the node's ETag. With that in If-Match, a request acts only on the node as it is described here."""
    situation, target = guard.Situation.with_family(node), NODES.target(node.values())
    # A step's arguments are a part of the node's runs.
    hidden = {} if request.may("node:history:get", target) else {"args": None}
    recent_power_request = _recent_power_request(node)

    def render(action: _Action) -> dict[str, Any]:
        refusal, foreseen = guard.admit(situation, action.request), consequences.foresee(situation, action.request)
        cautions = [*foreseen.cautions, *(recent_power_request if action.name in _POWER_TARGETS else ())]
        return {
            "name": action.name,
            "refusal": refusal and node.scrub(refusal.reason),
            **foreseen.effects.as_dict(),
            "steps": [runs.render_step(step) | hidden for step in foreseen.steps],
            "cautions": [dataclasses.asdict(caution) for caution in cautions],
        }

    failure = conditions.failures([node.values()]).get(node.uuid)
    return {
        "node": NODES.show(request, node),
        "condition": conditions.of(node.values(), has_failure=bool(failure)),
        "failure": failure if request.may("node:get:last_error", target) else None,
        "has_instance": consequences.has_instance(node),
        "instance_down": consequences.why_instance_is_down(node),
        "actions": [
            render(action) for action in _candidates(node) if all(request.may(rule, target) for rule in action.rules)
        ],
    }


ROUTES = [NODES.item("GET", "/actions", index, "node:get")]

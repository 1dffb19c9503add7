"""What a node is doing, or why it has stopped. It is read from the database alone, so it needs no conductor."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from ironic_lite import clock, db, errors, guard, states
from ironic_lite.api.request import Request
from ironic_lite.api.resources.nodes import NODES
from ironic_lite.db.tables.nodes import history
from ironic_lite.fleet import conditions
from ironic_lite.guard import consequences
from ironic_lite.objects import Node, boot_progress
from ironic_lite.objects.runs import Wait, WaitKind
from ironic_lite.rpc import ring

_LAST_SIGHTING = (
    sa.select(history.c.created_at, history.c.event)
    .where(history.c.node_uuid == sa.bindparam("uuid"))
    .where(history.c.event_type.in_(("boot", "agent")), history.c.severity == "INFO")
    .order_by(history.c.id.desc())
    .limit(1)
)


@dataclass
class _Findings:
    facts: list[str] = field(default_factory=list)
    # What must be mended first comes first.
    causes: list[str] = field(default_factory=list)
    waiting_for: str | None = None
    deadline: datetime | None = None
    resumes_at: datetime | None = None


def explain(request: Request, node: Node) -> dict[str, Any]:
    situation, found = guard.Situation.with_family(node), _Findings()
    _progress(situation, found)
    is_served = _conductor(node, found)
    _wait(situation, found)
    _flags(node, found)
    if reason := consequences.why_instance_is_down(node):
        found.facts.append(f"Its instance is down: {reason}.")
    failure = conditions.failures([node.values()]).get(node.uuid)
    found.causes += dict.fromkeys(filter(None, (failure, node.last_error)))
    verbs = states.verbs_from(node.provision_state) if is_served else []
    return {
        "summary": node.scrub(" ".join(found.facts)),
        "waiting_for": found.waiting_for and node.scrub(found.waiting_for),
        "deadline": found.deadline,
        "resumes_at": found.resumes_at,
        "last_seen": _last_seen(node),
        "likely_cause": node.scrub(" ".join(found.causes)) or None,
        "verbs": [verb for verb in verbs if not guard.admit(situation, guard.requests.Verb(states.VERBS[verb].event))],
    }


def _since(moment: datetime) -> str:
    seconds = max(int((clock.now() - moment).total_seconds()), 0)
    for unit, length in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds // length} {unit}"
    return f"{seconds} s"


def _moment(seconds: float | None) -> datetime | None:
    return datetime.fromtimestamp(round(seconds), UTC) if seconds else None


def _sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:].rstrip('.')}."


def _progress(situation: guard.Situation, found: _Findings) -> None:
    node, run, state = situation.node, situation.provisioning, situation.node.provision_state
    line = f'Node {node.label} has been in "{state}" for {_since(node.provision_updated_at or node.created_at)}'
    if state in states.BUSY and node.target_provision_state:
        line += f', on its way to "{node.target_provision_state}"'
    found.facts.append(f"{line}.")
    if run and (step := run.current_step):
        found.facts.append(f"It is at step {run.state.cursor + 1} of {len(run.state.steps)}, {step.title}.")
        if step.effects.must_finish:
            found.facts.append("That step must finish, so the power cannot be cut meanwhile.")
    if run and run.state.abort_requested:
        found.facts.append("An abort takes effect when that step ends.")


def _conductor(node: Node, found: _Findings) -> bool:
    """Whether a running conductor serves the node."""
    if node.reservation in ring.Ring.current(fresh=bool(node.reservation)).alive:
        found.facts.append(f"Conductor {node.reservation} is working on it, and holds its lock.")
    elif node.reservation:
        found.facts.append(f"It is locked by conductor {node.reservation}, which is not running.")
        found.causes.append(
            f"Conductor {node.reservation} stopped while it held the lock. Any running conductor frees it "
            "at its next heartbeat, and the work goes on."
        )
    try:
        ring.conductor_for(node.uuid, node.driver, node.conductor_group)
    except (errors.Unavailable, errors.Invalid) as error:
        found.facts.append("No conductor can work on it.")
        found.causes.append(f"{error} Start one, or change the node's driver or conductor_group.")
        found.waiting_for = "a conductor" if node.active_runs else None
        return False
    return True


def _wait(situation: guard.Situation, found: _Findings) -> None:
    if found.waiting_for:
        return
    node, run = situation.node, situation.provisioning
    if situation.operation:
        found.waiting_for = f"{situation.operation.state.summary} to be carried out"
    elif node.is_held:
        found.waiting_for = "an operator"
        found.causes.append("Its steps asked for a hold, which never times out. Send unhold to go on.")
    elif run and (wait := run.state.waiting):
        found.waiting_for, advice = _awaited(node, wait)
        if advice:
            found.causes.append(_sentence(advice))
        if wait.kind is WaitKind.AGENT_ANSWER:
            found.causes.append("The server may have lost its power, which is not read while a run waits.")
        found.deadline, found.resumes_at = _moment(wait.fails_at), _moment(wait.resumes_at)
    if found.waiting_for:
        found.facts.append(f"It is waiting for {found.waiting_for}.")


def _awaited(node: Node, wait: Wait) -> tuple[str, str | None]:
    if wait.kind is WaitKind.AGENT_BOOT:
        # A download does not wake the run, so the boot may be further than the run knows.
        return boot_progress.next_sign(node)
    return wait.reason, boot_progress.advice_on_agent(node, answers=wait.kind is not WaitKind.AGENT_ANSWER)


def _flags(node: Node, found: _Findings) -> None:
    for flag, verbs in guard.verbs_barred_by(node).items():
        condition = "in maintenance" if flag == "maintenance" else flag
        reason = getattr(node, f"{flag}_reason")
        because = f" ({reason[:500].rstrip('.')})" if reason else ""
        found.facts.append(f"It is {condition}{because}, which rules out: {', '.join(verbs)}.")
    if node.maintenance and node.fault == "power failure":
        found.causes.append("Its BMC has stopped answering. Maintenance ends by itself when it answers again.")


def _last_seen(node: Node) -> str | None:
    with db.reading() as connection:
        seen = list(connection.execute(_LAST_SIGHTING, {"uuid": node.uuid}).tuples())
    if heartbeat := node.driver_internal_info.get("agent_last_heartbeat"):
        seen.append((datetime.fromisoformat(heartbeat), "The agent sent a heartbeat."))
    if not seen:
        return None
    moment, event = max(seen)
    return f"{_since(moment)} ago: {event}"


ROUTES = [NODES.item("GET", "/explanation", explain, "node:history:get")]

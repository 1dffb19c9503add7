"""What a node is doing, or why it has stopped. It is read from the database alone, so it needs no conductor."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from ironic_lite import clock, db, errors, states
from ironic_lite.api.request import Request
from ironic_lite.api.resources.nodes import NODES
from ironic_lite.conf import CONF
from ironic_lite.db.tables.nodes import history
from ironic_lite.objects import Node, sightings
from ironic_lite.rpc import ring

_LAST_SIGHTING = (
    sa.select(history.c.created_at, history.c.event)
    .where(history.c.node_uuid == sa.bindparam("uuid"))
    .where(history.c.event_type.in_(("boot", "agent")), history.c.severity == "INFO")
    .order_by(history.c.id.desc())
    .limit(1)
)
_TIMEOUT_OPTIONS = {
    "inspect": "inspect_wait_timeout",
    **{flow: f"{flow}_callback_timeout" for flow in ("clean", "service", "rescue")},
}
# A flag of the node, and the verbs that are refused while it is set.
_BARRED = {
    "protected": ("undeploy", "rebuild"),
    "retired": ("provide",),
    "maintenance": ("deploy", "rebuild", "rescue", "unrescue"),
}


@dataclass
class _Findings:
    facts: list[str] = field(default_factory=list)
    # What must be mended first comes first.
    causes: list[str] = field(default_factory=list)
    waiting_for: str | None = None
    deadline: datetime | None = None


def explain(request: Request, node: Node) -> dict[str, Any]:
    found = _Findings()
    _progress(node, found)
    is_served = _conductor(node, found)
    _wait(node, found)
    _flags(node, found)
    if node.last_error:
        found.causes.append(node.last_error)
    barred = {verb for flag, verbs in _BARRED.items() if getattr(node, flag) for verb in verbs}
    verbs = states.verbs_from(node.provision_state) if is_served and not node.power_request else []
    return {
        "summary": node.scrub(" ".join(found.facts)),
        "waiting_for": found.waiting_for and node.scrub(found.waiting_for),
        "deadline": found.deadline,
        "last_seen": _last_seen(node),
        "likely_cause": node.scrub(" ".join(found.causes)) or None,
        "verbs": [verb for verb in verbs if verb not in barred],
    }


def _since(moment: datetime) -> str:
    seconds = max(int((clock.now() - moment).total_seconds()), 0)
    for unit, length in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds // length} {unit}"
    return f"{seconds} s"


def _sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:].rstrip('.')}."


def _progress(node: Node, found: _Findings) -> None:
    state = node.provision_state
    line = f'Node {node.label} has been in "{state}" for {_since(node.provision_updated_at or node.created_at)}'
    if state in states.BUSY and node.target_provision_state:
        line += f', on its way to "{node.target_provision_state}"'
    found.facts.append(f"{line}.")
    if step := node.deploy_step or node.clean_step or node.service_step:
        info, flow = node.driver_internal_info, node.work.get("flow")
        place = f"{info.get(f'{flow}_step_index', 0) + 1} of {len(info.get(f'{flow}_steps', ()))}"
        found.facts.append(f"It is at step {place}, {step['interface']}.{step['step']}.")
    if node.work.get("abort"):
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
        found.waiting_for = "a conductor" if node.work or node.power_request else None
        return False
    return True


def _wait(node: Node, found: _Findings) -> None:
    if found.waiting_for:
        return
    if node.power_request:
        found.waiting_for = f'the power request "{node.power_request["target"]}" to be carried out'
    elif node.provision_state in states.HELD:
        found.waiting_for = "an operator"
        found.causes.append("Its steps asked for a hold, which never times out. Send unhold to go on.")
    elif notes := node.work.get("waiting"):
        found.waiting_for, advice = _awaited(node, notes["for"])
        if advice:
            found.causes.append(_sentence(advice))
        if limit := CONF.conductor[_TIMEOUT_OPTIONS.get(node.work["flow"], "deploy_callback_timeout")]:
            found.deadline = datetime.fromtimestamp(round(notes["alive_at"] + limit), UTC)
    if found.waiting_for:
        found.facts.append(f"It is waiting for {found.waiting_for}.")


def _awaited(node: Node, reason: str) -> tuple[str, str | None]:
    if any(str(sign) in reason for sign in sightings.OF_BOOT):
        # A download does not wake the engine, so the boot may be further than its note says.
        return sightings.next_of_boot(node)
    return reason.partition("; ")[0], sightings.advice_on_agent(node, answers=not reason.startswith(sightings.ANSWER))


def _flags(node: Node, found: _Findings) -> None:
    for flag, verbs in _BARRED.items():
        if getattr(node, flag):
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

"""Choosing a new rollout's nodes, and giving each its turn."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import msgspec

from ironic_lite import errors, redaction
from ironic_lite.api import selecting
from ironic_lite.api.request import Request
from ironic_lite.conf import CONF
from ironic_lite.fleet import (
    drift,
    fields,
    rollout_instances,
    rollout_limits,
    rollout_rights,
    rollout_spread,
    rollout_verdicts,
    selection,
)
from ironic_lite.fleet.rollout_verdicts import Go, Skip
from ironic_lite.objects import Node
from ironic_lite.objects.rollouts import Instance, Rollout, Status, Turn
from ironic_lite.objects.steps import RequestedStep, StepEffects
from ironic_lite.rpc import client

_NODES_AT_ONCE = 500
# Kinds of node whose conductors are asked about the steps, in a dry run.
_MOST_SAMPLES = 10
_SAMPLE_TIMEOUT = 5


@dataclass
class Plan:
    # In their order.
    turns: list[Turn] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    tag: str = ""
    # What the work does to a server. Only a dry run finds out, and it cannot always.
    effects: StepEffects | None = None


def plan(request: Request, rollout: Rollout, *, is_dry_run: bool) -> Plan:
    """It completes `rollout` too. Only a dry run skips the nodes that are unfit now: they may be fit at their turn."""
    selected = _select(request, rollout)
    turns = [
        Turn.new(rollout_uuid=rollout.uuid, node_uuid=node.uuid, node_name=node.name, status=Status.PENDING)
        for node in selected
    ]
    result = Plan()
    if rollout.spread_by:
        _spread(rollout.spread_by, selected, turns, result.warnings)
    if rollout.work.deploy:
        _give_instances(request, rollout.work.deploy.hostname, selected, turns)
    samples: dict[tuple[str, ...], tuple[Node, Turn]] = {}
    for node, turn in _with_nodes(rollout, turns):
        turn.progress.was_deployed = rollout_verdicts.is_deployed(node)
        if turn.status == Status.PENDING:
            _foresee(request, rollout, node, turn, is_dry_run)
        if turn.status == Status.PENDING and turn.action:
            samples.setdefault((node.driver, turn.action, *(step.step for step in turn.work.steps)), (node, turn))
    if is_dry_run:
        result.effects = _preview(rollout, list(samples.values()), result.warnings)
    result.tag = _tag(rollout, turns)
    pending = [turn for turn in turns if turn.status == Status.PENDING]
    pending = [pending[index] for index in rollout_limits.order([turn.spread_value for turn in pending])]
    result.turns = pending + [turn for turn in turns if turn.status == Status.SKIPPED]
    for position, turn in enumerate(result.turns, 1):
        turn.position = position
    for turn in pending[: rollout.canary] if is_dry_run else ():
        turn.canary = True
    rollout.pending, rollout.skipped = len(pending), len(turns) - len(pending)
    rollout.max_parallel = rollout_limits.parallelism(request.payload.get("max_parallel", 1), len(turns))
    return result


def _select(request: Request, rollout: Rollout) -> list[selection.Selected]:
    """With each node's value of the spread_by field, if there is one."""
    most = CONF.rollouts.max_nodes
    wanted = [selecting.field(request, rollout.spread_by)] if rollout.spread_by else []
    selected = selecting.nodes(request, rollout.selector, *wanted, limit=most + 1)
    if len(selected) > most:
        raise errors.Invalid(f"The selector matches more than {most} nodes ([rollouts] max_nodes). Narrow it.")
    for may_read in filter(None, map(selecting.viewer(request).read_check, wanted)):
        if not all(may_read(node.owner, node.lessee) for node in selected):
            raise errors.Forbidden(f"The policy withholds {rollout.spread_by} of some of these nodes from you.")
    return selected


def _spread(spread_by: str, selected: list[selection.Selected], turns: list[Turn], warnings: list[str]) -> None:
    for node, turn in zip(selected, turns, strict=True):
        if isinstance(node.values[0], list | dict):
            raise errors.Invalid(f"spread_by needs one value for each node, and {spread_by} of {turn.label} is a list.")
        turn.spread_value = rollout_spread.as_value(node.values[0])
    if missing := [turn.label for turn in turns if not turn.spread_value]:
        which = f"Node {missing[0]} has" if len(missing) == 1 else f"{len(missing)} nodes, such as {missing[0]}, have"
        warnings.append(f"{which} no {spread_by}. All nodes without one count as having the same.")


def _give_instances(
    request: Request, pattern: str | None, selected: list[selection.Selected], turns: list[Turn]
) -> None:
    by_identifier = {key: turn for turn in turns for key in (turn.node_name, turn.node_uuid)}
    for identifier, given in request.payload["deploy"].get("nodes", {}).items():
        if identifier not in by_identifier:
            raise errors.Invalid(f'deploy.nodes has "{identifier[:255]}", which the selector does not match.')
        if by_identifier[identifier].work.instance:
            raise errors.Invalid(f"deploy.nodes has node {identifier} twice: by its name and by its UUID.")
        if "hostname" in given and not rollout_instances.is_hostname(given["hostname"]):
            raise errors.Invalid(f'Node {identifier} would get "{given["hostname"]}", which is not a host name.')
        by_identifier[identifier].work.instance = msgspec.convert(given, Instance)
    if pattern:
        names = [name for name in rollout_instances.placeholders(pattern) if name != rollout_instances.INDEX]
        wanted = [selecting.field(request, name) for name in names]
        found = selection.values_of(wanted, [node.uuid for node in selected], selecting.viewer(request))
        for index, turn in enumerate(turns, 1):
            texts = [next(iter(fields.as_texts(value)), None) for value in found.get(turn.node_uuid, ())]
            values = (
                dict.fromkeys(names) | dict(zip(names, texts, strict=False)) | {rollout_instances.INDEX: str(index)}
            )
            instance = turn.work.instance = turn.work.instance or Instance()
            instance.hostname = instance.hostname or rollout_instances.fill_hostname(pattern, values, turn.label)
    for hostname, count in Counter(rollout_instances.hostname_of(turn).lower() for turn in turns).most_common(1):
        if count > 1:
            raise errors.Invalid(f"{count} nodes would get the host name {hostname}. Put {{name}} or {{index}} in it.")


def _with_nodes(rollout: Rollout, turns: list[Turn]) -> Iterator[tuple[Node, Turn]]:
    """With a baseline, each turn gets the steps that the node's stored facts call for."""
    for start in range(0, len(turns), _NODES_AT_ONCE):
        by_node = {turn.node_uuid: turn for turn in turns[start : start + _NODES_AT_ONCE]}
        remedies = drift.plan(rollout.work.baseline_snapshot, by_node) if rollout.work.baseline else {}
        for node_uuid, remedy in remedies.items():
            turn = by_node[node_uuid]
            turn.work.steps, turn.reason = msgspec.convert(remedy.steps, list[RequestedStep]), remedy.reason
            if remedy.is_final:
                turn.status = Status.SKIPPED
        yield from ((node, by_node[node.uuid]) for node in Node.find(Node.table.c.uuid.in_(by_node)))


def _foresee(request: Request, rollout: Rollout, node: Node, turn: Turn, is_dry_run: bool) -> None:
    verdict = rollout_verdicts.once_idle(node, rollout.work, turn)
    match rollout_rights.limit(verdict, request.principal, node, rollout, turn):
        case Go(action):
            turn.action = action
        case Skip(reason):
            turn.reason = reason
            if is_dry_run:
                turn.status = Status.SKIPPED


def _preview(rollout: Rollout, samples: list[tuple[Node, Turn]], warnings: list[str]) -> StepEffects | None:
    """Ask the nodes' conductors about the steps, so that a mistake in them shows before the rollout starts."""
    if rollout.work.deploy:
        return StepEffects(destroys_data=bool(samples), stops_instance=bool(samples))
    effects, is_known = list[StepEffects](), len(samples) <= _MOST_SAMPLES
    for node, turn in samples[:_MOST_SAMPLES]:
        # A baseline has no steps yet for a node whose facts are unknown.
        if not (steps := turn.steps_in(rollout)):
            is_known = False
            continue
        try:
            conductor = client.for_node(node, timeout=_SAMPLE_TIMEOUT)
            preview = conductor.preview_steps(node_uuid=node.uuid, flow=str(turn.action), steps=steps)
            effects += msgspec.convert(preview["steps"], list[StepEffects])
        except errors.Error as error:
            warnings.append(f"The steps could not start on node {node.label} now. {error}")
            is_known = False
    return StepEffects.combined(effects) if is_known else None


def _tag(rollout: Rollout, turns: list[Turn]) -> str:
    """A digest of what will be done to which nodes. Secrets are left out, since a digest lets one test guesses."""
    work = rollout.work
    nodes = [
        (turn.node_uuid, turn.action, turn.progress.was_deployed, turn.work.steps, rollout_instances.hostname_of(turn))
        for turn in turns
    ]
    shown = redaction.data(msgspec.json.decode(msgspec.json.encode([work.steps, work.baseline_snapshot, nodes])))
    return hashlib.sha256(msgspec.json.encode(shown, order="sorted")).hexdigest()

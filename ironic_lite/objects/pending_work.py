"""The stored work that a conductor takes up by itself, and that a paused one holds back."""

from collections.abc import Iterator

import sqlalchemy as sa
from msgspec import Struct

from ironic_lite import db
from ironic_lite.conf import CONF
from ironic_lite.db.tables.nodes import nodes
from ironic_lite.objects.aggregates import PrecacheRequest
from ironic_lite.objects.nodes import Node
from ironic_lite.objects.rollouts import Rollout, State
from ironic_lite.objects.runs import FlowName, Phase, Run


class PendingWork(Struct, kw_only=True):
    # "run", "rollout", "console", "precache" or "power sync".
    kind: str
    # Of the run, the rollout or the pre-caching request.
    uuid: str | None = None
    node_uuid: str | None = None
    node_name: str | None = None
    description: str
    may_destroy_data: bool = False

    @property
    def summary(self) -> str:
        """One line for people."""
        subject = self.node_name or self.node_uuid or self.uuid or "all nodes"
        line = f"{self.kind} of {subject}: {self.description}{'; MAY DESTROY DATA' if self.may_destroy_data else ''}"
        return "".join(character if character.isprintable() else " " for character in line)


def find() -> list[PendingWork]:
    return [*_runs(), *_rollouts(), *_consoles(), *_precaching(), *_power_sync()]


def _runs() -> Iterator[PendingWork]:
    for node in Node.find(nodes.c.active_runs != ""):
        for run in Run.active_on(node):
            steps = ", ".join(step.title for step in run.remaining_steps)
            what = run.state.summary or f"{run.flow} ({node.provision_state})"
            yield PendingWork(
                kind="run",
                uuid=run.uuid,
                node_uuid=node.uuid,
                node_name=node.name,
                description=f"{what}, with the steps {steps}" if steps else what,
                may_destroy_data=_may_destroy_data(run),
            )


def _may_destroy_data(run: Run) -> bool:
    if run.flow in (FlowName.DEPLOY, FlowName.UNDEPLOY):
        return True
    if run.flow in (FlowName.CLEAN, FlowName.SERVICE) and run.state.phase in (Phase.SET_UP, Phase.PLAN):
        # Its steps are not known yet.
        return True
    return any(step.effects.destroys_data for step in run.remaining_steps)


def _rollouts() -> Iterator[PendingWork]:
    for rollout in Rollout.find(Rollout.table.c.finished_at.is_(None)):
        # A node whose turn has begun goes on even if its rollout is paused.
        if left := rollout.running + (rollout.pending if rollout.state == State.RUNNING else 0):
            work = rollout.work
            steps = ", ".join(f"{step.interface}.{step.step}" for step in work.steps)
            what = "a deployment" if work.deploy else f"the baseline {work.baseline}" if work.baseline else steps
            yield PendingWork(
                kind="rollout",
                uuid=rollout.uuid,
                description=f"{rollout.name} ({rollout.state}), with {what} on {left} nodes",
                # What a step does is known only once a node's driver is asked, and cleaning takes a server over.
                may_destroy_data=True,
            )


def _consoles() -> Iterator[PendingWork]:
    for node in db.query(sa.select(nodes.c.uuid, nodes.c.name).where(nodes.c.console_enabled).order_by(nodes.c.id)):
        yield PendingWork(kind="console", node_uuid=node.uuid, node_name=node.name, description="open its console")


def _precaching() -> Iterator[PendingWork]:
    for request in PrecacheRequest.find():
        description = f"cache {len(request.images)} images on the aggregate {request.aggregate['name']}"
        yield PendingWork(kind="precache", uuid=request.uuid, description=description)


def _power_sync() -> Iterator[PendingWork]:
    if CONF.conductor.force_power_state_during_sync and CONF.conductor.sync_power_state_interval:
        description = "switch every server back to its recorded power state (force_power_state_during_sync)"
        yield PendingWork(kind="power sync", description=description)

"""Provision verbs, and questions about steps."""

from typing import Any

from ironic_lite import clock, errors, guard, states
from ironic_lite.conductor.endpoints.base import Endpoint, rpc
from ironic_lite.conductor.runs import accept, catalog, plan
from ironic_lite.conductor.runs.flows import FLOWS
from ironic_lite.objects.nodes import when_unlocked
from ironic_lite.objects.runs import FlowName, StepList
from ironic_lite.objects.steps import RequestedStep
from ironic_lite.rpc.calls import ProvisioningCalls, StepPreview


class Provisioning(Endpoint, ProvisioningCalls):
    @rpc
    def do_provision_action(
        self,
        *,
        node_uuid: str,
        event: str,
        steps: list[RequestedStep],
        disable_ramdisk: bool = False,
        configdrive: str | dict[str, Any] | None = None,
        rescue_password: str | None = None,
        allowed_templates: list[str] | None = None,
    ) -> None:
        request = accept.VerbRequest(event, steps, disable_ramdisk, configdrive, rescue_password, allowed_templates)
        self.scheduler.accept(node_uuid, lambda task: accept.verb(task, request))

    @rpc
    def do_node_service(
        self, *, node_uuid: str, event: str, steps: list[RequestedStep], disable_ramdisk: bool = False
    ) -> None:
        request = accept.VerbRequest(event, steps, disable_ramdisk)
        self.scheduler.accept(node_uuid, lambda task: accept.verb(task, request))

    @rpc
    def force_abort(self, *, node_uuid: str) -> None:
        # It needs no worker, so it works when every worker is stuck and the queue is full.
        when_unlocked(node_uuid, lambda: accept.forced_abort(self.tasks.shared(node_uuid)))

    @rpc
    def list_steps(self, *, node_uuid: str, flow: str) -> list[dict[str, Any]]:
        return catalog.describe(self.tasks.shared(node_uuid), flow)

    @rpc
    def preview_steps(self, *, node_uuid: str, flow: str, steps: list[RequestedStep]) -> StepPreview:
        task = self.tasks.shared(node_uuid)
        situation = guard.Situation.with_family(task.node, list(task.runs))
        # The run is never stored: it lets the drivers validate the steps as they would for a real request.
        task.begin_run(FlowName(flow), StepList(requested=steps))
        task.driver.require(*FLOWS[flow].needs)
        planned = plan.check(task, steps, disable_ramdisk=False)
        is_rebuild = flow == FlowName.DEPLOY and not states.can(task.node.provision_state, "deploy")
        refusal = guard.admit(situation, guard.requests.Verb("rebuild" if is_rebuild else flow, planned))
        return {
            "steps": [{"interface": step.interface, "step": step.step, **step.effects.as_dict()} for step in planned],
            "refusal": refusal.reason if refusal else None,
        }

    @rpc
    def ping(self) -> None:
        """The answer is all that the caller wants."""
        if self.scheduler.stopping.is_set():
            raise errors.Unavailable("This conductor is stopping.")

    @rpc
    def wake(self) -> None:
        self.scheduler.wake_by(clock.now())

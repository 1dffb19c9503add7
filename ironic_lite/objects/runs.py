"""A run: one piece of work on a node. It holds all that any conductor needs to go on, and stays as a record."""

import enum
import time
from datetime import datetime
from typing import Any, Self, TypeVar

import orjson
from msgspec import Struct
from oslo_context import context

from ironic_lite import clock, errors, redaction
from ironic_lite.db.tables.runs import runs
from ironic_lite.objects.base import Record
from ironic_lite.objects.nodes import Node
from ironic_lite.objects.steps import PlannedStep, RequestedStep, StepStatus

# Raise it with each change to RunState that an older conductor could misread, and migrate the stored runs.
FORMAT = 1
# The key of driver_internal_info that holds the time at which the last power request was done.
LAST_POWER_CHANGE = "last_power_state_change"
# Bytes of step arguments that a finished run keeps.
_KEPT_ARGUMENTS = 32 * 1024


class FlowName(enum.StrEnum):
    VERIFY = "verify"
    ADOPT = "adopt"
    INSPECT = "inspect"
    CLEAN = "clean"
    DEPLOY = "deploy"
    UNDEPLOY = "undeploy"
    SERVICE = "service"
    RESCUE = "rescue"
    UNRESCUE = "unrescue"
    POWER = "power"
    PASSTHRU = "passthru"
    ATTACH_MEDIA = "attach_media"


# An operation leaves the provision state alone. A node has at most one, beside at most one provisioning run.
OPERATIONS = frozenset({FlowName.POWER, FlowName.PASSTHRU, FlowName.ATTACH_MEDIA})


class Phase(enum.StrEnum):
    SET_UP = "set up"
    PLAN = "plan"
    STEPS = "steps"
    TEAR_DOWN = "tear down"
    CONCLUDE = "conclude"
    # The run has failed or was aborted, and is tidying up.
    RECOVER = "recover"
    FINISHED = "finished"


class Result(enum.StrEnum):
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    ABORTED = "aborted"


class WaitKind(enum.StrEnum):
    """What a run waits for. Code decides by this, and people read the sentence beside it."""

    AGENT_BOOT = "agent boot"
    # The agent has called, but takes no command.
    AGENT_ANSWER = "agent answer"
    AGENT_COMMAND = "agent command"
    AGENT_HEARTBEAT = "agent heartbeat"
    # The BMC is working on a change.
    BMC = "bmc"
    # The BMC refuses for now, or does not answer.
    BMC_BUSY = "bmc busy"
    CONDITION = "condition"
    DOWNLOAD = "download"
    POWER_STATE = "power state"
    SHUTDOWN = "shutdown"
    TIME = "time"
    OTHER = "other"


class Wait(Struct, kw_only=True, omit_defaults=True):
    """Times are as from time.time()."""

    kind: WaitKind
    # It completes "waiting for ...".
    reason: str
    since: float
    # The last sign of progress.
    alive_at: float
    # The run fails then, unless there is a further sign of progress.
    deadline: float | None = None

    @property
    def resumes_at(self) -> float | None:
        """The end of a pause. A pause counts as progress until then."""
        return self.alive_at if self.kind is WaitKind.TIME else None

    @property
    def fails_at(self) -> float | None:
        """A pause ends by itself, so it never reaches its deadline."""
        return None if self.resumes_at else self.deadline


class AgentIdentity(Struct, frozen=True):
    version: str | None
    # The versions of its hardware managers, in whatever form the agent gives them.
    managers: Any


class StepList(Struct, tag="steps", kw_only=True, omit_defaults=True):
    """What a deployment, a cleaning or a servicing was asked to run."""

    requested: list[RequestedStep] = []
    # The steps that have a priority of their own run too.
    automatic: bool = False
    # After a hold, the automatic steps that were still to come. They stay when the requested ones are replaced.
    kept: list[PlannedStep] | None = None
    # The agent that the steps were planned for, and how often it has changed.
    agent: AgentIdentity | None = None
    agent_changes: int = 0


class RescueRequest(Struct, tag="rescue"):
    password_hash: str


class PowerRequest(Struct, tag="power"):
    target: str
    timeout: int | None = None


class PassthruRequest(Struct, tag="passthru"):
    method: str
    arguments: dict[str, Any]


class MediaRequest(Struct, tag="media"):
    device_type: str
    image_url: str


RunRequest = StepList | RescueRequest | PowerRequest | PassthruRequest | MediaRequest
Request = TypeVar("Request", bound=RunRequest)


class RunState(Struct, kw_only=True, omit_defaults=True):
    phase: Phase = Phase.SET_UP
    # What was asked for. It may hold secrets, so it is dropped when the run finishes.
    request: RunRequest | None = None
    # What stays of a request that has no steps, such as the target of a power request.
    summary: str | None = None
    steps: list[PlannedStep] = []
    # The index of the step that is in progress, or comes next.
    cursor: int = 0
    # The notes of the current step or stage, whose form is that step's own.
    progress: dict[str, Any] = {}
    waiting: Wait | None = None
    # The run is to end when its current step does.
    abort_requested: bool = False
    # These are known from the RECOVER phase on.
    result: Result | None = None
    error: str | None = None
    # An abort may move the node to its failed state before the run has tidied up.
    end_is_reported: bool = False


class Run(Record, table=runs, noun="run"):
    VERSION = "1.1"

    node_uuid: str
    flow: str
    request_id: str | None
    user: str | None
    project: str | None
    finished_at: datetime | None
    format: int
    state: RunState

    @classmethod
    def for_caller(cls, node: Node, flow: FlowName, request: RunRequest | None, summary: str | None) -> Self:
        """A new run, not yet stored, on behalf of whoever made the current request."""
        caller = context.get_current()
        return cls.new(
            node_uuid=node.uuid,
            flow=flow.value,
            request_id=caller and caller.request_id,
            user=caller and caller.user_id,
            project=caller and caller.project_id,
            format=FORMAT,
            state=RunState(request=request, summary=summary),
        )

    @classmethod
    def active_on(cls, node: Node) -> list[Self]:
        """The node's unfinished runs. The node lists them, so an idle one costs no query."""
        found = [run for run_uuid in node.active_runs.split() for run in cls.find(uuid=run_uuid)]
        if any(run.format > FORMAT for run in found):
            raise errors.Unavailable(f"A newer release is working on node {node.label}. Finish the upgrade first.")
        return found

    @property
    def is_operation(self) -> bool:
        return self.flow in OPERATIONS

    def request_as(self, kind: type[Request]) -> Request:
        assert isinstance(self.state.request, kind), f"a {self.flow} run has no {kind.__name__}"
        return self.state.request

    @property
    def remaining_steps(self) -> list[PlannedStep]:
        """The step that is in progress, and those after it."""
        return self.state.steps[self.state.cursor :]

    @property
    def current_step(self) -> PlannedStep | None:
        """The step that has begun and not ended."""
        return next((step for step in self.remaining_steps[:1] if step.is_in_progress), None)

    def enter(self, phase: Phase) -> None:
        self.state.phase = phase
        self.forget_progress()

    def forget_progress(self) -> None:
        """The next step or stage must not find the notes of this one."""
        self.state.progress, self.state.waiting = {}, None

    def stop(self, result: Result, error: str) -> None:
        """Run no further step. What is left to do is to tidy up."""
        if step := self.current_step:
            step.status = StepStatus.FAILED if result is Result.FAILED else StepStatus.ABORTED
            step.finished_at = time.time()
        self.state.result, self.state.error = result, error
        self.enter(Phase.RECOVER)

    def finish(self) -> None:
        """Turn the run into a record, which holds no secret and is small."""
        self.enter(Phase.FINISHED)
        self.finished_at = clock.now()
        self.state.request, self.state.result = None, self.state.result or Result.SUCCEEDED
        room = _KEPT_ARGUMENTS
        for step in self.state.steps:
            if step.status is StepStatus.PENDING:
                step.status = StepStatus.SKIPPED
            if (size := len(orjson.dumps(step.args))) <= room:
                step.args, room = redaction.data(step.args), room - size
            elif step.args:
                step.args, step.args_dropped = {}, True

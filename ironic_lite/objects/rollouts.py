"""A rollout, and each node's turn in it. Together they hold all that any conductor needs to go on."""

import enum
from datetime import datetime
from typing import Any

from msgspec import Struct

from ironic_lite.db.tables.rollouts import rollout_turns, rollouts
from ironic_lite.objects.base import Record
from ironic_lite.objects.steps import RequestedStep


class State(enum.StrEnum):
    RUNNING = "running"
    PAUSED = "paused"
    DONE = "done"
    CANCELLED = "cancelled"


class PauseCause(enum.StrEnum):
    REQUEST = "request"
    FAILURES = "failures"
    CANARY = "canary"
    # The creator's login no longer holds.
    CREATOR = "creator"


class Status(enum.StrEnum):
    """Of a turn. A rollout has a column of the same name that counts each."""

    PENDING = "pending"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    SKIPPED = "skipped"


class Stage(enum.StrEnum):
    """Of a running turn, in their order."""

    # The steps are worked out and checked, so that no node is drained for nothing.
    CHECK = "check"
    BEFORE = "before"
    START = "start"
    RUN = "run"
    # The BMC is asked whether the node now matches the baseline.
    CONFIRM = "confirm"
    AFTER = "after"


class Action(enum.StrEnum):
    SERVICE = "service"
    CLEAN = "clean"
    DEPLOY = "deploy"
    REBUILD = "rebuild"


class Window(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """When nodes may start. Without days and hours, it is always open."""

    # The days on which it opens, as "mon".
    days: tuple[str, ...] = ()
    # As "22:00-06:00".
    hours: str | None = None
    timezone: str = "UTC"


class Instance(Struct, kw_only=True, omit_defaults=True):
    """What goes on a config drive."""

    hostname: str | None = None
    ssh_keys: list[str] | None = None
    user_data: str | None = None
    network_data: dict[str, Any] | None = None


class Deployment(Instance, kw_only=True, omit_defaults=True):
    """Here `hostname` is a pattern, from which each node's turn has been given its own."""

    image: str
    checksum: str | None = None
    instance_info: dict[str, Any] = {}
    rebuild: bool = False


class Work(Struct, kw_only=True, omit_defaults=True):
    """What a rollout does to each node: steps, which may come from a runbook; a baseline; or a deployment."""

    steps: list[RequestedStep] = []
    disable_ramdisk: bool = False
    runbook: str | None = None
    # A node needs one of these for the runbook.
    runbook_traits: list[str] = []
    baseline: str | None = None
    # The baseline as it was when the rollout was made.
    baseline_snapshot: dict[str, Any] = {}
    deploy: Deployment | None = None
    before_url: str | None = None
    after_url: str | None = None
    # Seconds for which a hook may answer "not yet", or not at all.
    hook_timeout: int = 1800


class NodeWork(Struct, kw_only=True, omit_defaults=True):
    """The part of the work that is one node's own."""

    # What a baseline needs on this node.
    steps: list[RequestedStep] = []
    instance: Instance | None = None


class Progress(Struct, kw_only=True, omit_defaults=True):
    # Whether the node was deployed in the plan that the creator saw.
    was_deployed: bool = False
    # The state in which the node was before it was cleaned.
    home_state: str | None = None
    stage_since: datetime | None = None
    # before_url may have been called, and after_url has not answered since.
    may_be_drained: bool = False
    # Only after_url is left, also if the turn is tried again.
    is_work_done: bool = False
    # How the turn ends once after_url has answered, and why.
    ending: Status = Status.SUCCEEDED
    ending_reason: str | None = None


class Rollout(Record, table=rollouts, noun="rollout"):
    VERSION = "1.0"

    name: str
    selector: str
    work: Work
    # An access.principals.Principal, which a higher layer declares.
    creator: dict[str, Any]
    owner: str | None
    request_id: str | None
    max_parallel: int
    spread_by: str | None
    spread_limit: int
    canary: int
    max_failures: int
    start_window: Window
    state: State
    pause_cause: PauseCause | None
    paused_reason: str | None
    finished_at: datetime | None
    pending: int
    running: int
    succeeded: int
    failed: int
    skipped: int
    accepted_failures: int
    succeeded_seconds: float

    @property
    def counts(self) -> dict[str, int]:
        return {status.value: getattr(self, status.value) for status in Status}

    def recount(self, before: Status, after: Status, turns: int = 1) -> None:
        """So many turns have changed their status."""
        setattr(self, before, getattr(self, before) - turns)
        setattr(self, after, getattr(self, after) + turns)


class Turn(Record, table=rollout_turns, noun="rollout turn"):
    VERSION = "1.0"

    rollout_uuid: str
    node_uuid: str
    node_name: str | None
    position: int
    spread_value: str
    work: NodeWork
    status: Status
    stage: Stage | None
    action: Action | None
    reason: str | None
    canary: bool
    attempt: int
    run_uuid: str | None
    started_at: datetime | None
    finished_at: datetime | None
    due_at: datetime | None
    revision: int
    progress: Progress

    @property
    def label(self) -> str:
        return self.node_name or self.node_uuid

    def steps_in(self, rollout: Rollout) -> list[RequestedStep]:
        return self.work.steps or rollout.work.steps

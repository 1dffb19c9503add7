"""A rollout and its turns as replies show them, without their secrets."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import msgspec
import sqlalchemy as sa

from ironic_lite import clock, db, redaction, schemas
from ironic_lite.access import policy
from ironic_lite.api import values
from ironic_lite.api.fields import Field
from ironic_lite.api.request import Request
from ironic_lite.api.resources import rollout_body
from ironic_lite.db.tables.nodes import nodes
from ironic_lite.fleet import hook_origins, rollout_changes, rollout_instances, rollout_limits, rollout_rights, windows
from ironic_lite.images.source import redact
from ironic_lite.objects.rollouts import Deployment, PauseCause, Rollout, State, Status, Turn, Window
from ironic_lite.objects.steps import RequestedStep

_TURNS = Turn.table.c
_WITHHELD = "The policy withholds the reason from you."
_ONLY_IN_REQUESTS = ("dry_run", "plan_tag")
_COUNTS = schemas.record({status.value: {"type": "integer"} for status in Status})
# What `rollout` gives, for the API's reference.
FIELDS = (
    *(Field(name, values.TIME) for name in ("created_at", "updated_at", "finished_at")),
    *(Field(name, values.TIME) for name in ("waiting_until", "estimated_end")),
    Field("uuid", values.UUID),
    Field("owner", values.TEXT),
    Field("created_by", values.OBJECT),
    Field("state", values.one_of(*(state.value for state in State))),
    Field("pause_cause", values.one_of(*(cause.value for cause in PauseCause))),
    Field("paused_reason", values.LONG_TEXT),
    Field("counts", values.Kind(_COUNTS)),
    Field("targets", values.set_of(values.one_of(*rollout_body.TARGETS), len(rollout_body.TARGETS))),
    Field("total", values.integer(0)),
    *(Field(name, key.kind) for name, key in rollout_body.KEYS.items() if name not in _ONLY_IN_REQUESTS),
)


def rollout(request: Request, found: Rollout) -> dict[str, Any]:
    """One that is not stored, as in a dry run, has no UUID and no links."""
    work, window, now = found.work, found.start_window, clock.now()
    creator, opening = rollout_rights.creator_of(found), windows.next_opening(window, now)
    as_stored = ("name", "owner", "state", "pause_cause", "paused_reason", "created_at", "updated_at", "finished_at")
    limits = ("max_parallel", "spread_by", "spread_limit", "canary", "max_failures")
    return {
        "uuid": None if found.is_new else found.uuid,
        **{name: getattr(found, name) for name in (*as_stored, *limits)},
        "where": found.selector,
        "counts": found.counts,
        "targets": [] if found.is_new else rollout_changes.useful_targets(found),
        "total": sum(found.counts.values()),
        "waiting_until": opening if found.state == State.RUNNING and found.pending and opening > now else None,
        "estimated_end": _estimate_end(found, now),
        "steps": _steps(work.steps),
        "disable_ramdisk": work.disable_ramdisk,
        "runbook": work.runbook,
        "baseline": work.baseline,
        "deploy": work.deploy and _deployment(work.deploy),
        "window": None if window == Window() else msgspec.structs.asdict(window),
        "before_url": _hook_url(work.before_url),
        "after_url": _hook_url(work.after_url),
        "hook_timeout": work.hook_timeout,
        "created_by": {"user": creator.user, "project": creator.project},
        "links": [] if found.is_new else request.links(f"rollouts/{found.uuid}")[:1],
    }


def _estimate_end(found: Rollout, now: datetime) -> datetime | None:
    if found.state != State.RUNNING or not found.succeeded:
        return None
    own = _TURNS.rollout_uuid == found.uuid
    started = [row[0] for row in db.query(sa.select(_TURNS.started_at).where(own, _TURNS.status == Status.RUNNING))]
    sizes = sa.select(sa.func.count()).where(own, _TURNS.status == Status.PENDING).group_by(_TURNS.spread_value)
    largest = max((row[0] for row in db.query(sizes)), default=0) if found.spread_by else 0
    return rollout_limits.estimate_end(found, now, started, largest)


def _steps(steps: list[RequestedStep]) -> list[dict[str, Any]] | None:
    return [redaction.data({"args": {}} | msgspec.to_builtins(step)) for step in steps] or None


def _hook_url(url: str | None) -> str | None:
    """Hooks often have their secret in the path, so only the origin is shown."""
    return url and f"{hook_origins.origin_of(url)}/{redaction.MASK}"


def _deployment(deployment: Deployment) -> dict[str, Any]:
    checksum = deployment.checksum
    return msgspec.structs.asdict(deployment) | {
        "image": redact(deployment.image),
        "checksum": redact(checksum) if checksum and "://" in checksum else checksum,
        "instance_info": redaction.data(deployment.instance_info),
        "network_data": redaction.data(deployment.network_data),
        "user_data": None if deployment.user_data is None else redaction.MASK,
    }


def turns(request: Request, of: Rollout, found: Sequence[Turn]) -> list[dict[str, Any]]:
    withheld = _withheld_errors(request, [turn.node_uuid for turn in found if turn.status == Status.FAILED])
    as_stored = ("position", "status", "stage", "action", "canary", "started_at", "finished_at")
    return [
        {
            "uuid": turn.node_uuid,
            "name": turn.node_name,
            **{name: getattr(turn, name) for name in as_stored},
            "reason": _WITHHELD if turn.node_uuid in withheld else turn.reason and redaction.text(turn.reason),
            "spread_value": turn.spread_value or None,
            "attempts": turn.attempt if turn.started_at else turn.attempt - 1,
            "run": turn.run_uuid,
            "steps": _steps(turn.work.steps),
            "hostname": rollout_instances.hostname_of(turn) if of.work.deploy else None,
        }
        for turn in found
    ]


def _withheld_errors(request: Request, node_uuids: list[str]) -> set[str]:
    """A run's error is as private as its node's last_error."""
    if not node_uuids or request.may("node:get:last_error"):
        return set()
    tenants = db.query(sa.select(*nodes.c["uuid", "owner", "lessee"]).where(nodes.c.uuid.in_(node_uuids)))
    readable = {row.uuid for row in tenants if request.may("node:get:last_error", policy.node_target(row._asdict()))}
    return set(node_uuids) - readable

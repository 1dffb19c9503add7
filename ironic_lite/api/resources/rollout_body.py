"""From the body of a request to a rollout that has no nodes yet."""

from typing import Any

import msgspec

from ironic_lite import errors, images, schemas
from ironic_lite.api import selecting, step_lists, values
from ironic_lite.api.request import Request
from ironic_lite.api.resources import baselines, runbooks
from ironic_lite.api.routing import Param
from ironic_lite.fleet import hook_origins, windows
from ironic_lite.images.source import is_local
from ironic_lite.objects.rollouts import Deployment, Rollout, State, Window, Work
from ironic_lite.objects.steps import RequestedStep

_MOST_PARALLEL = 10_000
_LONGEST_USER_DATA = 512 * 1024


def _parallel(value: int | str) -> int | str | None:
    text = str(value)
    number, highest = (text[:-1], 100) if text.endswith("%") else (text, _MOST_PARALLEL)
    if not (number.isascii() and number.isdigit() and len(number) < 10 and 1 <= int(number) <= highest):
        return None
    return text if text.endswith("%") else int(number)


_PARALLEL = values.Kind(
    {"type": ["integer", "string"], "description": f'a number from 1 to {_MOST_PARALLEL}, or from "1%" to "100%"'},
    _parallel,
)
_SHORT_TEXT = {"type": "string", "minLength": 1, "maxLength": 255}
_WINDOW = values.Kind(
    schemas.record(
        days={"type": "array", "minItems": 1, "maxItems": 7, "items": _SHORT_TEXT},
        hours=_SHORT_TEXT,
        timezone=_SHORT_TEXT,
    ),
    lambda given: windows.parse(**given),
)
_URL = values.text(8192, 1)
_INSTANCE: dict[str, Any] = {
    "hostname": _SHORT_TEXT,
    "ssh_keys": {"type": "array", "maxItems": 100, "items": {"type": "string", "minLength": 1, "maxLength": 16384}},
    "user_data": {"type": "string", "maxLength": _LONGEST_USER_DATA},
    "network_data": {"type": "object"},
}
_DEPLOY = values.Kind(
    schemas.record(
        {"image": _URL.definition},
        checksum=_URL.definition,
        instance_info={"type": "object"},
        rebuild={"type": "boolean"},
        # By a node's name or UUID.
        nodes={"type": "object", "additionalProperties": schemas.record(**_INSTANCE)},
        **_INSTANCE,
    )
)
KEYS = {
    "name": Param(values.NAME),
    "where": Param(selecting.WHERE),
    "steps": Param(step_lists.kind()),
    "disable_ramdisk": Param(values.BOOLEAN),
    "runbook": Param(values.text(255, 1)),
    "baseline": Param(values.text(255, 1)),
    "deploy": Param(_DEPLOY),
    "max_parallel": Param(_PARALLEL),
    "spread_by": Param(values.text(255, 1)),
    "spread_limit": Param(values.integer(1, _MOST_PARALLEL)),
    "canary": Param(values.integer(0)),
    "max_failures": Param(values.integer(0)),
    "window": Param(_WINDOW),
    "before_url": Param(_URL),
    "after_url": Param(_URL),
    "hook_timeout": Param(values.integer(1, 7 * 86400)),
    "dry_run": Param(values.BOOLEAN),
    "plan_tag": Param(values.text(64, 1)),
}
TARGETS = ("pause", "resume", "cancel", "retry")
_KINDS_OF_WORK = ("steps", "runbook", "baseline", "deploy")
# A key, and those of which it needs one.
_GOES_WITH = {
    "disable_ramdisk": ("steps",),
    "spread_limit": ("spread_by",),
    "hook_timeout": ("before_url", "after_url"),
}


def new_rollout(request: Request) -> Rollout:
    body = request.payload
    if sum(key in body for key in _KINDS_OF_WORK) != 1:
        raise errors.Invalid(f"A rollout needs exactly one of: {', '.join(_KINDS_OF_WORK)}.")
    for key, partners in _GOES_WITH.items():
        if body.get(key) and body.keys().isdisjoint(partners):
            raise errors.Invalid(f'"{key}" goes only with {" or ".join(partners)}.')
    for key in body.keys() & {"before_url", "after_url"}:
        hook_origins.require_allowed(body[key], key)
    work, where = Work(**_given(body, "before_url", "after_url", "hook_timeout", "disable_ramdisk")), body.get("where")
    if "baseline" in body:
        where, work.baseline_snapshot = baselines.for_rollout(request, body["baseline"], where)
        work.baseline = work.baseline_snapshot["name"]
    elif where is None:
        raise errors.Invalid('The key "where" is required. It selects the nodes, as in "name=web-*".')
    elif "runbook" in body:
        _take_runbook(request, work, body["runbook"])
    elif "deploy" in body:
        work.deploy = _deployment(body["deploy"])
    else:
        work.steps = msgspec.convert(body["steps"], list[RequestedStep])
    rollout = Rollout.new(
        selector=where,
        work=work,
        creator=msgspec.to_builtins(request.principal),
        owner=None if request.may("rollout:list_all") else request.caller.project_id,
        request_id=request.caller.request_id,
        start_window=body.get("window", Window()),
        state=State.RUNNING,
        **_given(body, "spread_by", "spread_limit", "canary", "max_failures"),
    )
    rollout.name = body.get("name") or f"rollout-{rollout.uuid[:8]}"
    return rollout


def _given(body: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: body[key] for key in keys if key in body}


def _take_runbook(request: Request, work: Work, identifier: str) -> None:
    """The rollout keeps a copy, so that every node gets the same steps."""
    runbook = runbooks.RUNBOOKS.load_reference(request, identifier, "runbook:use")
    work.runbook, work.disable_ramdisk = runbook.name, runbook.disable_ramdisk
    # One that was made before runbooks had traits is named after its trait.
    work.runbook_traits = runbook.traits or [runbook.name]
    work.steps = msgspec.convert(runbooks.steps_of(runbook), list[RequestedStep])


def _deployment(given: dict[str, Any]) -> Deployment:
    deployment = msgspec.convert(given, Deployment)
    for key, instead in (("image_source", "image"), ("image_checksum", "checksum"), ("configdrive", "user_data")):
        if key in deployment.instance_info:
            raise errors.Invalid(f'deploy.instance_info cannot have "{key}". Use deploy.{instead}.')
    for instance in (given, *given.get("nodes", {}).values()):
        if any("PRIVATE KEY" in key for key in instance.get("ssh_keys", ())):
            raise errors.Invalid("One of the SSH keys is a private key. Give the public one, from the .pub file.")
    # Only a conductor knows which of its files are open, so it judges those when the node's turn comes.
    if not any(map(is_local, (deployment.image, deployment.checksum or ""))):
        has_hash = "image_os_hash_value" in deployment.instance_info
        images.Source(deployment.image, deployment.checksum).validate(require_checksum=not has_hash)
    return deployment

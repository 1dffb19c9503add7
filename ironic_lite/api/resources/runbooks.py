"""Runbooks: lists of clean or service steps, approved for nodes by trait."""

from collections.abc import Mapping
from typing import Any

from ironic_lite import errors
from ironic_lite.access import policy
from ironic_lite.api import step_lists, values
from ironic_lite.api.collection import Collection
from ironic_lite.api.fields import IDENTITY, Field, Write
from ironic_lite.api.request import Request
from ironic_lite.db.tables.resources import runbooks
from ironic_lite.objects import Node
from ironic_lite.objects.step_lists import Runbook

# Before this version a runbook's name is its one trait.
TRAITS_SINCE = 112


class Runbooks(Collection[Runbook]):
    record = Runbook
    path = "/runbooks"
    key = "runbooks"
    rule = "runbook"
    since = 92
    names_since = 92
    fields = (
        *IDENTITY,
        Field("name", values.NAME, write=Write.ALWAYS, required=True, brief=True),
        Field("description", values.TEXT, TRAITS_SINCE, Write.ALWAYS),
        Field("steps", step_lists.kind(order_by="order"), write=Write.ALWAYS, required=True, secret=True),
        Field("disable_ramdisk", values.BOOLEAN, write=Write.ALWAYS),
        Field("traits", values.TRAITS, TRAITS_SINCE),
        Field("owner", values.TEXT, write=Write.ALWAYS, write_rule="runbook:update:owner"),
        Field("public", values.BOOLEAN, write=Write.ALWAYS, write_rule="runbook:update:public"),
        Field("extra", values.OBJECT, write=Write.ALWAYS),
    )

    def target(self, row: Mapping[str, Any]) -> dict[str, Any]:
        return {"runbook.owner": row["owner"]}

    def owned_by(self, project: str) -> Any:
        return (runbooks.c.owner == project) | runbooks.c.public

    def authorize(self, request: Request, rule: str, record: Runbook) -> None:
        super().authorize(request, "runbook:list" if rule == "runbook:get" and record.public else rule, record)

    def before_create(self, request: Request, record: Runbook) -> None:
        super().before_create(request, record)
        if policy.applies() and request.caller.system_scope != "all":
            project = request.caller.project_id
            if not project or record.public or record.owner not in (None, project):
                raise errors.Invalid("Without system scope, a runbook is private and belongs to the caller's project.")
            record.owner = project

    def check(self, request: Request, record: Runbook, changed: set[str]) -> None:
        if "name" in changed and request.version < TRAITS_SINCE:
            values.TRAIT.parse(record.name, f"name (before API version 1.{TRAITS_SINCE})")
        if "steps" in changed:
            step_lists.authorize(request, None, record.steps)
        if record.public and record.owner:
            if "owner" in changed:
                raise errors.Invalid("A runbook is either public or has an owner.")
            record.owner = None

    def approved_for(self, request: Request, node: Node, identifier: str) -> Runbook:
        runbook = self.load(request, identifier, "runbook:use")
        traits = runbook.traits if request.version >= TRAITS_SINCE else [runbook.name]
        if not traits:
            raise errors.Invalid(f"The runbook {runbook.name} has no traits, so it suits no node. Give it one.")
        if set(traits).isdisjoint(node.traits):
            raise errors.Invalid(
                f"The runbook {runbook.name} needs a node with the trait {' or '.join(traits)}, "
                f"which {node.label} lacks."
            )
        return runbook


def steps_of(runbook: Runbook) -> list[dict[str, Any]]:
    """As a request would list them."""
    ordered = sorted(runbook.steps, key=lambda step: step["order"])
    return [{key: value for key, value in step.items() if key != "order"} for step in ordered]


RUNBOOKS = Runbooks()
ROUTES = RUNBOOKS.routes(detail_path=False, too_old_to_write=errors.MethodNotAllowed)

"""The traits of nodes and of runbooks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import pecan

from ironic_lite import errors
from ironic_lite.api import app, values
from ironic_lite.api.collection import Collection
from ironic_lite.api.request import Request
from ironic_lite.api.resources import runbooks
from ironic_lite.api.resources.nodes import NODES
from ironic_lite.api.routing import Param, Route
from ironic_lite.objects import Node
from ironic_lite.objects.step_lists import Runbook

R = TypeVar("R", Node, Runbook)


@dataclass(frozen=True)
class _Traits(Generic[R]):
    of: Collection[R]

    def _edit(self, request: Request, record: R, change: Callable[[list[str]], list[str]]) -> None:
        def apply(current: R) -> None:
            current.traits = values.TRAITS.parse(list(dict.fromkeys(change(current.traits))), "traits")

        self.of.edit(request, record, apply)

    def show(self, request: Request, record: R) -> dict[str, Any]:
        return {"traits": record.traits}

    def replace(self, request: Request, record: R) -> None:
        self._edit(request, record, lambda _: request.payload["traits"])

    def clear(self, request: Request, record: R) -> None:
        self._edit(request, record, lambda _: [])

    def add(self, request: Request, record: R, trait: str) -> pecan.Response:
        values.TRAIT.parse(trait, "trait")
        self._edit(request, record, lambda traits: [*traits, trait])
        response = app.json_response(None, 204)
        response.headerlist.append(("Location", f"{request.base}/v1{self.of.path}/{record.uuid}/traits/{trait}"))
        return response

    def remove(self, request: Request, record: R, trait: str) -> None:
        if isinstance(record, Node) and trait not in record.traits:
            raise errors.NotFound(f"Node {record.label} has no trait {trait[:255]}.")
        self._edit(request, record, lambda traits: [kept for kept in traits if kept != trait])

    def routes(
        self, since: int, get: str, put: str, delete: str, too_old: dict[str, type[errors.Error]]
    ) -> list[Route]:
        def route(method: str, suffix: str, handler: Callable[..., Any], rule: str, **details: Any) -> Route:
            refusal, status = too_old.get(method, errors.NotFound), 200 if method == "GET" else 204
            return self.of.item(method, suffix, handler, rule, status, since=since, too_old=refusal, **details)

        return [
            route("GET", "/traits", self.show, get),
            route("PUT", "/traits", self.replace, put, body={"traits": Param(values.TRAITS, required=True)}),
            route("DELETE", "/traits", self.clear, delete),
            route("PUT", "/traits/{trait}", self.add, put, body={}),
            route("DELETE", "/traits/{trait}", self.remove, delete),
        ]


ROUTES = [
    *_Traits(NODES).routes(
        37,
        "node:traits:list",
        "node:traits:set",
        "node:traits:delete",
        {"GET": errors.NotAcceptable, "PUT": errors.MethodNotAllowed},
    ),
    *_Traits(runbooks.RUNBOOKS).routes(runbooks.TRAITS_SINCE, "runbook:get", "runbook:update", "runbook:update", {}),
]

"""Selectors in requests: they see only the caller's nodes, and only the fields that the caller may read."""

import functools
import itertools

from ironic_lite.access import policy
from ironic_lite.api import values
from ironic_lite.api.node_scope import ScopedNodes
from ironic_lite.api.request import Request
from ironic_lite.fleet import fields, selection, selectors
from ironic_lite.fleet.fields import Field, Source
from ironic_lite.objects.facts import Fact

WHERE = values.Kind(
    {"type": "string", "description": "a selector, such as name=web-*,extra.rack in (r1,r2)"},
    lambda text: selectors.parse(text).text,
)

_NODES = ScopedNodes()
_RULES_BY_SOURCE = {Source.FACT: ("node:facts:get",), Source.AGGREGATE: ("conductor:get", "aggregate:get")}
_RULES_BY_FACT: dict[str, tuple[str]] = {Fact.BIOS: ("node:bios:get",), Fact.FIRMWARE: ("node:firmware:get",)}


def _read_rules(wanted: Field) -> tuple[str, ...]:
    if wanted.source in _RULES_BY_SOURCE:
        return _RULES_BY_SOURCE[wanted.source] + _RULES_BY_FACT.get(wanted.root, ())
    rule = _NODES.by_name[wanted.root].read_rule
    return (rule,) if rule else ()


def _authorize(request: Request, wanted: Field) -> Field:
    """Refuse a field that the caller could not read even on a node of their own."""
    project = request.caller.project_id
    for rule in _read_rules(wanted):
        request.authorize(rule, policy.node_target({"owner": project, "lessee": project}))
    return wanted


def field(request: Request, name: str) -> Field:
    return _authorize(request, fields.parse(name))


def selector(request: Request, text: str | None) -> selectors.Selector:
    """None selects every node."""
    parsed = selectors.EVERY_NODE if text is None else selectors.parse(text)
    for term in parsed.terms:
        _authorize(request, term.field)
    return parsed


def viewer(request: Request) -> selection.Viewer:
    """It refuses a caller who may not list nodes."""
    scope = _NODES.scope(request)
    request.authorize("node:list" if scope else "node:list_all")

    def read_check(wanted: Field) -> selection.ReadCheck | None:
        rules = _read_rules(wanted)

        @functools.cache
        def may_read(owner: str | None, lessee: str | None) -> bool:
            return all(request.may(rule, policy.node_target({"owner": owner, "lessee": lessee})) for rule in rules)

        return may_read if rules and policy.applies() else None

    return selection.Viewer(scope, read_check)


def nodes(request: Request, text: str | None, *wanted: Field, limit: int | None = None) -> list[selection.Selected]:
    return list(itertools.islice(selection.select(selector(request, text), wanted, viewer(request)), limit))

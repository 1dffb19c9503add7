"""Appends to each page of reference/ what the code says today, as Markdown."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import listings
from oslo_config import cfg
from sphinx.application import Sphinx

from ironic_lite import conf, states
from ironic_lite.access import policy_rules
from ironic_lite.api import routing, values
from ironic_lite.api.collection import Collection
from ironic_lite.api.fields import Field, Write
from ironic_lite.api.routes import ROUTES
from ironic_lite.upstream.entries import EVERY_OTHER, Entry
from ironic_lite.upstream.node_keys import KEYS
from ironic_lite.upstream.options import DIFFERENT_DEFAULTS
from ironic_lite.upstream.options import OPTIONS as UPSTREAM_OPTIONS


def _text(plain: str) -> str:
    return re.sub(r"([\\`*_<>\[\]|])", r"\\\1", plain)


def _codes(names: Iterable[Any]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def _describe(schema: dict[str, Any]) -> str:
    if "enum" in schema:
        return _codes(schema["enum"])
    kind = schema.get("description") or schema.get("format") or schema.get("type") or "JSON"
    return _text(" or ".join(kind) if isinstance(kind, list) else kind)


def _field_row(field: Field, since: int) -> list[str]:
    written = {Write.NEVER: "", Write.CREATE: "create", Write.PATCH: "patch", Write.ALWAYS: "create, patch"}
    notes = [
        field.required and "Required.",
        field.brief and "In brief lists.",
        field.secret and "Secrets are masked.",
        field.read_rule and f"Read by `{field.read_rule}`.",
        field.write_rule and f"Patched by `{field.write_rule}`.",
    ]
    return [
        f"`{field.name}`",
        _describe(field.kind.definition),
        f"1.{max(field.since, since)}",
        written[field.write],
        " ".join(filter(None, notes)),
    ]


def _params(params: routing.Params, since: int) -> str:
    return ", ".join(
        f"`{name}`" + (" (required)" if param.required else "") + (f" (1.{param.since})" if param.since > since else "")
        for name, param in params.items()
    )


def _route(route: routing.Route) -> str:
    path = route.path if route.path in ("/", "/v1") else f"/v1{route.path}"
    facts = f"Answers {route.status}. Since 1.{route.since}."
    facts += " Needs no login." if route.public else ""
    facts += f" Rule `{route.rule}`." if route.rule else ""
    lines = [f"**`{route.method} {path}`**", f": {facts}"]
    if route.query:
        lines.append(f": Query: {_params(route.query, route.since)}")
    if isinstance(route.of, Collection) and route.handler == route.of.create:
        more = f", and {_params(route.of.create_keys, route.since)}" if route.of.create_keys else ""
        lines.append(f": Body: fields{more}")
    elif isinstance(route.of, Collection) and route.handler == route.of.update:
        lines.append(": Body: a JSON Patch of fields")
    elif isinstance(route.body, values.Kind):
        lines.append(f": Body: {_describe(route.body.definition)}")
    elif route.body:
        lines.append(f": Body: {_params(route.body, route.since)}")
    return "\n".join(lines)


def api() -> Iterator[str]:
    sections = defaultdict(list)
    for route in ROUTES:
        sections[route.path.split("/")[1] or "v1"].append(route)
    for name, routes in sorted(sections.items()):
        yield f"## {name}"
        for collection in dict.fromkeys(route.of for route in routes if isinstance(route.of, Collection)):
            if collection.path.split("/")[1] == name:
                rows = (_field_row(field, collection.since) for field in collection.fields)
                yield f"Fields of {collection.record.a_noun}:"
                yield _table(["Field", "Value", "Since", "Set by", "Notes"], rows)
        yield from map(_route, sorted(routes, key=lambda route: route.path))


def _default(option: cfg.Opt) -> str:
    # A default that depends on the machine has a sample_default.
    value = option.default if option.sample_default is None else option.sample_default
    if isinstance(value, dict):
        value = [f"{key}:{item}" for key, item in value.items()]
    if isinstance(value, list):
        value = ",".join(map(str, value))
    if value in (None, ""):
        return "unset"
    return f"`{str(value).lower() if isinstance(value, bool) else value}`"


def _option(option: cfg.Opt) -> str:
    facts = [option.type.type_name.removesuffix(" value").capitalize(), f"default {_default(option)}"]
    if choices := getattr(option.type, "choices", None):
        facts.append(f"one of {_codes(choice for choice in choices if choice is not None)}")
    for bound, words in (("min", "at least"), ("max", "at most")):
        if (limit := getattr(option.type, bound, None)) is not None:
            facts.append(f"{words} {limit}")
    return f"**`{option.dest}`**\n: {'; '.join(facts)}.\n" + (f": {_text(option.help)}" if option.help else "")


def options() -> Iterator[str]:
    groups = defaultdict(list)
    for group, declared in conf.list_options():
        groups[group] += declared
    for group, declared in sorted(groups.items()):
        yield f"## {_text(f'[{group}]')}"
        yield from map(_option, sorted(declared, key=lambda option: option.dest))


def _entries(entries: Sequence[Entry]) -> str:
    rows = []
    for entry in entries:
        names = "Every other option" if entry.names == (EVERY_OTHER,) else _codes(entry.names)
        support = entry.support.capitalize()
        if entry.harmless_values:
            support += f", unless it is {' or '.join(f'`{value}`' for value in entry.harmless_values)}"
        if entry.is_unsafe:
            support += ". The service does not start."
        rows.append((names, support, re.sub(r"([\[\]|])", r"\\\1", entry.explanation)))
    return _table(["Names", "Here", "Why, or what to do"], rows)


def upstream() -> Iterator[str]:
    yield "## Defaults that differ"
    yield _table(
        ["Option", "Difference"],
        ((f"`[{section}] {name}`", _text(text)) for (section, name), text in DIFFERENT_DEFAULTS.items()),
    )
    yield "## Keys of a node"
    for field, entries in KEYS.items():
        yield from (f"### `{field}`", _entries(entries))
    yield "## Options"
    for section, entries in UPSTREAM_OPTIONS.items():
        yield from (f"### `[{section}]`", _entries(entries))


def rules() -> Iterator[str]:
    groups = defaultdict(list)
    for rule in policy_rules.list_rules():
        groups[rule.name.split(":")[1] if ":" in rule.name else "Building blocks"].append(rule)
    for group, members in groups.items():
        yield f"## {group}"
        for rule in members:
            check = f"`{rule.check_str}`" if rule.check_str else "Anyone"
            yield f"**`{rule.name}`**\n: {check}" + ("\n: System scope only." if rule.scope_types == ["system"] else "")


def _transitions() -> list[tuple[str, str, str]]:
    """(state, event, next state), with a user's event spelt as its verb."""
    spellings = {verb.event: name for name, verb in states.VERBS.items()}
    return [(state, spellings.get(event, event), after) for state, event, after in states.MACHINE]


def _is_verb(state: str, event: str) -> bool:
    return event in states.verbs_from(state)


def _diagram(title: str, transitions: Iterable[tuple[str, str, str]]) -> str:
    arrows = defaultdict(list)
    for state, event, after in transitions:
        arrows[state, after, _is_verb(state, event)].append(event)
    lines = [
        "graph [bgcolor=white, pad=0.2, nodesep=0.35, ranksep=0.4]",
        'node [shape=box, style="rounded,filled", fontname=Helvetica, fontsize=12, height=0.35]',
        "edge [fontname=Helvetica, fontsize=11, arrowsize=0.7]",
    ]
    for state in dict.fromkeys(state for arrow in arrows for state in arrow[:2]):
        is_failure = state == states.ERROR or state.endswith("failed")
        colour = "#fde0dd" if is_failure else "#cfe3fb" if state in states.STABLE else "#f4f4f4"
        lines.append(f'"{state}" [fillcolor="{colour}"]')
    for (state, after, is_verb), events in arrows.items():
        style = "" if is_verb else ", style=dashed, color=gray45, fontcolor=gray35"
        label = "\\n".join(f" {event} " for event in events)
        lines.append(f'"{state}" -> "{after}" [label="{label}"{style}]')
    return "\n".join(["```{graphviz}", f":alt: {title}", "", "digraph {", *lines, "}", "```"])


def state_machine() -> Iterator[str]:
    """One drawing of everything is unreadable, so each kind of work has its own."""
    transitions = _transitions()
    detours = states.WAITING | states.HELD | {after for _, event, after in transitions if event == "fail"}
    detours -= states.STABLE - {states.ERROR}
    yield "## When all goes well"
    yield _diagram("Overview", (row for row in transitions if row[1] != "fail" and not {row[0], row[2]} & detours))
    for work in (state for state in states.MACHINE.states if state in states.RUNNING):
        own = {work} | {after for state, _, after in transitions if state == work and after in detours}
        rows = [row for row in transitions if row[0] in own or (row[2] == work and row[0] not in detours)]
        yield f"## {work.capitalize()}"
        yield _diagram(f"The transitions around {work}", rows)
    yield "## Every transition"
    yield _table(
        ["State", "Event", "Next state", "Sent by"],
        ([*(f"`{cell}`" for cell in row), "a user" if _is_verb(*row[:2]) else "the conductor"] for row in transitions),
    )


_PAGES = {
    "reference/api": api,
    "reference/options": options,
    "reference/policy": rules,
    "reference/upstream": upstream,
    "reference/states": state_machine,
    **listings.PAGES,
}


def _append(app: Sphinx, page: str, source: list[str]) -> None:
    if page in _PAGES:
        source[0] = "\n\n".join([source[0], *_PAGES[page]()])


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("source-read", _append)
    # Their files stay the same when the code changes.
    app.connect("env-get-outdated", lambda *_: list(_PAGES))
    return {"parallel_read_safe": True}

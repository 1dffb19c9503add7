"""Starting a rollout: show the plan, ask, create it, and watch it."""

import argparse
from collections.abc import Callable, Iterator
from typing import Any

from ironic_lite import errors
from ironic_lite.cli import command, output
from ironic_lite.cli.fleet import rollout_limits, rollout_watch
from ironic_lite.cli.terminal import printable
from ironic_lite.client.connection import Connection

# Before a question, so that the limits and the question stay on the screen.
_MOST_PLAN_ROWS = 30
_ACTIONS = {
    "service": "serviced",
    "clean": "cleaned",
    "deploy": "deployed, which overwrites the disk",
    "rebuild": "rebuilt, which overwrites the running system",
}
_EFFECTS = {
    "destroys_data": "destroys data",
    "stops_instance": "stops what runs on the server",
    "must_finish": "must not be cut short",
}


def describe_steps(steps: list[dict[str, Any]] | None) -> str:
    """As in "firmware.update(bios), bios.apply_configuration(BootDelay)"."""

    def describe(step: dict[str, Any]) -> str:
        settings = (step.get("args") or {}).get("settings")
        named = [each for each in settings if isinstance(each, dict)] if isinstance(settings, list) else []
        names = ", ".join(str(each.get("component") or each.get("name")) for each in named)
        return f"{step['interface']}.{step['step']}{f'({names})' if names else ''}"

    return ", ".join(map(describe, steps or ()))


def _limits(plan: dict[str, Any]) -> Iterator[str]:
    yield f"at most {output.counted(plan['max_parallel'], 'node')} at a time"
    if plan["spread_by"]:
        yield f"at most {plan['spread_limit']} for each {plan['spread_by']}"
    if plan["canary"]:
        yield f"the first {plan['canary']} must succeed before the rest start"
    yield f"it pauses at failure number {plan['max_failures'] + 1}"
    if plan["window"]:
        yield f"nodes start only in {' '.join(filter(None, map(output.as_text, plan['window'].values())))}"


def _print_plan(plan: dict[str, Any], most_rows: int | None) -> None:
    nodes, spread_by = plan["nodes"], plan["spread_by"]
    rows = [
        {
            "#": node["position"],
            "node": command.label(node),
            spread_by: node["spread_value"],
            "action": "skip" if node["status"] == "skipped" else node["action"],
            "steps": describe_steps(node["steps"]),
            "hostname": None if node["status"] == "skipped" else node["hostname"],
            "note": "; ".join(filter(None, ["canary" if node["canary"] else None, node["reason"]])),
        }
        # In a shortened plan, the nodes that will be changed matter most.
        for node in sorted(nodes, key=lambda node: node["status"] == "skipped")[:most_rows]
    ]
    names = ("#", "node", spread_by, "action", "steps", "hostname", "note")
    output.print_table(output.Table([name for name in names if name and any(row[name] for row in rows)], rows))
    if len(rows) < len(nodes):
        print(f"... and {len(nodes) - len(rows)} more. --dry-run lists them all.")
    actions = [node["action"] for node in nodes if node["status"] != "skipped"]
    outcomes = [f"{actions.count(action)} to be {word}" for action, word in _ACTIONS.items() if action in actions]
    if undecided := sum(action not in _ACTIONS for action in actions):
        outcomes.append(f"{undecided} to be decided at their turn")
    lines = {
        "Nodes": "; ".join([*outcomes, f"{len(nodes) - len(actions)} to be skipped"]),
        "Runbook": output.as_text(plan["runbook"]),
        "Steps": describe_steps(plan["steps"]),
        "Image": plan["deploy"] and plan["deploy"]["image"],
        "Effects": "; ".join(text for name, text in _EFFECTS.items() if (plan["effects"] or {}).get(name)),
        "Limits": "; ".join(_limits(plan)),
        "Before": plan["before_url"],
        "After": plan["after_url"],
    }
    print("", *(printable(f"{name + ':':9}{text}") for name, text in lines.items() if text), "", sep="\n")
    for warning in plan["warnings"]:
        output.say(f"Warning: {warning}")


def start(
    api: Connection,
    body: dict[str, Any],
    options: argparse.Namespace,
    prepare: Callable[[set[str]], None] = lambda node_uuids: None,
) -> int:
    """Gives the exit status. `options` has the flags of `rollout_limits.add_arguments`.

    `prepare` is called with the nodes that will be changed, once the plan is agreed and before the rollout is made.
    """
    body = rollout_limits.added_to(body, options)
    wants_only_plan = body.pop("dry_run", None)
    if not isinstance(wants_only_plan, bool | None):
        raise errors.Invalid('"dry_run" must be true or false.')
    is_dry_run = options.dry_run or wants_only_plan
    while True:
        plan = api.request("POST", "/rollouts", body | {"dry_run": True}).json()
        if not plan["nodes"]:
            raise errors.NotFound(f"No node matches {plan['where']}. `ironic-lite nodes` lists them all.")
        _print_plan(plan, None if is_dry_run else _MOST_PLAN_ROWS)
        to_change = [node for node in plan["nodes"] if node["status"] != "skipped"]
        if not any(node["steps"] or not plan["baseline"] for node in to_change):
            output.say("There is nothing to do, so no rollout was made.")
            return command.ExitStatus.SUCCESS
        if is_dry_run:
            return command.ExitStatus.SUCCESS
        if not options.yes:
            command.confirm(f"Start on {output.counted(len(to_change), 'node')}?")
        prepare({node["uuid"] for node in to_change})
        # The question may have stood for a long time, and only the plan that was read may start.
        agreed = {} if options.yes else {"plan_tag": plan["plan_tag"]}
        try:
            name = api.request("POST", "/rollouts", agreed | body).json()["name"]
            break
        except errors.PreconditionFailed:
            output.say("The plan has changed meanwhile.")
    print(f"Started the rollout {name}.", flush=True)
    return command.ExitStatus.SUCCESS if options.no_wait else rollout_watch.watch(api, name)

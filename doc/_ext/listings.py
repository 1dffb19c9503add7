"""Appends the commands, the hardware types and the steps to their pages of reference/, as Markdown."""

import inspect
import io
import multiprocessing
import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import redirect_stdout, suppress
from importlib.metadata import distribution
from typing import Any

from ironic_lite.cmd.main import main
from ironic_lite.conductor.runs.control_steps import ControlSteps
from ironic_lite.drivers.noop import Absent
from ironic_lite.drivers.steps import StepSpec, declared
from ironic_lite.kinds import INTERFACE_KINDS


def _help(words: list[str]) -> str:
    sys.argv = [*words, "--help"]
    os.environ["COLUMNS"] = "100"
    with redirect_stdout(io.StringIO()) as printed, suppress(SystemExit):
        main()
    if not printed.getvalue().startswith("usage:"):
        raise RuntimeError(f"{' '.join(words)} printed no help")
    return printed.getvalue()


def _command(words: list[str]) -> str:
    text = _help(words)
    # argparse indents the names of subcommands by exactly four spaces.
    names = re.findall(r"^    ([a-z][a-z-]*)(?:  |$)", text, re.MULTILINE)
    heading = f"{'#' * len(words)} {' '.join(words)}"
    return "\n\n".join([heading, f"```text\n{text}```", *(_command([*words, name]) for name in names)])


def commands() -> Iterator[str]:
    # oslo.config parses arguments only once in a process, so each command gets a fork of its own.
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        listing = pool.apply(_help, [["ironic-lite"]]).partition("commands:\n")[2]
        for name in sorted(re.findall(r"^  (\S+)", listing, re.MULTILINE)):
            yield pool.apply(_command, [["ironic-lite", name]])


def _plugins(group: str) -> dict[str, Any]:
    """Only ironic-lite's own, whatever other drivers are installed beside it."""
    entries = distribution("ironic-lite").entry_points.select(group=f"ironic_lite.hardware.{group}")
    return {entry.name: entry.load() for entry in entries if not entry.name.startswith("fake")}


def hardware_types() -> Iterator[str]:
    interfaces = {
        kind: distribution("ironic-lite").entry_points.select(group=f"ironic_lite.hardware.interfaces.{kind}")
        for kind in INTERFACE_KINDS
    }
    for name, hardware in sorted(_plugins("types").items()):
        yield f"## {name}"
        rows = ["| Kind | Interfaces |", "|---|---|"]
        for kind in INTERFACE_KINDS:
            names = {entry.load(): entry.name for entry in interfaces[kind]}
            rows.append(f"| {kind} | {', '.join(f'`{names[each]}`' for each in hardware().supported(kind, ()))} |")
        yield "\n".join(rows)


def _step(owner: type, name: str, spec: StepSpec, kind: str | None) -> str:
    """The definition of one step, without its title."""
    summary = (inspect.getdoc(getattr(owner, name)) or "").partition("\n\n")[0].replace("\n", " ")
    schema = spec.args.definition
    arguments = [
        f"`{argument}`" + (" (required)" if argument in schema.get("required", ()) else "")
        for argument in schema.get("properties", {})
    ]
    effects = [f"`{effect}`" for effect, holds in spec.effects(kind, None).as_dict().items() if holds]
    lines = [
        summary,
        "Priority: " + ", ".join(f"{priority} in {flow}" for flow, priority in spec.priorities.items()) + ".",
        arguments and f"Arguments: {', '.join(arguments)}.",
        effects and f"Effects: {', '.join(effects)}.",
    ]
    return "\n".join(f": {line}" for line in lines if line)


def steps() -> Iterator[str]:
    yield "## Any interface"
    for name, spec in declared(ControlSteps, "step_spec").items():
        yield f"**`{name}`**\n{_step(ControlSteps, name, spec, None)}"
    for kind in INTERFACE_KINDS:
        # A step that several interfaces share is shown once.
        offered_by = defaultdict(list)
        for interface_name, interface in _plugins(f"interfaces.{kind}").items():
            if not issubclass(interface, Absent):
                for name, spec in declared(interface, "step_spec").items():
                    offered_by[name, _step(interface, name, spec, kind)].append(f"`{interface_name}`")
        if offered_by:
            yield f"## {kind}"
        for (name, definition), interface_names in sorted(offered_by.items()):
            yield f"**`{kind}.{name}`**, of {', '.join(interface_names)}\n{definition}"


PAGES = {"reference/commands": commands, "reference/drivers": hardware_types, "reference/steps": steps}

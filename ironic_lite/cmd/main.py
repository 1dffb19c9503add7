"""The ironic-lite command."""

import argparse
import importlib
import os
import sys
from collections.abc import Callable

import ironic_lite

# command: "module:function" that takes its arguments, and what it does. Only the chosen one is imported.
_COMMANDS = {
    "init": ("cli.init.command:main", "ask a few questions, and write a safe set-up"),
    "audit": ("cli.audit:main", "print who changed what, and who was refused"),
    "user": ("cli.users:main", "add, change, remove and list the users of http_basic"),
    "serve": ("cmd.services:serve", "run the API and a conductor in one process"),
    "ramdisk": ("cli.ramdisk:main", "download or build the ramdisk in which the agent runs"),
    "demo": ("cmd.demo:main", "run the service with a simulated fleet, and deploy it"),
    "nodes": ("cli.fleet.nodes:main", "list or count the nodes that a selector selects"),
    "deploy": ("cli.fleet.deploy:main", "take many nodes to active with one image, within limits"),
    "rollout": ("cli.fleet.rollouts:main", "run steps across many nodes, within limits"),
    "baseline": ("cli.fleet.baselines:main", "say what firmware and settings servers should have, and mend drift"),
    "refresh": ("cli.fleet.refresh:main", "read the facts of many nodes from their BMCs now"),
    "discover": ("cli.discover.command:main", "find the BMCs in a range of addresses, and enrol their servers"),
    "watch": ("cli.watch:main", "print notifications as they happen"),
    "import": ("cli.importing:main", "enrol a fleet from a file, or copy it from a running Ironic"),
    "explain": ("cli.explain:main", "say what a node is doing or why it failed, and what leads on"),
    "doctor": ("cli.doctor:main", "check this installation, and say how to mend each fault"),
    "bmc": ("cli.bmc.command:main", "check what will work on a BMC, or record it for a bug report"),
    "backup": ("cli.backup:main", "copy the embedded database while it runs"),
    "restore": ("cli.restore:main", "check a backup, and put it in place"),
    "resume": ("cli.resume:main", "list the work that `serve --paused` holds back, and let it go on"),
    "secrets": ("cli.secrets:main", "encrypt the stored secrets, and rotate their key"),
    "completion": ("cli.completion:main", "print the script with which a shell completes commands and flags"),
}


def _load(command: str) -> Callable[[list[str]], object]:
    module, function = _COMMANDS[command][0].split(":")
    run: Callable[[list[str]], object] = getattr(importlib.import_module(f"ironic_lite.{module}"), function)
    return run


def main() -> None:
    if "_ARGCOMPLETE" in os.environ:
        from ironic_lite.cli import completion

        completion.answer_shell({name: summary for name, (_, summary) in _COMMANDS.items()}, _load)
    parser = argparse.ArgumentParser(
        prog="ironic-lite",
        description="A bare-metal provisioning service.",
        epilog="commands:\n" + "\n".join(f"  {name:12}{summary}" for name, (_, summary) in _COMMANDS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=ironic_lite.__version__)
    parser.add_argument("command", choices=_COMMANDS, metavar="command", help="see below; each takes --help")
    _load(parser.parse_args(sys.argv[1:2]).command)(sys.argv[2:])

"""Writing steps, and reading which ones ran."""

import re


def step(name, interface="deploy", priority=None, **args):
    return {"interface": interface, "step": name, "args": args} | ({} if priority is None else {"priority": priority})


def steps_done(node):
    """From the node's history, in order."""
    return [found[1] for line in node.history() if (found := re.fullmatch(r"The \w+ step \w+\.(\w+) is done\.", line))]


def agent_steps(server, since=0):
    return [event.split()[-1] for event in server.events[since:] if event.startswith("step ")]


def hardware_events(server, since=0):
    return [event for event in server.events[since:] if event.startswith(("power", "boot"))]

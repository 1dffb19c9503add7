"""Following a rollout until it comes to rest."""

import itertools
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from ironic_lite import errors
from ironic_lite.cli import command, output
from ironic_lite.cli.command import ExitStatus
from ironic_lite.cli.progress import Progress
from ironic_lite.client.connection import Connection

_LONGEST_POLL_GAP = 1.0
_MOST_RUNNING_ROWS = 12
# A baseline may skip thousands of nodes that match it already.
_MOST_SKIPS_SHOWN = 10


def describe_counts(rollout: dict[str, Any]) -> str:
    order = ("succeeded", "failed", "skipped", "running", "pending")
    return ", ".join(f"{rollout['counts'][name]} {name}" for name in order if rollout["counts"][name])


def _seconds_until(moment: str) -> float:
    return (datetime.fromisoformat(moment) - datetime.now(UTC)).total_seconds()


def _status_line(rollout: dict[str, Any]) -> str:
    parts = [describe_counts(rollout)]
    if rollout["state"] != "running":
        parts.append(f"{rollout['state']}, and the running nodes are finishing")
    elif rollout["waiting_until"]:
        parts.append(f"its window opens in {output.duration(_seconds_until(rollout['waiting_until']))}")
    elif rollout["estimated_end"]:
        parts.append(f"about {output.duration(_seconds_until(rollout['estimated_end']))} left")
    return "; ".join(parts)


class _Watcher:
    def __init__(self, api: Connection, rollout: dict[str, Any], progress: Progress) -> None:
        self._api, self._path, self._progress = api, f"/rollouts/{rollout['uuid']}", progress
        self._counts = {"failed": 0, "skipped": 0}
        self._failures_shown: set[tuple[str, int]] = set()
        self._skips_shown: set[str] = set()

    def until_at_rest(self) -> dict[str, Any]:
        gap, is_connected = 0.05, True
        while True:
            try:
                rollout: dict[str, Any] = self._api.request("GET", self._path).json()
                self._note_outcomes(rollout["counts"])
                if rollout["state"] != "running" and not rollout["counts"]["running"]:
                    return rollout
                self._show(rollout)
                is_connected = True
            except errors.Unavailable:
                # The rollout lives through a restart of the service, and so does this command.
                if is_connected:
                    self._progress.note("The service does not answer; trying again.", "yellow")
                is_connected = False
            time.sleep(gap := min(gap * 1.5, _LONGEST_POLL_GAP))

    def _nodes(self, status: str, most: int | None = None) -> Iterator[dict[str, Any]]:
        found = command.listing(self._api, f"{self._path}/nodes", "nodes", status=status, limit=most)
        return itertools.islice(found, most)

    def _note_outcomes(self, counts: dict[str, int]) -> None:
        for node in self._nodes("failed") if counts["failed"] != self._counts["failed"] else ():
            if (node["uuid"], node["attempts"]) not in self._failures_shown:
                self._failures_shown.add((node["uuid"], node["attempts"]))
                self._progress.note(f"{command.label(node)} failed: {node['reason']}", "red")
        for node in self._nodes("skipped", _MOST_SKIPS_SHOWN) if counts["skipped"] != self._counts["skipped"] else ():
            if node["uuid"] not in self._skips_shown and len(self._skips_shown) < _MOST_SKIPS_SHOWN:
                self._skips_shown.add(node["uuid"])
                self._progress.note(f"{command.label(node)} is skipped: {node['reason']}", "yellow")
        self._counts = counts

    def _show(self, rollout: dict[str, Any]) -> None:
        counts, status, details = rollout["counts"], _status_line(rollout), []
        waits = []
        if not counts["running"] and not rollout["waiting_until"]:
            waits = [node for node in self._nodes("pending", _MOST_RUNNING_ROWS) if node["reason"]][:1]
        status += "".join(f"; {command.label(node)} waits: {node['reason']}" for node in waits)
        if self._progress.is_live:
            details = [
                "  ".join(filter(None, (command.label(node), node["action"], node["stage"], node["reason"])))
                for node in self._nodes("running", _MOST_RUNNING_ROWS)
            ]
        done = rollout["total"] - counts["pending"] - counts["running"]
        change = (counts, rollout["state"], rollout["waiting_until"], [node["reason"] for node in waits])
        self._progress.update(done, rollout["total"], status, details, change)


def watch(api: Connection, identifier: str) -> int:
    """Gives the exit status."""
    rollout = api.request("GET", command.path_of("rollouts", identifier)).json()
    name = rollout["name"]
    try:
        with Progress() as progress:
            rollout = _Watcher(api, rollout, progress).until_at_rest()
    except KeyboardInterrupt:
        output.say(f"The rollout goes on in the service. See `rollout watch {name}` or `rollout pause {name}`.")
        return ExitStatus.INTERRUPTED
    print(f"The rollout {name} is {rollout['state']}: {describe_counts(rollout)}.", flush=True)
    has_failures = bool(rollout["counts"]["failed"])
    if rollout["state"] == "paused":
        output.say(rollout["paused_reason"] or "")
        output.say(f"`rollout resume {name}` goes on with the remaining nodes.")
    if has_failures and rollout["state"] != "cancelled":
        output.say(f"`rollout retry {name}` tries the failed nodes again.")
    if has_failures:
        return ExitStatus.FAILURE
    return ExitStatus.SUCCESS if rollout["state"] == "done" else ExitStatus.UNFINISHED

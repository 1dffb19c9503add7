"""The flags that every command which starts a rollout takes."""

import argparse
from typing import Any

from ironic_lite.cli import command

_KEYS = (
    *("max_parallel", "spread_by", "spread_limit", "canary", "max_failures"),
    *("before_url", "after_url", "hook_timeout"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    limits = parser.add_argument_group("limits")
    limits.add_argument("--max-parallel", metavar="N", help="nodes at a time, as a number or as in 10%%; default: 1")
    limits.add_argument("--spread-by", metavar="FIELD", help="one node at a time for each value, as of extra.rack")
    limits.add_argument("--spread-limit", metavar="N", type=int, help="so many for each value, instead of one")
    limits.add_argument("--canary", metavar="N", type=int, help="so many go first, and must succeed")
    limits.add_argument("--max-failures", metavar="N", type=int, help="pause at one more failure; default: 0")
    limits.add_argument("--days", help="start nodes only on these days, as in sat,sun")
    limits.add_argument("--hours", help="start nodes only in these hours, as in 22:00-06:00")
    limits.add_argument("--timezone", metavar="ZONE", help="of the days and hours, as in Europe/Berlin; default: UTC")
    limits.add_argument("--before-url", metavar="URL", help="is called before each node, to drain it")
    limits.add_argument("--after-url", metavar="URL", help="is called after each node, to check it")
    limits.add_argument("--hook-timeout", metavar="SECONDS", type=int, help='how long they may say "not yet"')
    command.add_yes(parser)
    parser.add_argument("--dry-run", action="store_true", help="show the whole plan, and start nothing")
    parser.add_argument("--no-wait", action="store_true", help="end at once, instead of showing the progress")


def added_to(body: dict[str, Any], options: argparse.Namespace) -> dict[str, Any]:
    """A rollout's body with the flags that were given. They count before what the body has, key by key."""
    body = body | {key: value for key in _KEYS if (value := getattr(options, key)) is not None}
    if isinstance(body.get("max_parallel"), str) and body["max_parallel"].isdecimal():
        body["max_parallel"] = int(body["max_parallel"])
    days = None if options.days is None else [day.strip() for day in options.days.split(",")]
    given = {"days": days, "hours": options.hours, "timezone": options.timezone}
    window = body.get("window") or {}
    if isinstance(window, dict) and any(value is not None for value in given.values()):
        body["window"] = window | {key: value for key, value in given.items() if value is not None}
    return body

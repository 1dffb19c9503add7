"""Changing one user in the files of http_basic. Comments and the other users' lines stay as they are."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import yaml

from ironic_lite.access import roles


def with_password(text: str, user: str, hashed: str | None) -> str:
    """The text of the password file with this hash for the user, or without the user."""
    kept = [line for line in text.splitlines() if line.strip().partition(":")[0] != user]
    return _joined([*kept, f"{user}:{hashed}"] if hashed else kept)


def with_assignment(text: str, user: str, assignment: roles.Assignment | None) -> str:
    """The text of the roles file with this assignment for the user, or without the user."""
    wanted = {name: kept for name, kept in roles.parse(text).items() if name != user}
    lines, new_lines = text.splitlines(), []
    if assignment:
        wanted[user] = assignment
        new_lines.append(_line(user, assignment))
    first = end = len(lines)
    if entry := roles.entries(text).get(user):
        key, value = entry
        # A mapping without braces ends only where the next one begins, after that one's comments.
        last = value if value.flow_style else value.value[-1][1]
        first, end = key.start_mark.line, last.end_mark.line + 1
    edited = _joined([*lines[:first], *new_lines, *lines[end:]])
    with suppress(ValueError):
        if roles.parse(edited) == wanted:
            return edited
    # The file does not have its users on lines of their own, as when it is JSON.
    comments = [line for line in lines if line.startswith("#")]
    return _joined([*comments, *(_line(name, kept) for name, kept in wanted.items())])


def _line(user: str, assignment: roles.Assignment) -> str:
    entry = {"role": assignment.role} | ({"project": assignment.project} if assignment.project else {})
    return yaml.safe_dump(
        {user: entry}, default_flow_style=None, sort_keys=False, allow_unicode=True, width=2000
    ).rstrip("\n")


def _joined(lines: list[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def read(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig") if path.exists() else ""


@contextmanager
def one_at_a_time(path: Path) -> Iterator[None]:
    """Two commands at once would lose one's edit. The lock is on the directory, because the file is replaced."""
    descriptor = os.open(path.resolve().parent, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)

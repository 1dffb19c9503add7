"""Changing one user in the files of http_basic. Comments and the other users' lines stay as they are."""

import fcntl
import os
import tempfile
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


def replace(path: Path, text: str) -> None:
    """The running service sees the old file or the new one, and never a part. A new file is its directory's owner's."""
    path = path.resolve()
    model = (path if path.exists() else path.parent).stat()
    mode = model.st_mode & 0o777 if path.exists() else 0o640
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fchmod(descriptor, mode)
            # Only root may give a file away, but a member of its group may keep that.
            with suppress(PermissionError):
                os.fchown(descriptor, model.st_uid if os.geteuid() == 0 else -1, model.st_gid)
            os.fsync(descriptor)
        Path(temporary).replace(path)
    finally:
        Path(temporary).unlink(missing_ok=True)


@contextmanager
def one_at_a_time(path: Path) -> Iterator[None]:
    """Two commands at once would lose one's edit. The lock is on the directory, because the file is replaced."""
    descriptor = os.open(path.resolve().parent, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)

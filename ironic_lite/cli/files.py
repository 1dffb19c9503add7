"""Replacing a file, so that a crash leaves either the old one or the new one."""

import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def copy_owner(source: Path, target: Path) -> None:
    """A command that somebody else runs must not lock the service's user out of a file."""
    found = source.stat()
    # Only root may give a file away, but a member of its group may keep that.
    with suppress(PermissionError):
        os.chown(target, found.st_uid if os.geteuid() == 0 else -1, found.st_gid)


def copy_access(source: Path, target: Path) -> None:
    """Give `target` the mode and the owner of `source`."""
    target.chmod(stat.S_IMODE(source.stat().st_mode))
    copy_owner(source, target)


def flush(path: Path) -> None:
    """Wait until a file, or the list of a directory's files, is on disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Give the path of a draft that nobody else can read. It takes the target's place if the block succeeds."""
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=f".{target.name}.") as directory:
        draft = Path(directory, target.name)
        yield draft
        flush(draft)
        draft.replace(target)
    flush(target.parent)


def replace_text(path: Path, text: str, *, mode_if_new: int) -> None:
    """A file that was there keeps its mode and its owner. A new one belongs to its directory's owner."""
    path = path.resolve()
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")
        if path.exists():
            copy_access(path, draft)
        else:
            draft.chmod(mode_if_new)
            copy_owner(path.parent, draft)

"""Replacing a file that the service needs, so that a crash leaves either the old one or the new one."""

import os
import stat
from pathlib import Path


def copy_owner(source: Path, target: Path) -> None:
    """A command that root runs must not lock the service's user out of a file. Only root can give a file away."""
    if os.geteuid() == 0:
        found = source.stat()
        os.chown(target, found.st_uid, found.st_gid)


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


def replace(new: Path, target: Path) -> None:
    flush(new)
    new.replace(target)
    flush(target.parent)

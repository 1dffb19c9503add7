"""Replacing a file that the service needs, so that a crash leaves either the old one or the new one."""

import os
import stat
from pathlib import Path


def copy_access(source: Path, target: Path) -> None:
    """Give `target` the mode and the owner of `source`. A command that root runs must not lock the service out."""
    found = source.stat()
    target.chmod(stat.S_IMODE(found.st_mode))
    os.chown(target, found.st_uid, found.st_gid)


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

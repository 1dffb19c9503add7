"""The directory of ramdisks' logs, which is kept within a size."""

import re
import threading
from collections import Counter
from contextlib import suppress
from pathlib import Path

from ironic_lite import clock, errors
from ironic_lite.conf import CONF

MIB = 2**20
MOST_FILES = 10_000
# So that a node that fails again and again does not push out the logs of all the others.
MOST_FILES_OF_NODE = 20

_NAME = re.compile(r"(?P<node>[0-9a-f-]{36})_(?P<time>\d{4}-\d\d-\d\d-\d{6})\.tar\.gz")
_lock = threading.Lock()


def store(node_uuid: str, bundle: bytes) -> Path:
    """Write one bundle of logs, after removing the oldest to make room for it.

    Raises TooLarge if it could never fit, and OSError if it cannot be written. No part of it is left then.
    """
    limit = CONF.agent.deploy_logs_max_size_mib
    if len(bundle) > limit * MIB:
        raise errors.TooLarge(f"The logs are larger than [agent] deploy_logs_max_size_mib ({limit} MiB).")
    directory = Path(CONF.agent.deploy_logs_local_path)
    path = directory / f"{node_uuid}_{clock.now():%Y-%m-%d-%H%M%S}.tar.gz"
    with _lock:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        _make_room(directory, node_uuid, limit * MIB - len(bundle))
        try:
            path.touch(mode=0o600)
            path.write_bytes(bundle)
        except OSError:
            path.unlink(missing_ok=True)
            raise
    return path


def _make_room(directory: Path, node_uuid: str, room: int) -> None:
    """Keep the newest files that fit beside a new one of this node. Files with other names are the operator's."""
    names = filter(None, (_NAME.fullmatch(path.name) for path in directory.iterdir()))
    kept, kept_of_node = 1, Counter([node_uuid])
    for name in sorted(names, key=lambda name: name["time"], reverse=True):
        path = directory / name[0]
        with suppress(FileNotFoundError):
            kept_of_node[name["node"]] += 1
            if kept_of_node[name["node"]] > MOST_FILES_OF_NODE:
                path.unlink()
                continue
            kept, room = kept + 1, room - path.stat().st_size
            if kept > MOST_FILES or room < 0:
                path.unlink()

"""The boot files that this conductor has written for each node, in directories that also hold other people's files."""

import json
import threading
from contextlib import suppress
from pathlib import Path

from ironic_lite import errors, images
from ironic_lite.conf import CONF
from ironic_lite.drivers import web_root

Content = str | images.Image

_locks = [threading.RLock() for _ in range(256)]


def lock(node_uuid: str) -> threading.RLock:
    return _locks[hash(node_uuid) % len(_locks)]


def nodes_with_files() -> set[str]:
    return {record.stem for record in _records().glob("*.json")}


def replace(node_uuid: str, files: dict[Path, Content]) -> None:
    """Write these, and remove the node's others. Each text must be of a format whose comments begin with #."""
    record, mark = _records() / f"{node_uuid}.json", f"# Written by ironic-lite for node {node_uuid}\n"
    with lock(node_uuid):
        obsolete = [path for path in map(Path, json.loads(web_root.read_text(record) or "[]")) if path not in files]
        if files:
            # Recorded first, so that a crash leaves no file that nobody will remove.
            web_root.write_text(record, json.dumps([str(path) for path in (*obsolete, *files)]))
        for path, content in files.items():
            if isinstance(content, str):
                web_root.write_text(path, content + mark)
            else:
                web_root.place(content, path, CONF.pxe.file_permission)
        for path in reversed(obsolete):
            _remove(path, node_uuid, mark)
        if files:
            web_root.write_text(record, json.dumps([str(path) for path in files]))
        else:
            record.unlink(missing_ok=True)


def _remove(path: Path, node_uuid: str, mark: str) -> None:
    is_image = path.parent.parent.name == node_uuid
    try:
        # A file that is named after a MAC may since have been written for another node.
        if is_image or mark in (web_root.read_text(path) or ""):
            path.unlink(missing_ok=True)
    except OSError as error:
        raise errors.Error(f"Conductor {CONF.host} cannot remove {path}: {error.strerror}.") from None
    if is_image:
        with suppress(OSError):
            path.parent.rmdir()
            path.parent.parent.rmdir()


def _records() -> Path:
    return Path(CONF.state_path, "boot-files")

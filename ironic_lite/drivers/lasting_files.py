"""URLs that last for as long as a node has the image in a drive. A BMC reads its ISO again at every power-on.

Each has a link of its own to the cached file, so the cache's eviction does not touch it. The node's record says which
are still in use, so a conductor can remove its copy after another conductor has ejected the image.
"""

import hashlib
import re
import secrets
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from ironic_lite import identifiers, images
from ironic_lite.conf import CONF
from ironic_lite.drivers import downloads, web_root
from ironic_lite.drivers.task import Task
from ironic_lite.objects import Node

DRIVES = ("cdrom", "disk", "floppy")
# In driver_internal_info: the drive of each URL, by a fingerprint of the URL's secret.
_IN_USE = "published_media"
_FILE_NAME = re.compile(r"[a-z]{1,20}\.[a-z]{3}")


@contextmanager
def url_for(task: Task, drive: str, image: images.Image, name: str) -> Iterator[str]:
    """The block gives the URL to the BMC. Only if it succeeds does the drive's earlier URL end."""
    node = task.node
    # It has the shape of a grant that never expires, so that whatever masks a grant masks this too.
    secret = f"{image.digest}-0-{secrets.token_hex(16)}"
    fingerprint = _fingerprint(secret)
    # Recorded first, or `remove_unused` could take the new file away.
    task.transaction(lambda: node.driver_internal_info.update({_IN_USE: _in_use(node) | {fingerprint: drive}}))
    try:
        if web_root.url():
            web_root.hide_listing(_root())
            web_root.hide_listing(_root() / node.uuid)
        web_root.place(image, _root() / node.uuid / secret / name, CONF.redfish.file_permission)
        directory = web_root.BMC_DIRECTORY if web_root.url() else "images"
        yield f"{downloads.base_for_bmc(node)}/{directory}/{node.uuid}/{secret}/{name}"
    except Exception:
        _end(task, [fingerprint])
        raise
    _end(task, [each for each, where in _in_use(node).items() if where == drive and each != fingerprint])


def release(task: Task, drives: Collection[str]) -> None:
    """These drives no longer hold an image from a conductor."""
    _end(task, [fingerprint for fingerprint, drive in _in_use(task.node).items() if drive in drives])


def find(node_uuid: str, secret: str, name: str) -> Path | None:
    """For the provisioning listener."""
    file = _root() / node_uuid / secret / name
    return file if downloads.GRANT.fullmatch(secret) and _FILE_NAME.fullmatch(name) and file.is_file() else None


def remove_unused() -> None:
    """Files of nodes that were deleted, or whose drives another conductor has emptied."""
    for directory in _root().glob("*-*-*-*-*"):
        if identifiers.uuid_or_none(directory.name):
            # The files are listed before the record is read, so one that is new meanwhile is not among them.
            secrets_here = _secrets_in(directory)
            if found := Node.find(uuid=directory.name):
                _remove(secrets_here, found[0])
            else:
                shutil.rmtree(directory, ignore_errors=True)


def _end(task: Task, fingerprints: Collection[str]) -> None:
    node = task.node

    def forget() -> None:
        left = {each: drive for each, drive in _in_use(node).items() if each not in fingerprints}
        node.driver_internal_info.pop(_IN_USE, None)
        node.driver_internal_info.update({_IN_USE: left} if left else {})

    if fingerprints:
        task.transaction(forget)
        _remove(_secrets_in(_root() / node.uuid), node)


def _remove(directories: list[Path], node: Node) -> None:
    for directory in directories:
        if _fingerprint(directory.name) not in _in_use(node):
            shutil.rmtree(directory, ignore_errors=True)


def _secrets_in(directory: Path) -> list[Path]:
    return list(directory.glob("*-0-*"))


def _in_use(node: Node) -> dict[str, str]:
    return dict(node.driver_internal_info.get(_IN_USE, {}))


def _fingerprint(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()[:16]


def _root() -> Path:
    if web_root.url():
        return web_root.path() / web_root.BMC_DIRECTORY
    return Path(CONF.image_cache.directory, "published")

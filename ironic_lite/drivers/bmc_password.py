"""Logging in to a BMC whose password is being changed.

During a rotation the node has two passwords, and only the BMC knows which one counts. A caller may also hold a copy of
the node from before the change. So a refused login is tried once more, with the other password that is stored.
"""

import threading
from collections.abc import Callable
from typing import TypeVar

import cachetools

from ironic_lite import errors
from ironic_lite.drivers.parameters import DriverInfo
from ironic_lite.objects import Node

T = TypeVar("T")

# By node, protocol and stored password: the password that is used in its place. Without this, each call would begin
# with a wrong login, and the BMC would lock the account.
_replacements: cachetools.LRUCache[tuple[str, str, str], str] = cachetools.LRUCache(4096)
_lock = threading.Lock()


def password_key(protocol: str) -> str:
    return f"{protocol}_password"


def pending_key(protocol: str) -> str:
    return f"{protocol}_pending_password"


def stored(node: Node, protocol: str) -> str:
    return DriverInfo(node).text(password_key(protocol), "")


def pending(node: Node, protocol: str) -> str:
    """The password that a rotation has chosen, and that the BMC may have taken. Empty if there is none."""
    return DriverInfo(node).text(pending_key(protocol), "")


def current(node: Node, protocol: str) -> str:
    """The password to log in with."""
    password = stored(node, protocol)
    with _lock:
        return _replacements.get((node.uuid, protocol, password), password)


def with_either(node: Node, protocol: str, call: Callable[[], T]) -> T:
    """`call` logs in with `current`. A refused login has carried nothing out, so it is safe to call again."""
    used = current(node, protocol)
    try:
        return call()
    except errors.BMCLoginRefused:
        if not (other := _other_password(node, protocol, used)):
            raise
    with _lock:
        _replacements[node.uuid, protocol, stored(node, protocol)] = other
    return call()


def _other_password(node: Node, protocol: str, refused: str) -> str | None:
    for latest in [] if node.is_new else Node.find(uuid=node.uuid):
        # A password that was stored for another BMC or user must not be sent to this one.
        keys = (f"{protocol}_address", f"{protocol}_username")
        if all(latest.driver_info.get(key) == node.driver_info.get(key) for key in keys):
            candidates = (pending(latest, protocol), stored(latest, protocol))
            return next((each for each in candidates if each and each != refused), None)
    return None

"""One firmware job at a time on a BMC that several nodes share, whichever conductors they are on.

A node stores its claim, and then looks for others. Of two that claim at once, at least one sees the other, and waits.
"""

import hashlib
import time

from ironic_lite import states
from ironic_lite.db import attachments
from ironic_lite.drivers.redfish.bmc import login_of
from ironic_lite.objects import Node


def _kind(node: Node) -> str:
    return f"flash-{hashlib.sha256(login_of(node).origin.encode()).hexdigest()[:24]}"


def acquire(node: Node, seconds: float) -> bool:
    """The claim lapses after `seconds`, and as soon as the node is no longer at work."""
    kind = _kind(node)
    if _is_held_by_another(node, kind):
        return False
    attachments.put(node.uuid, kind, {"until": time.time() + seconds})
    if _is_held_by_another(node, kind):
        release(node)
        return False
    return True


def release(node: Node) -> None:
    attachments.put(node.uuid, _kind(node), None)


def _is_held_by_another(node: Node, kind: str) -> bool:
    for uuid in set(attachments.holders(kind)) - {node.uuid}:
        claim = attachments.get(uuid, kind)
        is_at_work = any(other.provision_state in states.RUNNING | states.WAITING for other in Node.find(uuid=uuid))
        if claim and claim["until"] > time.time() and is_at_work:
            return True
    return False

"""Whether a node's agent is left running between one piece of work and the next."""

from ironic_lite.conf import CONF
from ironic_lite.drivers.parameters import DriverInfo
from ironic_lite.objects import Node

PROPERTIES = {"fast_track": "Whether the agent is left running, if not as [deploy] fast_track says. Optional."}


def is_enabled(node: Node) -> bool:
    return DriverInfo(node).flag("fast_track", CONF.deploy.fast_track)

"""What the API's resources need to know of policy."""

from ironic_lite.access.policy import applies, node_target
from ironic_lite.access.policy_rules import list_rules

__all__ = ["applies", "list_rules", "node_target"]

"""Reading the facts of a node's hardware from its BMC, and recording them with their events."""

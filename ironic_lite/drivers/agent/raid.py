from ironic_lite.drivers.interfaces import RAIDInterface


class AgentRAID(RAIDInterface):
    """The agent lists and runs the steps."""

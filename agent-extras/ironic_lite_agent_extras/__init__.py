"""Extra steps for ironic-python-agent. Only `manager` imports the agent."""

"""Work done by ironic-python-agent, in a ramdisk on the node."""

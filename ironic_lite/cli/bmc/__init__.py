"""`ironic-lite bmc`: commands that talk to one BMC, without a service."""

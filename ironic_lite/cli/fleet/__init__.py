"""The commands for many nodes at once. `ironic-lite` and `openstack baremetal` run the same code."""

"""A simulated Redfish BMC."""

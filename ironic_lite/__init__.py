"""A bare-metal provisioning control plane that speaks OpenStack Ironic's API."""

__version__ = "0.1.0"

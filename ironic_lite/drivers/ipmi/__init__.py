"""Servers whose BMC speaks IPMI 2.0."""

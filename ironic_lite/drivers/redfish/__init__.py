"""Servers whose BMC speaks Redfish."""

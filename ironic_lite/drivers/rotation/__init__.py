"""Giving a BMC a new password, without a moment at which the service cannot log in."""

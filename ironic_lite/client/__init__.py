"""Clients of the API, for the commands."""

"""Enrolling a fleet from a file or from a running Ironic. A client: it knows the service only by its API."""

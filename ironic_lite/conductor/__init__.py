"""The conductor: it holds leases on nodes, and does their work."""

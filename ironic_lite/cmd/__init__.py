"""Entry points: they parse, wire and start."""

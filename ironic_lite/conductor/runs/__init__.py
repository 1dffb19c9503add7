"""Runs: the engine that takes them forward, the flows that say what each kind does, and their steps."""

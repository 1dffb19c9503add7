"""Looking after many nodes at once: selectors, baselines and the planning of rollouts."""

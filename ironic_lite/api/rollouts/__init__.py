"""The parts of `resources/rollouts.py`: reading a request, planning its nodes, and rendering."""

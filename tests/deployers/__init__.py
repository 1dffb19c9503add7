"""The configurations that deployers write for upstream."""

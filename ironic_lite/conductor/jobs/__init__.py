"""Background work of a conductor."""

"""What becomes here of each option of upstream Ironic 39, and of each key that it reads in a node."""

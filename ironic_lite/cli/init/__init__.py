"""`ironic-lite init`: a safe first set-up."""

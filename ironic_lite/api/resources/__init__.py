"""A module for each resource. Each has ROUTES, which together are the route table."""

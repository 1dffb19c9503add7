"""`ironic-lite discover`: find the BMCs in a range of addresses, and enrol their servers."""

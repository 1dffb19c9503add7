"""Who a caller is, what it may do, and the record of what it did. The API and the conductors both use it."""

"""Hardware types, their interfaces, and the driver that is composed from them for each node."""

"""The kinds of hardware interface. Options, columns, API fields and entry-point groups derive from this."""

INTERFACE_KINDS = (
    "bios",
    "boot",
    "console",
    "deploy",
    "firmware",
    "inspect",
    "management",
    "network",
    "power",
    "raid",
    "rescue",
    "storage",
    "vendor",
)
INTERFACE_FIELDS = tuple(f"{kind}_interface" for kind in INTERFACE_KINDS)
# The fields of a node that decide which code drives it.
DRIVER_FIELDS = frozenset({"driver", *INTERFACE_FIELDS})

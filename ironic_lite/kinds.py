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

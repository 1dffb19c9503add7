"""Auto-discovery, and what the agent may do with an image."""

from oslo_config import cfg

OPTIONS: dict[str, list[cfg.Opt]] = {
    "auto_discovery": [
        cfg.BoolOpt(
            "enabled",
            default=False,
            help="Boot unknown servers into the inspection ramdisk, and enrol them from its report. "
            "Anything on the provisioning network can then create nodes.",
        ),
        cfg.StrOpt("driver", help="Driver of a discovered node, unless a rule sets another. Required for discovery."),
    ],
    "agent": [
        cfg.BoolOpt(
            "enable_bios_bootloader_install",
            default=False,
            help="Let the agent run the GRUB installer that is in a user's image, as root in the ramdisk. "
            "Partition images need this, also under UEFI, and so does software RAID under BIOS.",
        ),
    ],
}

"""Redfish BMCs, and booting from virtual media."""

from oslo_config import cfg

AUTH_TYPES = ("auto", "session", "basic")
TLS_VERSIONS = ("1.1", "1.2", "1.3")
FIRMWARE_TRANSFERS = ("auto", "url", "upload")

OPTIONS: dict[str, list[cfg.Opt]] = {
    "conductor": [
        cfg.StrOpt(
            "bootloader",
            help="URL of an EFI system partition image with GRUB, from which virtual-media ISOs start, "
            "for nodes whose driver_info has none.",
        ),
    ],
    "redfish": [
        cfg.StrOpt(
            "auth_type",
            default="auto",
            choices=AUTH_TYPES,
            help="How to log in to a BMC whose node does not say. With auto, by a session if the BMC gives one.",
        ),
        cfg.StrOpt("verify_ca", help="File or directory of the CAs that sign BMCs' certificates, if not public ones."),
        cfg.StrOpt(
            "tls_minimum_version",
            choices=TLS_VERSIONS,
            help="The oldest TLS version to accept from a BMC whose node does not say. While unset: 1.2.",
        ),
        cfg.StrOpt("tls_ciphers", help="The OpenSSL cipher list to offer to a BMC whose node does not say."),
        cfg.FloatOpt("connect_timeout", default=4, min=0.1, help="Seconds that a BMC gets to accept a connection."),
        cfg.FloatOpt("read_timeout", default=20, min=0.1, help="Seconds that a BMC gets to answer a read or a login."),
        cfg.FloatOpt("action_timeout", default=60, min=0.1, help="Seconds that a BMC gets to answer a change."),
        cfg.FloatOpt(
            "upload_timeout", default=1200, min=0.1, help="Seconds that a BMC gets to take a firmware upload."
        ),
        cfg.StrOpt(
            "firmware_transfer",
            default="auto",
            choices=FIRMWARE_TRANSFERS,
            help="How firmware reaches a BMC whose node does not say. With auto, the BMC fetches a URL if it can, "
            "and gets an upload otherwise.",
        ),
        cfg.IntOpt("connection_cache_size", default=10000, min=0, help="Idle BMC sessions that are kept for reuse."),
        cfg.IntOpt(
            "job_timeout",
            default=7200,
            min=1,
            help="Seconds that a BMC gets for one firmware image, one BIOS change or one RAID volume, "
            "reboots and silences included. It stands in for the flow's own time-out.",
        ),
        cfg.IntOpt(
            "apply_timeout",
            default=1200,
            min=1,
            help="Seconds after a reboot, or after the end of the BMC's task, within which a change must show.",
        ),
        cfg.IntOpt(
            "instance_media_lifetime",
            min=1,
            deprecated_for_removal=True,
            deprecated_reason="A BMC can now read an ISO for as long as it is in the drive.",
            help="It has no effect.",
        ),
    ],
}

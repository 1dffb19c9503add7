"""Network boot, the ramdisk and the agent in it."""

from oslo_config import cfg

DEFAULT_PORT = 6386

OPTIONS: dict[str, list[cfg.Opt]] = {
    "DEFAULT": [
        cfg.IPOpt(
            "my_ip",
            help="This conductor's address on the provisioning network. Setting it starts the "
            "provisioning listener, which booting machines need.",
        ),
    ],
    "provisioning": [
        cfg.PortOpt(
            "port",
            default=DEFAULT_PORT,
            help="Port of the provisioning listener. On a loopback address, the default gives way to a "
            "free port if it is taken.",
        ),
    ],
    "conductor": [
        cfg.StrOpt("deploy_kernel", help="URL of the agent's kernel, for nodes whose driver_info has none."),
        cfg.StrOpt("deploy_ramdisk", help="URL of the agent's ramdisk, for nodes whose driver_info has none."),
        *(
            cfg.StrOpt(f"{purpose}_{part}", help=f"URL of the {part} for {purpose}, if not the deploy one.")
            for purpose in ("service", "rescue")
            for part in ("kernel", "ramdisk")
        ),
    ],
    "pxe": [
        cfg.StrOpt(
            "kernel_append_params",
            default="nofb vga=normal",
            help="Added to the ramdisk's kernel command line, however it is booted.",
        ),
    ],
    "dhcp": [
        cfg.StrOpt(
            "dhcp_provider",
            default="none",
            choices=["none", "dnsmasq"],
            help="With dnsmasq, the conductor runs DHCP and TFTP on the interface that has my_ip.",
        ),
        cfg.ListOpt("dhcp_range", help="First and last address that dnsmasq hands out."),
        cfg.IPOpt("router", help="Gateway that dnsmasq announces; none while unset."),
        cfg.ListOpt("dns_servers", default=[], help="Name servers that dnsmasq announces."),
        cfg.ListOpt(
            "ipxe_paths",
            default=["/usr/lib/ipxe", "/usr/share/ipxe"],
            help="Directories to search for the iPXE programs that TFTP serves.",
        ),
    ],
    "deploy": [
        cfg.StrOpt(
            "default_boot_mode",
            default="uefi",
            choices=["uefi", "bios"],
            help="Boot mode of a node whose capabilities name none.",
        ),
        *(
            cfg.IntOpt(
                f"{step}_priority",
                min=0,
                help=f"Priority of {step} in automated cleaning; 0 turns it off. While unset, the agent's.",
            )
            for step in ("erase_devices", "erase_devices_metadata")
        ),
        cfg.IntOpt(
            "shred_random_overwrite_iterations",
            default=1,
            min=0,
            help="Passes of random data over a disk that has no secure erase.",
        ),
        cfg.BoolOpt("shred_final_overwrite_with_zeros", default=True, help="End those passes with one of zeros."),
        cfg.BoolOpt(
            "continue_if_disk_secure_erase_fails",
            default=False,
            help="Overwrite a disk whose secure erase failed, instead of failing the cleaning.",
        ),
        cfg.IntOpt("disk_erasure_concurrency", default=4, min=1, help="Disks that an agent erases at once."),
        cfg.BoolOpt(
            "fast_track",
            default=False,
            help="Leave the agent running after inspection and cleaning, so that the next operation "
            "needs no boot. Idle servers then stay powered on.",
        ),
    ],
    "agent": [
        cfg.IntOpt("command_timeout", default=60, min=1, help="Seconds that an agent gets to answer a request."),
        cfg.BoolOpt("require_tls", default=True, help="Refuse agents whose callback URL is not https."),
        cfg.StrOpt(
            "deploy_logs_collect",
            default="on_failure",
            choices=["always", "on_failure", "never"],
            help="When to fetch the ramdisk's logs.",
        ),
        cfg.StrOpt(
            "deploy_logs_local_path",
            default="$state_path/agent-logs",
            help="Directory for the ramdisk's logs.",
        ),
        cfg.IntOpt(
            "deploy_logs_max_size_mib",
            default=1024,
            min=1,
            help="Size of the ramdisk's logs, on one conductor, above which the oldest are removed.",
        ),
    ],
}

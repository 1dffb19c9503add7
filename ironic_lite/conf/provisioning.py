"""Network boot, the ramdisk and the agent in it."""

from oslo_config import cfg

DEFAULT_PORT = 6386
# A URL to which a path can be added, and which is safe on a kernel's command line.
BASE_URL = r"^https?://([A-Za-z0-9._-]+|\[[0-9A-Fa-f:.]+\])(:[0-9]{1,5})?(/[A-Za-z0-9._~%/-]*)?$"

OPTIONS: dict[str, list[cfg.Opt]] = {
    "DEFAULT": [
        cfg.IPOpt(
            "my_ip",
            help="This conductor's address on the provisioning network. Setting it starts the "
            "provisioning listener, which booting machines need.",
        ),
        cfg.StrOpt(
            "isolinux_bin",
            help="Path of isolinux.bin, with which a virtual-media ISO boots in BIOS mode. "
            "While unset, it is looked for where distributions install it.",
        ),
        cfg.StrOpt(
            "ldlinux_c32", help="Path of ldlinux.c32, which goes with isolinux_bin, and is looked for likewise."
        ),
        cfg.StrOpt(
            "grub_config_path",
            default="EFI/BOOT/grub.cfg",
            regex=r"^/?([A-Za-z0-9_-]{1,30}/){0,6}[A-Za-z0-9_-]{1,20}\.cfg$",
            help="Where on a virtual-media ISO the bootloader's GRUB looks for its menu. "
            "Debian's signed GRUB, for example, needs EFI/debian/grub.cfg.",
        ),
    ],
    "provisioning": [
        cfg.PortOpt(
            "port",
            default=DEFAULT_PORT,
            help="Port of the provisioning listener. On a loopback address, the default gives way to a "
            "free port if it is taken.",
        ),
        cfg.IPOpt(
            "host_ip",
            help="Address on which the provisioning listener listens; my_ip while unset. "
            "With 0.0.0.0 or ::, BMCs can reach it at another address of this host.",
        ),
        cfg.PortOpt(
            "tls_port",
            min=1,
            help="A second port, on which the provisioning listener speaks TLS. "
            "BMCs are then given https URLs. iPXE goes on using the plain port.",
        ),
        cfg.StrOpt("cert_file", default="${api.cert_file}", help="The certificate chain for tls_port, in PEM."),
        cfg.StrOpt("key_file", default="${api.key_file}", help="The private key for tls_port, in PEM."),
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
            deprecated_name="pxe_append_params",
            help="Added to the ramdisk's kernel command line.",
        ),
    ],
    "dhcp": [
        cfg.StrOpt(
            "dhcp_provider",
            default="none",
            choices=["none", "neutron", "dnsmasq"],
            help="With dnsmasq and either dhcp_range or proxy, the conductor runs DHCP and TFTP on the interface "
            "that has my_ip. With dnsmasq alone, it writes into the [dnsmasq] directories of a dnsmasq that you run. "
            "neutron is the same as none: a network interface that uses Neutron always sets its boot options.",
        ),
        cfg.ListOpt(
            "dhcp_range", help="First and last address that dnsmasq hands out. If my_ip is IPv6, it does so by DHCPv6."
        ),
        cfg.BoolOpt(
            "proxy",
            default=False,
            help="Run dnsmasq as a ProxyDHCP server: another DHCP server gives the addresses, "
            "and dnsmasq only tells servers what to boot. It works on IPv4 only.",
        ),
        cfg.BoolOpt(
            "answer_unknown_machines",
            help="If false, dnsmasq answers a MAC address that no port has only while auto-discovery is on, "
            "or while a node without ports is inspected. While unset: true with an IPv4 dhcp_range, and else false.",
        ),
        cfg.BoolOpt(
            "send_router_advertisements",
            default=True,
            help="On IPv6, tell servers their prefix and that they must use DHCPv6. This names no gateway. "
            "Set it to false if this host is the network's router, and advertises itself.",
        ),
        cfg.IPOpt("router", help="Gateway that dnsmasq announces; none while unset."),
        cfg.ListOpt("dns_servers", default=[], help="Name servers that dnsmasq announces."),
        cfg.ListOpt(
            "ipxe_paths",
            default=["/usr/lib/ipxe", "/usr/share/ipxe"],
            help="Directories to search for the iPXE programs that TFTP and the provisioning listener serve.",
        ),
    ],
    "deploy": [
        cfg.StrOpt(
            "external_http_url",
            regex=BASE_URL,
            help="URL at which BMCs reach http_root or the provisioning listener, if not the usual one. "
            "A node's driver_info/external_http_url overrides it.",
        ),
        cfg.StrOpt(
            "external_callback_url",
            regex=BASE_URL,
            help="URL that an agent which boots from virtual media calls, if not the usual one.",
        ),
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
        cfg.BoolOpt("enable_ata_secure_erase", default=True, help="Have an ATA disk erase itself, where it can."),
        cfg.BoolOpt("enable_nvme_secure_erase", default=True, help="Have an NVMe disk erase itself, where it can."),
        cfg.BoolOpt(
            "erase_skip_read_only",
            default=False,
            help="Pass over a disk that is read-only, instead of failing the cleaning. Its data stays.",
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

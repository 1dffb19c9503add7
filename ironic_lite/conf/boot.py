"""Boot files for a web server and a dnsmasq that someone else runs, and what goes into a ramdisk's ISO."""

from oslo_config import cfg

RAMDISK_DOWNLOAD_SOURCES = ("local", "http", "swift")

OPTIONS: dict[str, list[cfg.Opt]] = {
    "DEFAULT": [
        cfg.IPOpt("my_ipv6", version=6, help="The TFTP server's address in the DHCPv6 options that boot a server."),
        cfg.StrOpt(
            "pybasedir",
            help="Leave it unset. It exists so that $pybasedir, in a file that was written for upstream, can be read.",
        ),
    ],
    "service_catalog": [
        cfg.StrOpt(
            "endpoint_override",
            help="URL of the API, which agents then call. While unset, they call the provisioning listener.",
        ),
    ],
    "deploy": [
        cfg.StrOpt(
            "http_url",
            help="URL at which a web server of yours serves http_root. "
            "Servers, BMCs and agents then get their files from it, and not from the provisioning listener.",
        ),
        cfg.StrOpt("http_root", default="/httpboot", help="Directory into which files are written for http_url."),
        cfg.StrOpt(
            "http_image_subdir", default="agent_images", help="Directory in http_root for images that agents write."
        ),
        cfg.StrOpt(
            "ramdisk_image_download_source",
            default="local",
            choices=RAMDISK_DOWNLOAD_SOURCES,
            help="With local, a BMC reads a ready-made ISO from the conductor. With http or swift, "
            "it is given the ISO's own URL, unless that is a file or a Glance image.",
        ),
    ],
    "pxe": [
        cfg.StrOpt("tftp_root", default="/tftpboot", help="Your TFTP server's directory, for loader_file_paths."),
        cfg.DictOpt(
            "loader_file_paths",
            default={},
            help="Boot loaders that are copied into tftp_root and http_root at start, as NAME:PATH,NAME:PATH.",
        ),
        cfg.IntOpt(
            "file_permission", default=0o644, min=0, max=0o777, help="Mode of the files that are written, in decimal."
        ),
        cfg.IntOpt(
            "dir_permission",
            min=0,
            max=0o7777,
            help="Mode of the directories that are made, in decimal. While unset: 493, which is 755 in octal.",
        ),
        cfg.StrOpt(
            "ipxe_config_template",
            help="Path of a Jinja template, written for upstream, that replaces the built-in iPXE script of a node.",
        ),
        cfg.StrOpt(
            "ipxe_fallback_script",
            help="The iPXE script for a server that has none of its own: a URL, or a path below http_url.",
        ),
        cfg.IntOpt(
            "ipxe_timeout", default=0, min=0, help="Seconds that iPXE waits for a stalled download; 0 for ever."
        ),
        cfg.BoolOpt(
            "enable_netboot_fallback",
            default=False,
            help="Send a deployed server that boots from the network on to its disk, and not to ipxe_fallback_script.",
        ),
        cfg.IntOpt(
            "boot_retry_timeout",
            min=0,
            help="Seconds after which a server whose agent has not called is booted from the network again. "
            "While unset, it is not.",
        ),
        cfg.StrOpt(
            "uefi_pxe_bootfile_name",
            default="bootx64.efi",
            help="Shim or GRUB, in http_root, for the boot interface http.",
        ),
        cfg.DictOpt("pxe_bootfile_name_by_arch", default={}, help="The same by cpu_arch, as aarch64:grubaa64.efi."),
    ],
    "dnsmasq": [
        cfg.StrOpt(
            "dhcp_hostsdir",
            default="/etc/dnsmasq.d/hostsdir.d",
            help="The dhcp-hostsdir of your own dnsmasq, with dhcp_provider = dnsmasq and no [dhcp] dhcp_range.",
        ),
        cfg.StrOpt("dhcp_optsdir", default="/etc/dnsmasq.d/optsdir.d", help="The dhcp-optsdir of that dnsmasq."),
    ],
    "conductor": [
        *(
            cfg.DictOpt(
                f"{name}_by_arch",
                default={},
                help=f"Comes before {name} for a node with one of these cpu_arch, as aarch64:URL,x86_64:URL.",
            )
            for name in ("deploy_kernel", "deploy_ramdisk", "rescue_kernel", "rescue_ramdisk", "bootloader")
        ),
        cfg.FloatOpt(
            "boot_files_interval",
            default=30,
            min=0.1,
            help="Seconds between checks that the files written for servers and BMCs agree with the database.",
        ),
    ],
    "redfish": [
        cfg.StrOpt(
            "kernel_append_params",
            help="Added to the kernel command line in an ISO. While unset: [pxe] kernel_append_params.",
        ),
        cfg.IntOpt(
            "file_permission", default=0o644, min=0, max=0o777, help="Mode of BMCs' files in http_root, in decimal."
        ),
    ],
    "agent": [
        cfg.StrOpt("api_ca_file", help="The CA of the API's certificate. An agent that boots from an ISO is given it."),
    ],
    "inspector": [
        cfg.StrOpt("extra_kernel_params", default="", help="Added to the kernel command line for inspection."),
        cfg.StrOpt(
            "callback_endpoint_override", help="URL of the API to which agents send their inventory, if not the usual."
        ),
        cfg.BoolOpt(
            "force_dhcp",
            default=False,
            help="For inspection, leave the node's network_data out so that every NIC uses DHCP, and collect LLDP.",
        ),
    ],
}

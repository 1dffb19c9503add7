"""Options for port groups and Neutron. keystoneauth's options join [neutron] on first use."""

from oslo_config import cfg

# A ramdisk's purpose, and what its network is called in options, driver_info and internal_info.
NETWORK_NAMES = {
    "deploy": "provisioning",
    "clean": "cleaning",
    "rescue": "rescuing",
    "inspect": "inspection",
    "service": "servicing",
}

OPTIONS: dict[str, list[cfg.Opt]] = {
    "DEFAULT": [
        cfg.StrOpt("default_portgroup_mode", default="active-backup", help="Bonding mode of a group that names none."),
    ],
    "agent": [
        cfg.IntOpt(
            "neutron_agent_max_attempts",
            help="Times neutron_agent_status_retry_interval, this takes the place of [neutron] port_binding_timeout. "
            "If only the other is set, this one counts as 100.",
        ),
        cfg.IntOpt(
            "neutron_agent_status_retry_interval",
            help="Seconds: see neutron_agent_max_attempts. If only that is set, this one counts as 10.",
        ),
        cfg.IntOpt(
            "neutron_agent_poll_interval",
            default=2,
            min=0,
            help="Seconds between two polls of a smart NIC's Neutron agent. "
            "A server that was powered on for its smart NIC stays on for two of them.",
        ),
    ],
    "neutron": [
        *(
            cfg.StrOpt(
                f"{name}_network",
                deprecated_name=f"{name}_network_uuid" if name in ("provisioning", "cleaning") else None,
                help=f"Name or UUID of the {name} network, if driver_info has none.",
            )
            for name in NETWORK_NAMES.values()
        ),
        *(
            cfg.ListOpt(
                f"{name}_network_security_groups",
                default=[],
                help=f"UUIDs of security groups for ports on the {name} network, in place of Neutron's default.",
            )
            for name in NETWORK_NAMES.values()
        ),
        cfg.BoolOpt("add_all_ports", default=False, help="Connect a ramdisk by ports without pxe_enabled too."),
        cfg.BoolOpt(
            "fail_on_port_binding_failure",
            default=True,
            help="Whether the neutron interface waits for each port to become ACTIVE, and fails if it does not.",
        ),
        cfg.IntOpt(
            "port_binding_timeout",
            default=300,
            min=1,
            help="Seconds that a port may take to become ACTIVE, or a smart NIC to start.",
        ),
        cfg.IntOpt(
            "port_setup_delay",
            default=0,
            min=0,
            help="Seconds to wait before a network boot, for Neutron's DHCP server to learn the new boot options.",
        ),
        cfg.IntOpt(
            "dhcpv6_stateful_address_count",
            default=4,
            help="Addresses for a ramdisk's port on a stateful DHCPv6 subnet. Firmware, boot loader and ramdisk "
            "each ask under an identifier of their own, and dnsmasq leases an address to only one of them.",
        ),
        cfg.IntOpt("request_timeout", default=45, min=1, help="Seconds to wait for an answer from Neutron."),
        cfg.IntOpt("retries", default=3, min=0, help="Times to repeat a request that Neutron does not answer."),
    ],
    "pxe": [
        cfg.IPOpt("tftp_server", help="TFTP server with iPXE that Neutron's DHCP names. While unset: my_ip."),
        cfg.StrOpt("ipxe_bootfile_name", default="undionly.kpxe", help="iPXE for BIOS, on that server."),
        cfg.StrOpt("uefi_ipxe_bootfile_name", default="snponly.efi", help="iPXE for UEFI, on that server."),
        cfg.DictOpt("ipxe_bootfile_name_by_arch", default={}, help="iPXE by cpu_arch, as aarch64:snponly-arm64.efi."),
    ],
}

"""Inspection and its hooks, auto-discovery, and what the agent may do with an image."""

from oslo_config import cfg

_CPU_CAPABILITIES = {
    "aes": "cpu_aes",
    "pdpe1gb": "cpu_hugepages_1g",
    "pse": "cpu_hugepages",
    "smx": "cpu_txt",
    "svm": "cpu_vt",
    "vmx": "cpu_vt",
}
_COMMON_HOOKS = "validate-interfaces,ports,architecture,cpus,memory,root-device"

OPTIONS: dict[str, list[cfg.Opt]] = {
    "inspector": [
        cfg.StrOpt(
            "default_hooks",
            default=f"ramdisk-error,{_COMMON_HOOKS}",
            help="What $default_hooks stands for in the option hooks.",
        ),
        cfg.StrOpt(
            "hooks",
            default="$default_hooks",
            help="The hooks that process the agent's report, with commas between them. Their order does not matter.",
        ),
        cfg.StrOpt(
            "add_ports",
            default="all",
            choices=[
                ("all", "Every NIC."),
                ("active", "The NICs that have an IP address."),
                ("pxe", "The NIC that booted, or every NIC if that is unknown."),
                ("disabled", "None."),
            ],
            help="The NICs for which the ports hook creates a port.",
        ),
        cfg.StrOpt(
            "keep_ports",
            default="all",
            choices=[
                ("all", "Every port."),
                ("present", "The ports of NICs that were found."),
                ("added", "The ports of NICs that add_ports selects."),
            ],
            help="The ports that the ports hook keeps. It deletes the others.",
        ),
        cfg.BoolOpt(
            "update_pxe_enabled",
            help="While unset, the port of the NIC that booted gets pxe_enabled. If true, the node's other ports "
            "also lose it. If false, inspection leaves pxe_enabled of existing ports alone.",
        ),
        cfg.BoolOpt(
            "pre_create_ports",
            default=True,
            help="Before the ramdisk boots, give a node without ports those that its Redfish BMC lists.",
        ),
        cfg.BoolOpt("power_off", default=True, help="Power a server off after a successful in-band inspection."),
        cfg.BoolOpt(
            "require_managed_boot",
            default=True,
            help="Refuse to inspect a node whose boot or network interface cannot boot the ramdisk. If false, such "
            "a server is booted from the network, where your own DHCP and boot servers must offer the ramdisk.",
        ),
        cfg.BoolOpt(
            "disk_partitioning_spacing",
            default=True,
            help="Have the root-device hook hold one GiB back from local_gb.",
        ),
        cfg.DictOpt(
            "cpu_capabilities",
            default=_CPU_CAPABILITIES,
            help="For the cpu-capabilities hook: CPU flags, each with the capability that it stands for.",
        ),
        cfg.MultiStrOpt(
            "pci_device_alias",
            default=[],
            help='For the pci-devices hook: a kind of device to count, as {"vendor_id": "8086", '
            '"product_id": "1572", "name": "x710"}. Repeat the option for each kind.',
        ),
        cfg.StrOpt(
            "known_accelerators",
            help="For the accelerators hook: a YAML file whose list pci_devices has a vendor_id and a device_id "
            "for each kind. While unset, accelerators are known by their PCI class.",
        ),
        cfg.ListOpt(
            "physical_network_cidr_map",
            default=[],
            help="For the physical-network hook: subnets with their physical networks, as 192.0.2.0/24:rack1.",
        ),
        cfg.BoolOpt(
            "extra_hardware_strict",
            default=False,
            help="Have the extra-hardware hook drop all of its data if one record is malformed.",
        ),
    ],
    "redfish": [
        cfg.StrOpt(
            "default_inspection_hooks",
            default=_COMMON_HOOKS,
            help="What $default_inspection_hooks stands for in the option inspection_hooks.",
        ),
        cfg.StrOpt(
            "inspection_hooks",
            default="$default_inspection_hooks",
            help="As [inspector] hooks, for an inspection through the BMC.",
        ),
    ],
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

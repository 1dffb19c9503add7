"""Network boot through iPXE: its interfaces, and its scripts."""

from ironic_lite import errors
from ironic_lite.conf import CONF, provisioning_url
from ironic_lite.drivers import web_root
from ironic_lite.drivers.boot import addresses, ipxe_template, kernels, network
from ironic_lite.drivers.boot.dnsmasq_files import DhcpOptions
from ironic_lite.drivers.task import Task
from ironic_lite.objects import Node

# How many NICs an entry script tries or reports.
MOST_NICS = 16
_SCRIPT_DIRECTORY = "pxelinux.cfg"
# Under UEFI, iPXE often cannot start a disk. Leaving lets the firmware go on in its boot order.
_BOOT_DISK = "#!ipxe\nsanboot --no-describe || exit 0\n"


class IpxeBoot(network.NetworkBoot):
    """iPXE, under UEFI or BIOS."""

    def validate_ramdisk(self, task: Task, purpose: str) -> None:
        super().validate_ramdisk(task, purpose)
        ipxe_template.load()
        if not task.ports and not (provisioning_url() or addresses.fallback_script()):
            raise errors.Invalid(
                f"Node {task.node.label} has no port, so the web server has no script for it. "
                "Create a port, or set [pxe] ipxe_fallback_script to a script that boots the agent for inspection."
            )

    def loader_name(self, node: Node) -> str:
        is_uefi = kernels.boot_mode(node) == "uefi"
        by_mode = CONF.pxe.uefi_ipxe_bootfile_name if is_uefi else CONF.pxe.ipxe_bootfile_name
        return network.by_firmware(node, CONF.pxe.ipxe_bootfile_name_by_arch) or str(by_mode)

    def dhcp_options(self, node: Node) -> DhcpOptions:
        """iPXE asks DHCP again, and must then get the script and not itself."""
        options = {}
        for (name, version), value in super().dhcp_options(node).items():
            if tag := {"67": "ipxe", "59": "ipxe6"}.get(name):
                options[f"tag:!{tag},{name}", version] = value
                options[f"tag:{tag},{name}", version] = addresses.entry_script()
            else:
                options[name, version] = value
        return options

    def scripts(self, node: Node, purpose: str, mac: str, files: dict[str, str]) -> dict[str, str]:
        urls = {name: f"{web_root.url()}/{path}" for name, path in files.items()}
        return {f"{_SCRIPT_DIRECTORY}/{mac.replace(':', '-')}": script(node, purpose, mac, urls)}

    def write_shared_scripts(self) -> None:
        write_entry_script()


class PxeBoot(IpxeBoot):
    """The same under upstream's older name: plain PXE firmware is handed iPXE first."""


class HttpIpxeBoot(IpxeBoot):
    """UEFI firmware gets iPXE by HTTP, so no TFTP server is needed."""

    by_http = True


def write_entry_script() -> None:
    """What DHCP points every server at, on the operator's web server. It tries the NIC that iPXE started on first."""
    lines = ["#!ipxe"]
    for nic in ("netX", *(f"net{number}" for number in range(MOST_NICS))):
        lines.append(f"isset ${{{nic}/mac}} && chain {_SCRIPT_DIRECTORY}/${{{nic}/mac:hexhyp}} && exit 0 ||")
    # The listener knows the nodes that have no port yet, and does discovery.
    ask_listener = provisioning_url() and not addresses.fallback_script()
    last = f"chain {provisioning_url()}/boot.ipxe\n" if ask_listener else fall_back()
    web_root.write_text(web_root.path() / "boot.ipxe", "\n".join([*lines, last]))


def fall_back() -> str:
    """The end of the script for a server that has nothing to boot."""
    if url := addresses.fallback_script():
        return f"chain {url}\n"
    # Leaving with an error makes UEFI firmware, like a BIOS, try its next boot device.
    return "echo ironic-lite has nothing for this server to boot.\nexit 1\n"


def script(node: Node, purpose: str, mac: str, urls: dict[str, str]) -> str:
    """`urls` are by the names that `kernels.sources` gives."""
    line = kernels.command_line(node, purpose) if "kernel" in urls else ""
    if template := ipxe_template.load():
        return ipxe_template.render(template, purpose, urls, line)
    if purpose == network.DISK:
        return _BOOT_DISK
    if kernels.ISO in urls:
        return f"#!ipxe\nsanboot {urls[kernels.ISO]}\n"
    timeout = f"--timeout {CONF.pxe.ipxe_timeout * 1000} " if CONF.pxe.ipxe_timeout else ""
    return "\n".join(
        [
            "#!ipxe",
            ":start",
            "imgfree",
            f"kernel {timeout}{urls['kernel']} {line} BOOTIF={mac} initrd=ramdisk || goto retry",
            f"initrd {timeout}{urls['ramdisk']} || goto retry",
            "boot || goto retry",
            ":retry",
            "sleep 5",
            "goto start\n",
        ]
    )

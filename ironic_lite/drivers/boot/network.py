"""What the interfaces that boot from the network share."""

import abc
import ipaddress
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import ClassVar
from urllib.parse import urlsplit

from ironic_lite import errors, states
from ironic_lite.conf import CONF
from ironic_lite.drivers import downloads, web_root
from ironic_lite.drivers.boot import addresses, device, dnsmasq_files, kernels, node_files
from ironic_lite.drivers.boot.dnsmasq_files import DhcpOptions
from ironic_lite.drivers.task import Task
from ironic_lite.objects import Node, Port

# The purpose of a script that boots no ramdisk, and sends the server on to its disk.
DISK = "disk"
# Where a node's kernel and ramdisk are, in http_root.
_IMAGE_DIRECTORY = "netboot"
WITHOUT_INSTANCE = frozenset(
    {states.ENROLL, states.VERIFYING, states.MANAGEABLE, states.AVAILABLE, states.ADOPT_FAILED}
    | {states.INSPECTING, states.INSPECT_WAIT, states.INSPECT_FAILED}
    | {states.CLEANING, states.CLEAN_WAIT, states.CLEAN_HOLD, states.CLEAN_FAILED}
)


def writes_files() -> bool:
    return bool(web_root.url()) or dnsmasq_files.is_used()


def purpose_of(node: Node) -> str | None:
    """What the node's server is to boot if it asks now."""
    falls_back = CONF.pxe.enable_netboot_fallback and node.provision_state not in WITHOUT_INSTANCE
    return node.ramdisk.netboot or (DISK if falls_back else None)


def boot_addresses(node: Node, ports: Sequence[Port]) -> list[str]:
    """The MACs that get a script. A port without pxe_enabled may be on a tenant's network."""
    enabled = [port.address for port in ports if port.pxe_enabled]
    # Inspection is how a node learns which of its ports boots.
    if purpose_of(node) == DISK or (node.ramdisk.netboot == "inspect" and not enabled):
        return [port.address for port in ports]
    return enabled


def by_firmware(node: Node, names: dict[str, str]) -> str | None:
    """The entry of a *_bootfile_name_by_arch option, whose keys are such as aarch64 and x86_64-bios."""
    architecture = node.properties.get("cpu_arch")
    return names.get(f"{architecture}-{kernels.boot_mode(node)}") or names.get(str(architecture))


class NetworkBoot(kernels.KernelBoot):
    # Whether the firmware gets its boot loader by HTTP, and not by TFTP.
    by_http: ClassVar[bool] = False

    @abc.abstractmethod
    def loader_name(self, node: Node) -> str:
        """The file that the firmware starts."""

    @abc.abstractmethod
    def scripts(self, node: Node, purpose: str, mac: str, files: dict[str, str]) -> dict[str, str]:
        """By path in http_root, what the loader reads for this MAC. `files` has the path there of each image."""

    def write_shared_scripts(self) -> None:
        """Put into http_root what the loader of every server reads first."""

    def validate_ramdisk(self, task: Task, purpose: str) -> None:
        super().validate_ramdisk(task, purpose)
        node = task.node
        kernels.command_line(node, purpose)
        if purpose != "inspect" and not any(port.pxe_enabled for port in task.ports):
            raise errors.Invalid(f"Node {node.label} has no port with pxe_enabled. Create one, or inspect the node.")
        if self.by_http and kernels.boot_mode(node) != "uefi":
            raise errors.Invalid(f"HTTP boot needs UEFI, but node {node.label} is in BIOS mode.")
        if dnsmasq_files.is_used():
            self.dhcp_options(node)

    def prepare_ramdisk(self, task: Task, purpose: str) -> None:
        self.apply_boot_mode(task)
        # IPMI cannot ask for HTTP. There, the firmware's own settings make a network boot use it.
        by_http = self.by_http and "uefihttp" in task.driver.management.get_supported_boot_devices(task)
        device.choose(task, "uefihttp" if by_http else "pxe", persistent=purpose == "instance")
        task.transaction(lambda: task.node.ramdisk.offer(netboot=purpose))
        self.update_files(task.node.uuid)

    def clean_up_ramdisk(self, task: Task) -> None:
        task.transaction(lambda: task.node.ramdisk.offer_nothing())
        try:
            self.update_files(task.node.uuid)
        except errors.Error as error:
            # The caller must still get to revoke the token, and the ramdisk must not be booted again.
            node_files.replace(task.node.uuid, {})
            task.node.note("boot", f"The script that boots the disk was not written. {error}", "WARNING")

    def update_files(self, node_uuid: str) -> None:
        """Make the files for the operator's web server and dnsmasq say what the database says."""
        if not writes_files():
            return
        # The node is read under the lock, so that what is written last is also the newest.
        with node_files.lock(node_uuid):
            found = Node.find(uuid=node_uuid)
            node_files.replace(node_uuid, self._files(found[0]) if found else {})

    def _files(self, node: Node) -> dict[Path, node_files.Content]:
        """In the order of writing: no file names one that is not there yet."""
        purpose, macs = purpose_of(node), boot_addresses(node, Port.find(node_uuid=node.uuid))
        files: dict[Path, node_files.Content] = {}
        if not purpose or not macs:
            return files
        if web_root.url():
            self.write_shared_scripts()
            paths = {}
            for name, source in ({} if purpose == DISK else kernels.sources(node, purpose)).items():
                image = downloads.wait_for(source)
                paths[name] = f"{_IMAGE_DIRECTORY}/{node.uuid}/{image.digest}/{name}"
                files[web_root.path() / paths[name]] = image
            if paths:
                web_root.hide_listing(web_root.path() / _IMAGE_DIRECTORY)
            for mac in macs:
                scripts = self.scripts(node, purpose, mac, paths)
                files |= {web_root.path() / path: text for path, text in scripts.items()}
        if dnsmasq_files.is_used():
            files |= dnsmasq_files.for_node(node.uuid, macs, self.dhcp_options(node))
        return files

    def dhcp_options(self, node: Node) -> DhcpOptions:
        """What DHCP must tell the server's firmware. Raises Invalid if the configuration does not say enough."""
        if not addresses.files():
            raise errors.Invalid("Servers can boot from the network only if my_ip or [deploy] http_url is set.")
        name = self.loader_name(node)
        options: DhcpOptions = {}
        for version, server in _servers().items():
            if self.by_http:
                url = f"{addresses.files()}/{name}"
                options |= {("67", 4): url, ("60", 4): "HTTPClient"} if version == 4 else {("59", 6): url}
            elif version == 4:
                options |= {("67", 4): name} | {(key, 4): server for key in ("66", "150", "server-ip-address")}
            else:
                options["59", 6] = f"tftp://[{server}]/{name}"
        if not options:
            raise errors.Invalid("DHCP needs the address from which servers boot: set [pxe] tftp_server.")
        return options


def _servers() -> dict[int, str]:
    """By IP version, the address from which servers boot. A later one takes the place of an earlier one."""
    servers: dict[int, str] = {}
    for host in (urlsplit(web_root.url() or "").hostname, CONF.my_ip, CONF.pxe.tftp_server, CONF.my_ipv6):
        with suppress(ValueError):
            address = ipaddress.ip_address(host or "")
            servers[address.version] = str(address)
    return servers

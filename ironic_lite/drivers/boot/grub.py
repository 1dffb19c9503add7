"""UEFI HTTP boot through GRUB, which unlike iPXE comes signed for secure boot."""

from urllib.parse import urlsplit

from ironic_lite import errors
from ironic_lite.conf import CONF
from ironic_lite.drivers import web_root
from ironic_lite.drivers.boot import kernels, network, parameters
from ironic_lite.drivers.task import Task
from ironic_lite.objects import Node


class HttpBoot(network.NetworkBoot):
    """The operator puts GRUB, or shim and GRUB, into http_root."""

    by_http = True

    def validate_ramdisk(self, task: Task, purpose: str) -> None:
        super().validate_ramdisk(task, purpose)
        node = task.node
        subject = f"The boot interface http of node {node.label}"
        if not web_root.url():
            raise errors.Invalid(f"{subject} needs [deploy] http_url and http_root. Without them, use http-ipxe.")
        if not (web_root.path() / self.loader_name(node)).is_file():
            raise errors.Invalid(
                f"{subject} needs {self.loader_name(node)} in http_root. Put it there, or in [pxe] loader_file_paths."
            )
        if not task.ports:
            raise errors.Invalid(f"{subject} needs a port, by whose MAC GRUB finds its menu.")
        if kernels.ISO in kernels.sources(node, purpose):
            raise errors.Invalid(f"{subject} cannot boot an ISO. Use http-ipxe, redfish-https or virtual media.")
        kernels.check_for_grub(node, kernels.command_line(node, purpose))

    def loader_name(self, node: Node) -> str:
        return network.by_firmware(node, CONF.pxe.pxe_bootfile_name_by_arch) or str(CONF.pxe.uefi_pxe_bootfile_name)

    def scripts(self, node: Node, purpose: str, mac: str, files: dict[str, str]) -> dict[str, str]:
        if purpose == network.DISK:
            menu = "exit\n"
        else:
            line = parameters.for_grub(f"{kernels.command_line(node, purpose)} BOOTIF={mac}")
            menu = f"linux {_root()}/{files['kernel']} {line}\ninitrd {_root()}/{files['ramdisk']}\nboot\n"
        # Red Hat's GRUB looks for the first name beside itself. Others come to the second by the shared menu.
        return {f"grub.cfg-01-{mac.replace(':', '-')}": menu, f"{mac}.conf": menu}

    def write_shared_scripts(self) -> None:
        web_root.write_text(web_root.path() / "grub/grub.cfg", f"source {_root()}/${{net_default_mac}}.conf\nexit\n")


def _root() -> str:
    """GRUB reads a path from the server that it came from."""
    return urlsplit(web_root.url() or "").path

from ironic_lite.drivers.interfaces import Interface
from ironic_lite.drivers.task import Task


class NetworkInterface(Interface):
    kind = "network"

    def switch_to(self, task: Task, network: str | None) -> None:
        """Put the node on the network of a ramdisk's purpose, on its "tenant" networks, or on none."""

    def release_instance(self, task: Task) -> None:
        """The instance is gone: forget its networks."""


class NoopNetwork(NetworkInterface):
    """One network serves every purpose."""

"""A service with simulated servers and an image to put on them."""

import hashlib
from contextlib import ExitStack

from ironic_lite.simulator import Fleet
from ironic_lite.simulator.disk import build_qcow2
from tests.origin import Origin
from tests.service import Service

CONTENT = b"an operating system\n" * 20_000


class Site(ExitStack):
    """`options` go to the Service."""

    def __init__(self, directory, **options):
        super().__init__()
        directory.mkdir(parents=True, exist_ok=True)
        self.origin = self.enter_context(Origin())
        for name in ("kernel", "ramdisk"):
            self.origin.add(name, name.encode() * 1000)
        build_qcow2(directory / "os.qcow2", CONTENT)
        self.image = self.publish("os.qcow2", (directory / "os.qcow2").read_bytes())
        ramdisk = {"deploy_kernel": self.origin.url("kernel"), "deploy_ramdisk": self.origin.url("ramdisk")}
        self.service = Service(directory, **options | {"conductor": ramdisk | options.get("conductor", {})})
        self.api = self.service.api
        self.fleet = self.enter_context(
            Fleet(directory / "fleet", boot_url=f"{self.service.provisioning_url}/boot.ipxe")
        )
        self.enter_context(self.service)

    def publish(self, name, data):
        """instance_info for an image with this content."""
        self.origin.add(name, data)
        return {"image_source": self.origin.url(name), "image_checksum": hashlib.sha256(data).hexdigest()}

    def enrol(self, *, port=True, fields=None, **options):
        """A new simulated server, and its node."""
        server = self.fleet.add(**options)
        defaults = {"driver": "ipmi", "driver_info": server.driver_info, "instance_info": self.image}
        node = self.api.create_node(**defaults | (fields or {}))
        if port:
            self.api.post("/ports", {"node_uuid": node.uuid, "address": server.mac})
        return server, node


def holds_image(disk):
    with disk.open("rb") as file:
        return file.read(len(CONTENT)) == CONTENT

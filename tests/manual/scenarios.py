"""For each page that is not a guide: the nodes, files and states that its text takes for granted."""

import hashlib
import json
import re
from urllib.parse import urlsplit

from ironic_lite.drivers.boot import iso
from ironic_lite.ramdisk.fetch import published_url
from ironic_lite.simulator.options import Step
from tests.manual.isolation import BMC
from tests.manual.reader import Reader
from tests.manual.terminal import PASSWORD
from tests.registry import Registry
from tests.service import eventually
from tests.site import CONTENT, holds_image


def with_a_service(reader):
    reader.set_up()
    reader.start_service()


def without_a_service(_reader):
    pass


def with_web1(reader):
    """What a page gets unless it is listed below."""
    with_a_service(reader)
    server, node = reader.enrol()
    node.go("manage", "manageable")
    return server, node


def available(reader):
    server, node = with_web1(reader)
    node.go("provide", "available")
    return server, node


def active(reader):
    server, node = available(reader)
    node.go("active", "active")
    return server, node


def _use_registry(reader, **options):
    registry = reader.enter_context(Registry(**options))
    reader.placeholders[r"quay\.example"] = registry.host
    reader.set_up(oci={"verify_ca": registry.ca_file})
    reader.start_service()
    return registry


def readme(reader):
    active(reader)
    reader.terminal.run(
        "ironic-lite baseline create standard --where 'uuid=*' --firmware bios 2.4 https://mirror.example/bios-2.4.bin"
    )


def architecture(reader):
    reader.placeholders[r'"\.\.\."'] = '"https://mirror.example/bios-2.4.bin"'
    new_firmware(reader)


def new_firmware(reader):
    server, node = active(reader)
    reader.terminal.run("ironic-lite refresh --where name=web1")
    reader.follow()
    eventually(lambda: server.bmc.firmware.versions["bios"] == "2.4", describe=node.history)


def baselines(reader):
    reader.placeholders["LogicalProc"] = "Hyperthreading"
    new_firmware(reader)


def rollouts(reader):
    reader.write("bios.yaml", reader.page.block("yaml"))
    new_firmware(reader)


def bmc_passwords(reader):
    server, _ = active(reader)
    reader.follow()
    eventually(lambda: server.options.password != PASSWORD)


def booting(reader):
    server, node = available(reader)
    reader.write("network_data.json", json.dumps({"links": [], "networks": [], "services": []}))
    part = reader.host.directory / "os.qcow2"
    iso.write(reader.scratch / "live.iso", part, part, "live=yes", esp=part, isolinux=None)
    reader.host.publish({"live.iso": (reader.scratch / "live.iso").read_bytes()})
    reader.follow()
    node.reaches("active")
    eventually(lambda: server.disc)


def checking_a_bmc(reader):
    reader.rack(BMC)
    reader.write("secret", f"{PASSWORD}\n")


def deploying_many(reader):
    with_a_service(reader)
    servers = [reader.enrol(name)[0] for name in ("web-1", "web-2")]
    reader.follow()
    assert all(holds_image(server.disk) for server in servers)


def deploying(reader):
    """Each example has a new node, in the state that its verb needs."""
    _use_registry(reader).push_container("os/bootable:9")
    verbs = [verb for command in reader.left for verb in re.findall(r"node (deploy|clean) ", command.text)]
    for verb in verbs:
        server = reader.rack(extra_steps=[Step("install_coreos", ["deploy"])])
        _, node = reader.enrol(server=server, instance_info={})
        node.go("manage", "manageable")
        if verb == "deploy":
            node.go("provide", "available")
        reader.follow(through=f"node {verb} ")
        # The simulated agent builds no RAID, so that cleaning is only seen to be accepted.
        if verb == "deploy":
            node.reaches("active")
        node.until(lambda shown: shown["provision_state"] in ("active", "manageable", "clean failed"))
        node.patch(name=server.name)


def discovering(reader):
    with_a_service(reader)
    reader.rack("192.0.2.21")
    reader.write("password", f"{PASSWORD}\n")
    reader.follow()
    assert len(reader.api.get("/nodes")["nodes"]) == 1


def encryption(reader):
    with_web1(reader)
    reader.follow(through="new-key")
    reader.configure(reader.page.block("ini"))
    reader.start_service()


def hardware(reader):
    with_a_service(reader)
    server = reader.rack("198.51.100.11", "ipmi")
    reader.placeholders["52:54:00:ab:cd:01"] = server.mac
    reader.follow()
    assert holds_image(server.disk)


def images(reader):
    _use_registry(reader, login="robot:PASSWORD").push_disk("os/debian:12", CONTENT)
    server, node = reader.enrol(instance_info={})
    reader.follow(before="oci://")
    node.patch(instance_info={})
    reader.follow()
    node.make_active()
    assert holds_image(server.disk)


def importing(reader):
    with_a_service(reader)
    fleet = reader.page.block("text", "bmc_address")
    reader.write("fleet.csv", reader.typed(fleet))
    reader.follow()
    assert len(reader.api.get("/nodes")["nodes"]) == len(fleet.splitlines()) - 1


def ipmi(reader):
    with_a_service(reader)
    reader.rack("198.51.100.11", "ipmi")


def lifecycle(reader):
    with_a_service(reader)
    _, node = reader.enrol()
    reader.follow(before="node clean")
    node.go("deleted", "available")
    node.go("manage", "manageable")
    reader.follow()
    node.reaches("manageable")


def ramdisk(reader):
    """A web server on loopback takes the place of OpenStack's."""
    reader.set_up()
    path = urlsplit(published_url("x86_64", "master")).path[1:]
    for name in (f"{path}.kernel", f"{path}.initramfs"):
        reader.host.publish({name: CONTENT, f"{name}.sha256": hashlib.sha256(CONTENT).hexdigest().encode()})


def redfish(reader):
    with_a_service(reader)
    reader.rack(BMC, make="dell")
    reader.follow(before="node clean")
    node = reader.node("web1")
    reader.terminal.run("openstack baremetal node set web1 --driver idrac --reset-interfaces")
    node.go("manage", "manageable")
    reader.follow(through="node clean")
    node.reaches("manageable")


def runs(reader):
    server, node = with_web1(reader)
    server.gate("erase_devices")
    node.send("provide")
    node.until(lambda shown: shown["clean_step"].get("step") == "erase_devices")
    reader.follow()
    node.reaches("clean failed")


def servicing(reader):
    _, node = active(reader)
    reader.follow(before="unhold")
    node.reaches("service hold")
    reader.follow()
    node.reaches("active")


BY_PAGE = {
    "README.md": readme,
    "doc/architecture.md": architecture,
    "doc/baselines.md": baselines,
    "doc/bmc-passwords.md": bmc_passwords,
    "doc/booting.md": booting,
    "doc/checking-a-bmc.md": checking_a_bmc,
    "doc/commands.md": without_a_service,
    "doc/deploying-many.md": deploying_many,
    "doc/deploying.md": deploying,
    "doc/dhcp.md": without_a_service,
    "doc/discovering.md": discovering,
    "doc/encryption.md": encryption,
    "doc/hardware.md": hardware,
    "doc/images.md": images,
    "doc/importing.md": importing,
    "doc/init.md": without_a_service,
    "doc/ipmi.md": ipmi,
    "doc/lifecycle.md": lifecycle,
    "doc/ramdisk.md": ramdisk,
    "doc/redfish-makes.md": checking_a_bmc,
    "doc/redfish.md": redfish,
    "doc/rollouts.md": rollouts,
    "doc/runs.md": runs,
    "doc/service.md": Reader.set_up,
    "doc/servicing.md": servicing,
}

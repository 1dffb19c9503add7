"""For each guide: the site before it, and what must be true after it."""

import json

import yaml

from tests.manual.isolation import OLD_IRONIC
from tests.manual.reader import SERVE, SSH_KEY
from tests.service import PREVIOUS_RELEASE, Api, eventually
from tests.site import holds_image


def _after_the_tutorial(reader):
    reader.set_up_with_init()
    reader.start_service()


def updating_firmware(reader):
    _after_the_tutorial(reader)
    (first, deployed), (second, spare) = reader.enrol("web1"), reader.enrol("web2", extra={"rack": "r2"})
    other_model = reader.rack()
    other_model.options.inventory = {}
    reader.enrol("db1", other_model)[1].go("manage", "manageable")
    deployed.make_active()
    spare.make_available()

    def versions():
        return [server.bmc.firmware.versions["bios"] for server in (first, second, other_model)]

    reader.follow(through="--dry-run")
    assert versions() == ["1.0", "1.0", "1.0"]
    reader.follow()
    assert versions() == ["2.4", "2.4", "1.0"]
    assert (deployed["provision_state"], spare["provision_state"]) == ("active", "available")
    assert holds_image(first.disk)


def replacing_a_server(reader):
    _after_the_tutorial(reader)
    old, node = reader.enrol()
    node.make_active()
    port = reader.api.get(f"{node.path}/ports")["ports"][0]["uuid"]
    reader.placeholders |= {"PORT_UUID": port, "NEW_PASSWORD": "new-board"}
    old.power_off()
    old.options.password = "new-board"
    old.bmc.drop_sessions()
    reader.follow(through="power on")
    eventually(lambda: old.running == "disk")
    node.until(lambda shown: not shown["target_power_state"])
    assert (node["provision_state"], node["maintenance"]) == ("active", False)
    assert reader.api.get(f"/ports/{port}")["address"] != old.mac

    old.bmc.silent = True
    new = reader.rack("192.0.2.21")
    reader.follow()
    replacement = reader.node("web1").show()
    assert replacement["uuid"] != node.uuid
    assert (replacement["provision_state"], replacement["resource_class"]) == ("active", "large")
    assert json.loads((reader.work / "old-web1.json").read_text())["extra"]["rack"] == replacement["extra"]["rack"]
    assert holds_image(new.disk)
    assert SSH_KEY.split()[1].encode() in new.configdrive


def retiring_a_server(reader):
    _after_the_tutorial(reader)
    server, node = reader.enrol()
    node.make_active()
    # Far from the partition table, so that only a full erase reaches it.
    place = server.disks[1].size // 2
    with server.disks[1].path.open("r+b") as disk:
        disk.seek(place)
        disk.write(b"private")

    def data():
        with server.disks[1].path.open("rb") as disk:
            disk.seek(place)
            return disk.read(7)

    reader.follow(through="undeploy")
    node.reaches("manageable")
    assert reader.follow(through="provision_state").split() == ["manageable"]
    assert data() == b"private"
    proof = reader.follow(through="^jq")
    assert data() != b"private"
    expected = ["succeeded", "whole disk", "true", "reported done", *(disk.serial for disk in server.disks)]
    assert [word for word in expected if word not in proof] == []
    reader.follow()
    assert not server.power
    reader.api.refused(404, "GET", node.path)
    assert "DELETE" in reader.terminal.run("ironic-lite audit --node web1")


def giving_access(reader):
    _after_the_tutorial(reader)
    node = reader.enrol()[1].make_active()

    def role():
        """Of whoever the page's variables log in."""
        assert "web1" in reader.terminal.run("openstack baremetal node list")
        env, api = reader.terminal.env, Api(reader.api.url)
        api.session.verify = reader.api.session.verify
        if env["OS_AUTH_TYPE"] == "admin_token":
            api.session.headers["X-Auth-Token"] = env["OS_TOKEN"]
        else:
            api.session.auth = (env["OS_USERNAME"], env["OS_PASSWORD"])
        return api.get("/whoami")["role"]

    reader.follow(through="OS_USERNAME=")
    assert role() == "member"
    answer = reader.follow(through="/v1/tokens")
    reader.placeholders[r"ilt_\.\.\."] = json.loads(answer[answer.index("{") :])["token"]
    reader.follow(through="OS_TOKEN=")
    assert role() == "reader"
    # Only an administrator may read the audit trail.
    reader.terminal.env = dict(reader.host.env)
    assert "/v1/nodes" in reader.follow(through="ironic-lite audit")
    reader.placeholders['(?<=If-Match: )"[^"]*"'] = reader.api.request("GET", node.path).headers["ETag"]
    reader.follow()
    node.reaches("available")


def moving_from_ironic(reader):
    """The source is a second ironic-lite, which starts much faster. test_import_ironic.py copies from upstream."""
    reader.set_up_with_init()
    new = reader.api
    tls = f"enable_ssl_api = true\ncert_file = {reader.host.certificate}\nkey_file = {reader.host.key}\n"
    reader.write(
        "old.conf",
        f"[DEFAULT]\nstate_path = {reader.scratch}/old\nmy_ip = 127.0.0.1\n[api]\nhost_ip = {OLD_IRONIC}\n{tls}"
        "[conductor]\ndeploy_kernel = https://mirror.example/agent.kernel\n"
        "deploy_ramdisk = https://mirror.example/agent.initramfs\n",
    )
    reader.write(reader.host.etc / "ironic/ironic.conf", "[DEFAULT]\nrpc_transport = json-rpc\nmy_ip = 127.0.0.1\n")
    reader.terminal.start("ironic-lite serve --config-file old.conf", "The API is at")
    reader.api = Api("https://ironic.example:6385")
    reader.api.session.verify = new.session.verify
    server, original = reader.enrol(server=reader.rack(bmc="ipmi"))
    original.make_active()
    eventually(lambda: server.running == "disk")
    events = list(server.events)
    reader.follow(through="doctor")

    reader.api = new
    reader.configure(provisioning={"port": 7386})
    reader.start_service()
    clouds = yaml.safe_load((reader.work / "clouds.yaml").read_text())
    clouds["clouds"]["old"] = {"auth_type": "none"}
    reader.write("clouds.yaml", yaml.safe_dump(clouds))
    reader.follow(through="--dry-run")
    assert new.get("/nodes")["nodes"] == []
    reader.follow()
    copy = reader.node("web1")
    assert (copy.uuid, copy["provision_state"]) == (original.uuid, "active")
    assert server.events == events
    copy.power("power off")
    assert not server.power


def upgrading(reader):
    reader.set_up()
    path = reader.terminal.env["PATH"]
    reader.terminal.env["PATH"] = f"{PREVIOUS_RELEASE}:{path}"
    reader.start_service(f"{PREVIOUS_RELEASE}/{SERVE}")
    server, node = reader.enrol(server=reader.rack(bmc="ipmi"))
    node.make_active()
    reader.follow(through="systemctl stop")
    reader.stop_service()
    reader.follow(through="pip install")
    reader.terminal.env["PATH"] = path
    reader.follow(through="systemctl start")
    reader.start_service()
    assert "active" in reader.follow()
    assert (node["provision_state"], server.power) == ("active", True)
    reader.terminal.run("ironic-lite restore --check before-upgrade.db")


def restoring(reader):
    """The backup is made during an erase, and the server is deployed afterwards."""
    _after_the_tutorial(reader)
    server, node = reader.enrol()
    erasing = server.gate("erase_devices_metadata")
    node.go("manage", "manageable")
    node.send("provide")
    node.until(lambda shown: shown["clean_step"].get("step") == "erase_devices_metadata")
    reader.follow(through="ironic-lite backup")
    erasing.set()
    node.reaches("available")
    node.go("active", "active")
    later = reader.api.create_node()
    reader.follow(before="ironic-lite restore")
    reader.stop_service()
    assert "web1" in reader.follow(through="resume --list")
    reader.follow()
    reader.api.refused(404, "GET", later.path)
    assert (reader.api.get("/pause")["paused"], node["provision_state"]) == (False, "clean failed")
    assert server.power
    assert holds_image(server.disk)


BY_PAGE = {
    "doc/updating-firmware.md": updating_firmware,
    "doc/replacing-a-server.md": replacing_a_server,
    "doc/retiring-a-server.md": retiring_a_server,
    "doc/sharing.md": giving_access,
    "doc/moving-from-ironic.md": moving_from_ironic,
    "doc/upgrading.md": upgrading,
    "doc/backups.md": restoring,
}

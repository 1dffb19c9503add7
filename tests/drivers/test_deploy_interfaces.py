"""The deploy interfaces other than direct, images from a registry, and a server with no BMC."""

import base64
import json

import pytest

from ironic_lite.simulator.options import Step
from tests.drivers.test_boot_media import ready_made
from tests.registry import Registry
from tests.service import eventually
from tests.site import CONTENT, Site, holds_image

LOGIN = "robot:pull-secret"
NO_CLEANING = {"automated_clean": False}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Registry(LOGIN) as registry:
        logins = registry.directory / "auth.json"
        logins.write_text(json.dumps({"auths": {f"{registry.host}/shared": {"auth": LOGIN}}}))
        options = {
            "oci": {"verify_ca": registry.ca_file, "authentication_config": logins},
            "conductor": {"clean_step_priority_override": "deploy.erase_pstore:50"},
            "api": {"disallow_clean_steps": "deploy.burnin_cpu"},
        }
        with Site(tmp_path_factory.mktemp("deploy"), **options) as running:
            running.registry = registry
            yield running
    assert "Traceback" not in running.service.log
    assert "pull-secret" not in running.service.log


def enrol(site, interface, info, **fields):
    server, node = site.enrol(fields=NO_CLEANING | {"deploy_interface": interface, "instance_info": info} | fields)
    return server, node.make_available()


def deploy_steps(node):
    run = node.api.get(f"{node.path}/runs", flow="deploy")["runs"][-1]
    return [step["step"] for step in run["steps"]]


def sent_to_agent(server, node, name):
    """The parameters with which a deployment starts this step of the agent."""
    gate = server.gate(name)
    node.send("active", configdrive={"user_data": "#cloud-config"})
    eventually(lambda: f"step deploy {name}" in server.events, describe=lambda: node.history())
    params = list(server.agent.commands.history.values())[-1].params
    gate.set()
    node.reaches("active")
    return params


def test_the_kernel_and_the_image_are_chosen_by_architecture_and_pulled_with_their_secrets(site):
    registry = site.registry
    entries = [(registry.push_disk("os/all:x86", b"other" * 1000), "amd64", "raw")]
    entries += [(registry.push_disk("os/all:arm", CONTENT), "arm64", "raw")]
    info = {"image_source": registry.push_index("os/all:1", entries), "image_pull_secret": LOGIN}
    server, node = enrol(site, "direct", info, properties={"cpu_arch": "aarch64"})
    ramdisk = {f"deploy_{part}": registry.push_disk(f"ipa/{part}:1", part.encode()) for part in ("kernel", "ramdisk")}
    node.patch(driver_info=server.driver_info | ramdisk)
    # The instance's secret is not for the agent's ramdisk.
    assert "image_pull_secret" in node.go("active", "deploy failed")["last_error"]
    node.patch(driver_info=server.driver_info | ramdisk | {"image_pull_secret": LOGIN})
    assert node.go("active", "active")["instance_info"]["image_pull_secret"] == "******"
    assert holds_image(server.disk)


def test_the_secret_in_driver_info_does_not_serve_a_lessee(site):
    info = {"image_source": site.registry.push_disk("os/owners:1", CONTENT)}
    server, node = enrol(site, "direct", info, owner="red", lessee="blue")
    node.patch(driver_info=server.driver_info | {"image_pull_secret": LOGIN})
    assert "image_pull_secret" in node.go("active", "deploy failed")["last_error"]
    node.patch(lessee=None)
    node.go("active", "active")


def test_custom_agent_runs_the_agents_own_step_with_the_config_drive(site):
    server, node = enrol(site, "custom-agent", {})
    server.options.extra_steps = [Step("install", ["deploy"], priority=80)]
    params = sent_to_agent(server, node, "install")
    assert params["node"]["instance_info"]["configdrive"] == {"user_data": "#cloud-config"}
    assert deploy_steps(node) == ["deploy", "install", "tear_down_agent", "switch_to_tenant_network", "boot_instance"]
    assert (server.power, server.boot_device) == (True, "disk")


@pytest.mark.parametrize("interface", ["bootc", "autodetect"])
def test_a_container_is_installed_by_the_agent(site, interface):
    url = site.registry.push_container("os/bootable:1")
    server, node = enrol(site, interface, {"image_source": url, "image_pull_secret": LOGIN})
    arguments = sent_to_agent(server, node, "execute_bootc_install")["step"]["args"]
    assert arguments["image_source"] == url
    assert base64.b64decode(base64.b64decode(arguments["oci_pull_secret"])).decode() == LOGIN
    assert arguments["configdrive"].startswith("H4sI")
    assert "write_image" not in deploy_steps(node)


@pytest.mark.parametrize("lessee", [None, "blue"])
def test_the_operators_login_reaches_no_container_of_a_lessee(site, lessee):
    server, node = enrol(site, "bootc", {"image_source": site.registry.push_container("shared/os:1")}, lessee=lessee)
    arguments = sent_to_agent(server, node, "execute_bootc_install")["step"]["args"]
    assert (arguments["oci_pull_secret"] is None) == bool(lessee)


@pytest.mark.parametrize("interface", ["bootc", "direct"])
def test_the_wrong_kind_of_image_fails_before_the_server_is_touched(site, interface):
    registry = site.registry
    url = registry.push_disk("os/file:1", CONTENT) if interface == "bootc" else registry.push_container("os/box:1")
    server, node = enrol(site, interface, {"image_source": url, "image_pull_secret": LOGIN})
    assert "deploy interface" in node.go("active", "deploy failed")["last_error"]
    assert server.events == []


@pytest.mark.parametrize(
    "info",
    [{"image_source": "https://images.example/os"}, {"image_checksum": "0" * 64}, {"bootc_tpm2_luks": "false"}],
)
def test_what_bootc_cannot_honour_is_refused(site, info):
    _, node = enrol(site, "bootc", {"image_source": f"oci://{site.registry.host}/os/bootable:1"} | info)
    node.refuses(400, "active")


def test_autodetect_chooses_again_at_each_rebuild_and_cleans_afterwards(site):
    in_memory = {part: site.origin.url(part) for part in ("kernel", "ramdisk")}
    server, node = enrol(site, "autodetect", in_memory)
    node.go("active", "active")
    assert deploy_steps(node) == ["deploy"]
    node.patch(instance_info=site.image)
    assert node.go("rebuild", "active")["deploy_interface"] == "autodetect"
    assert holds_image(server.disk)
    eventually(lambda: server.running == "disk")
    node.patch(instance_info=in_memory, automated_clean=True)
    node.go("rebuild", "active")
    eventually(lambda: server.running == "agent")
    node.go("deleted", "available")
    assert not holds_image(server.disk)


def test_noop_only_accounts_for_a_server(site):
    node = site.api.create_node("manual-management", deploy_interface="noop")
    node.make_active()
    assert deploy_steps(node) == ["deploy"]
    node.go("deleted", "available")


def test_a_server_without_a_bmc_is_cleaned_and_deployed_through_its_agent(site):
    server = site.fleet.add()
    node = site.api.create_node("manual-management", power_interface="agent", instance_info=site.image)
    site.api.post("/ports", {"node_uuid": node.uuid, "address": server.mac})
    assert "fast_track" in node.go("manage", "enroll")["last_error"]
    node.patch(driver_info={"fast_track": True})
    assert "by hand" in node.go("manage", "enroll")["last_error"]

    # Somebody boots the ramdisk from a USB stick.
    stick = site.fleet.directory / "stick.iso"
    server.cdrom = ready_made(site, stick.parent, stick.name, f"ipa-api-url={site.service.provisioning_url}")
    server.set_boot_device("cdrom")
    server.power_on()
    eventually(lambda: server.agent and server.agent.heartbeats)
    assert node.go("manage", "manageable")["power_state"] == "power on"
    site.api.refused(400, "PUT", f"{node.path}/states/power", {"target": "power off"})
    node.go("provide", "available")
    node.go("active", "active")
    eventually(lambda: server.running == "disk")
    assert holds_image(server.disk)
    assert (server.events.count("boot agent"), server.events.count("power off")) == (1, 0)

    # Its instance has no agent, so cleaning waits for somebody to reboot it from the network.
    node.send("deleted")
    eventually(lambda: any("Reboot it by hand" in line for line in node.history()))
    server.set_boot_device("pxe")
    server.reset()
    node.reaches("available")
    assert not holds_image(server.disk)


def test_the_configuration_adds_and_forbids_clean_steps(site):
    server, node = site.enrol()
    node.go("manage", "manageable")
    refusal = node.refuses(400, "clean", clean_steps=[{"interface": "deploy", "step": "burnin_cpu"}])
    assert "disallow_clean_steps" in refusal
    node.go("provide", "available")
    finished = [event.split()[-1] for event in server.events if event.startswith("finished clean")]
    assert finished == ["erase_devices_metadata", "erase_pstore", "erase_devices"]

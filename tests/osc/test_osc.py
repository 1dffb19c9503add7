"""The plugin's commands, through the real `openstack`."""

import json
import subprocess

import pytest
from osc_lib.exceptions import CommandError

from ironic_lite.osc.aggregates import _with_checksums
from ironic_lite.simulator.options import Step
from tests.service import BIN
from tests.site import holds_image


@pytest.fixture
def openstack(site):
    def run(*arguments, status=0):
        env = {"OS_AUTH_TYPE": "none", "OS_ENDPOINT": site.service.url, "HOME": str(site.service.directory)}
        done = subprocess.run([BIN / "openstack", "baremetal", *arguments], env=env, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return json.loads(done.stdout) if "json" in arguments else done.stderr

    return run


def test_an_aggregate_is_made_filled_and_deleted(site, openstack):
    name = "far #1?"
    made = openstack("aggregate", "create", name, "-f", "json")
    assert openstack("aggregate", "add", "host", name, "test", "-f", "json")["hosts"] == ["test"]
    assert {"ID": made["id"], "Name": name, "Hosts": ["test"]} in openstack("aggregate", "list", "-f", "json")
    assert openstack("aggregate", "show", str(made["id"]), "-f", "json")["uuid"] == made["uuid"]

    good, bad = site.publish("[bold]good", b"good" * 1024), site.publish("bad", b"bad")
    caching = ("aggregate", "cache", "image", name, "--wait", "--checksum", good["image_checksum"])
    bars = openstack(*caching, good["image_source"])
    assert all(text in bars for text in ("test  [bold]good", "4.0/4.0 KiB", "cached")), bars
    complaint = openstack(*caching, bad["image_source"], status=1)
    assert f"test: Image {bad['image_source']}: Checksum mismatch" in complaint

    assert openstack("aggregate", "remove", "host", name, "test", "-f", "json")["hosts"] == []
    assert "no host aggregate absent" in openstack("aggregate", "delete", "absent", name, status=1)
    site.api.refused(404, "GET", f"/os-aggregates/{made['id']}")


def test_checksums_are_paired_with_web_images():
    one, two, glance, sums = "http://a/1", "https://a/2", "glance://id", "http://a/SUMS"

    def pairs(*arguments):
        return [image.get("checksum") for image in _with_checksums(*arguments)]

    assert pairs([one, glance, two], ["x", "y"]) == ["x", None, "y"]
    assert pairs([one, glance, two], [sums]) == [sums, None, sums]
    assert pairs([glance], []) == [None]
    for checksums in ([], ["x"], ["x", "y", "z"]):
        with pytest.raises(CommandError):
            pairs([one, two], checksums)


def test_unservice_returns_a_node_to_its_workload(site, openstack):
    server, node = site.enrol(extra_steps=[Step("flash", ["service"])], failing_steps={"flash"})
    node.make_active().go("service", "service failed", service_steps=[{"interface": "deploy", "step": "flash"}])
    openstack("node", "unservice", node.uuid, "--wait", "60", "--os-baremetal-api-version", "1.50")
    assert node["provision_state"] == "active"
    node.until(lambda _: server.running == "disk")
    assert "HTTP 400" in openstack("node", "unservice", node.uuid, status=1)


def test_fleet_deploy_takes_an_enrolled_node_to_active(site, openstack):
    server, node = site.enrol()
    image = ("--image", site.image["image_source"], "--checksum", site.image["image_checksum"])
    openstack("fleet", "deploy", "--where", f"uuid={node.uuid}", "--yes", *image)
    assert node["provision_state"] == "active" and holds_image(server.disk)

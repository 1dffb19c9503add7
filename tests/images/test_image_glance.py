"""Images from a real Glance."""

import json
import uuid

import pytest

from ironic_lite import errors
from ironic_lite.images import Source
from ironic_lite.images.glance import GlanceImage, register_options
from tests.glance import Glance
from tests.images import test_image_cache
from tests.images.test_image_cache import DATA, MIB, OTHER, SHA256
from tests.images.test_precache import Request
from tests.origin import Origin
from tests.service import Service
from tests.site import CONTENT, Site, holds_image

site = test_image_cache.site
HIDDEN = "no active image of that id that is visible"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Glance(tmp_path_factory.mktemp("glance")) as glance:
        yield glance


@pytest.fixture
def glance(server, site):
    register_options()
    site.set("glance", endpoint_override=server.url)
    return server


@pytest.mark.parametrize("visibility", ["public", "community"])
def test_open_images(site, glance, visibility):
    image = glance.add(DATA, owner="red", visibility=visibility)
    site.cache.probe(Source(image, project="blue"))
    assert not site.files()
    assert site.read(Source(image, project="blue")) == DATA
    assert site.read(Source(f"glance://{image.upper()}", SHA256)) == DATA
    assert "mismatch" in site.refusal(Source(image, "0" * 64))


def test_a_cached_private_image_stays_private(site, glance):
    image = glance.add(DATA, owner="red", visibility="private")
    assert site.read(Source(image)) == site.read(Source(image, project="red")) == DATA
    assert HIDDEN in site.refusal(Source(image, SHA256, project="blue"))
    assert "mismatch" in site.refusal(Source(glance.add(OTHER), SHA256, project="blue"))
    with pytest.raises(errors.ImageError, match=HIDDEN):
        site.cache.probe(Source(image, project="blue"))


def test_sharing_can_be_withdrawn(site, glance):
    image = glance.add(DATA, owner="red", visibility="shared")
    glance.call("POST", f"images/{image}/members", json={"member": "blue"})
    assert site.read(Source(image, project="blue")) == DATA
    assert HIDDEN in site.refusal(Source(image, project="green"))
    glance.change(image, visibility="private")
    assert HIDDEN in site.refusal(Source(image, project="blue"))


def test_missing_empty_deactivated_and_mislabelled_images(site, glance):
    deactivated = glance.add(DATA)
    site.get(Source(deactivated))
    glance.call("POST", f"images/{deactivated}/actions/deactivate")
    for image in (str(uuid.uuid4()), glance.add(None), deactivated):
        assert HIDDEN in site.refusal(Source(image))
    assert "declared as 'qcow2'" in site.refusal(Source(glance.add(OTHER, disk_format="qcow2")))


def test_the_last_known_visibility_holds_while_glance_is_down(site, glance):
    private, deleted = (glance.add(data, owner="red", visibility="private") for data in (DATA, OTHER))
    site.get(Source(private), disk=False)
    site.get(Source(deleted), disk=False)
    glance.call("DELETE", f"images/{deleted}")
    assert HIDDEN in site.refusal(Source(deleted))
    site.restart()
    site.origin.stop()
    site.set("glance", endpoint_override=site.origin.url("down"))
    assert site.read(Source(private, project="red")) == DATA
    assert HIDDEN in site.refusal(Source(private, project="blue"))
    assert HIDDEN in site.refusal(Source(deleted, project="red"))
    assert "does not answer" in site.refusal(Source(str(uuid.uuid4())))


def test_glance_serves_the_rest_of_a_broken_download(glance):
    with GlanceImage(glance.add(DATA)).open(1000, 60) as stream:
        assert (stream.start, stream.size, b"".join(stream.chunks)) == (1000, MIB, DATA[1000:])


@pytest.fixture
def stand_in(site):
    """The id of an image on a server that plays Glance, for what the real one cannot be made to do."""
    image = str(uuid.uuid4())
    register_options()
    site.set("glance", endpoint_override=site.origin.url("v2"))
    version = {"id": "v2.0", "status": "CURRENT", "links": [{"rel": "self", "href": site.origin.url("v2")}]}
    site.origin.add("v2", json.dumps({"version": version}).encode())
    site.origin.add(f"v2/images/{image}", json.dumps({"status": "active", "visibility": "public"}).encode())
    return image


def test_glance_is_found_once_it_comes_up(site, stand_in):
    site.origin.add(f"v2/images/{stand_in}/file", DATA, cuts=[1000])
    site.origin.stop()
    site.refusal(Source(stand_in))
    site.origin.start()
    assert site.read(Source(stand_in)) == DATA


def test_the_token_does_not_follow_a_redirect(site, stand_in):
    image = stand_in
    with Origin() as objects:
        site.origin.redirect(f"v2/images/{image}/file", objects.add("data", DATA))
        assert site.read(Source(image)) == DATA
        assert site.origin.requests[-1].headers["X-Auth-Token"]
        assert [request.headers["X-Auth-Token"] for request in objects.requests] == [None]


def test_an_unconfigured_glance_is_named(site):
    assert "Glance is not configured" in site.refusal(Source(str(uuid.uuid4())))


def test_an_operator_precaches_a_private_image_by_its_uuid(server, tmp_path):
    image, absent = server.add(DATA, owner="red", visibility="private"), str(uuid.uuid4())
    with Service(tmp_path, glance={"endpoint_override": server.url}) as service:
        assert absent in service.api.refused(400, "POST", "/os-aggregates/all/images", {"cache": [{"id": absent}]})
        [row] = Request(service, {"id": image}).finish()
    assert (row["id"], row["status"], row["bytes_done"]) == (image, "cached", len(DATA))


def test_an_instances_project_leases_the_node_and_uses_its_private_image(server, tmp_path):
    info = {"image_source": server.add(CONTENT, owner="blue", visibility="private"), "project_id": "blue"}
    with Site(tmp_path, glance={"endpoint_override": server.url}) as site:
        machine, node = site.enrol(fields={"owner": "red", "instance_info": info, "automated_clean": False})
        assert node.make_active()["lessee"] == "blue"
        assert holds_image(machine.disk)
        assert node.go("deleted", "available")["lessee"] is None

        # A lessee that somebody has set is neither replaced nor removed.
        node.patch(lessee="green", instance_info=info)
        assert HIDDEN in node.go("active", "deploy failed")["last_error"]
        assert node.go("deleted", "available")["lessee"] == "green"

"""oci:// images, from a real registry."""

import base64
import gzip
import hashlib
import json
import random

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from ironic_lite import errors
from ironic_lite.images import Source, encodings, logins, reference
from tests.images import test_image_cache
from tests.images.test_image_cache import DATA, MIB, OTHER, SHA256
from tests.origin import Origin
from tests.registry import MANIFEST, Registry

site = test_image_cache.site
LOGIN = "robot:s3cr:et"
ENCODED = base64.b64encode(LOGIN.encode()).decode()


@pytest.fixture(scope="module")
def registries():
    with Registry() as public, Registry(LOGIN) as basic, Registry(LOGIN, tokens=True) as tokens:
        yield {"public": public, "basic": basic, "tokens": tokens}


@pytest.fixture
def registry(request, site, registries):
    chosen = registries[getattr(request, "param", "public")]
    site.set("oci", verify_ca=str(chosen.ca_file))
    return chosen


def test_a_tag_is_followed_and_a_digest_is_not(site, registry):
    url = registry.push_disk("os/moving:latest", DATA)
    pinned = registry.by_digest(url)
    Source(url).validate(require_checksum=True)
    site.cache.probe(Source(url))
    assert site.read(Source(url.removesuffix(":latest"))) == DATA
    registry.push_disk("os/moving:latest", OTHER)
    assert site.read(Source(url)) == OTHER
    assert site.read(Source(pinned)) == DATA
    assert site.read(Source(pinned.replace("@", ":latest@"))) == DATA
    assert "no such" in site.refusal(Source(f"{url}-missing"))


def test_a_checksum_that_is_given_all_the_same_must_match(site, registry):
    url = registry.push_disk("os/summed:1", DATA)
    assert "mismatch" in site.refusal(Source(url, "0" * 64))
    assert site.read(Source(url, hashlib.sha512(DATA).hexdigest())) == DATA
    assert "mismatch" in site.refusal(Source(url, "0" * 64))


@pytest.mark.parametrize(("kind", "pack"), [("gzip", gzip.compress), ("zstd", zstandard.compress)])
def test_a_compressed_layer_is_unpacked(site, registry, kind, pack):
    packed = pack(DATA)
    url = registry.push_disk(f"os/packed:{kind}", packed, f"application/{kind}")
    for checksum in (hashlib.sha256(packed).hexdigest(), SHA256, None):
        assert site.read(Source(url, checksum)) == DATA
    assert "cut short" in site.refusal(Source(registry.push_disk("os/packed:cut", packed[:-9], f"application/{kind}")))
    site.set("image_cache", max_image_size_mib=2)
    bomb = registry.push_disk("os/packed:bomb", pack(bytes(3 * MIB)), f"application/{kind}")
    assert "max_image_size_mib" in site.refusal(Source(bomb))


def test_an_index_is_searched_by_architecture_and_disk_type(site, registry):
    entries = [
        (registry.push_disk(f"os/multi:{number}", f"{architecture} {kind}".encode()), architecture, kind)
        for number, (architecture, kind) in enumerate(
            [("unknown", None), ("amd64", "hyperv"), ("amd64", "applehv"), ("x86_64", "qemu"), ("arm64", "raw")]
        )
    ]
    url = registry.push_index("os/multi:all", [(registry.push_container("os/multi:box"), "amd64", None), *entries])
    assert site.read(Source(url, architecture="x86_64")) == b"x86_64 qemu"
    assert site.read(Source(registry.by_digest(url), architecture="aarch64")) == b"arm64 raw"
    assert "aarch64, x86_64" in site.refusal(Source(url, architecture="riscv64"))
    assert "cpu_arch" in site.refusal(Source(url))
    assert site.read(Source(registry.push_index("os/multi:one", entries[:3]))) == b"amd64 applehv"


def test_what_is_not_one_file_is_refused(site, registry):
    assert "bootc" in site.refusal(Source(registry.push_container("os/other:container")))
    assert "2 files" in site.refusal(Source(registry.push_files("os/other:two", [b"a", b"b"], "text/plain")))
    directory = registry.push_disk("os/other:dir", gzip.compress(b"a"), "application/vnd.oci.image.layer.v1.tar+gzip")
    assert "archive" in site.refusal(Source(directory))


def test_content_that_differs_from_its_digest_is_refused(site, registry):
    data = random.Random(3).randbytes(1000)
    url = registry.push_disk("os/damaged:1", data)
    registry.blob_path(data).write_bytes(data[::-1])
    assert hashlib.sha256(data).hexdigest() in site.refusal(Source(url))


@pytest.mark.parametrize("registry", ["basic", "tokens"], indirect=True)
def test_a_private_image_needs_its_login_even_once_it_is_cached(site, registry):
    url = registry.push_disk("private/os:1", DATA)
    for secret in (LOGIN, ENCODED, f"{ENCODED}\n"):
        assert site.read(Source(url, pull_secret=secret)) == DATA
    assert "image_pull_secret" in site.refusal(Source(url))
    refusal = site.refusal(Source(url, pull_secret="robot:wrong-one"))
    assert "refused the login" in refusal
    assert "wrong-one" not in refusal
    kept = b"".join(path.read_bytes() for path in (site.directory / "cache/records").iterdir())
    assert b"s3cr" not in kept


@pytest.mark.parametrize("registry", ["tokens"], indirect=True)
def test_a_public_image_takes_an_anonymous_token(site, registry):
    assert site.read(Source(registry.push_disk("public/os:1", DATA))) == DATA


@pytest.mark.parametrize("registry", ["tokens"], indirect=True)
def test_the_operators_logins_serve_nodes_without_a_secret(site, registry):
    url, path = registry.push_disk("team/os:1", DATA), site.directory / "auth.json"
    site.set("oci", authentication_config=str(path))
    assert "cannot be read" in site.refusal(Source(url))
    wrong, right = {"username": "robot", "password": "wrong"}, {"auth": ENCODED}
    for auths in ({f"https://{registry.host}/v1/": right}, {registry.host: wrong, f"{registry.host}/team": right}):
        path.write_text(json.dumps({"auths": auths}), "utf-8-sig")
        assert site.read(Source(url)) == DATA
    assert "refused the login" in site.refusal(Source(url, pull_secret="its:own"))
    path.write_text(json.dumps({"auths": {"elsewhere.example": right, f"{registry.host}/te": right}}))
    assert "wants a login" in site.refusal(Source(url))
    path.write_text("auths:")
    assert "JSON" in site.refusal(Source(url))


def test_a_cached_image_outlives_its_registry_for_those_who_had_it(site):
    with Registry(LOGIN) as registry:
        site.set(None, webserver_verify_ca=str(registry.ca_file))
        source = Source(registry.push_disk("os:1", DATA), pull_secret=LOGIN)
        site.get(source)
        registry.kill()
        assert site.read(source) == DATA
        assert "connection" in site.refusal(Source(source.href))


def test_plain_http_must_be_permitted_and_is_no_way_round_a_certificate(site, registries):
    with Registry(tls=False) as plain:
        source = Source(plain.push_disk("os:1", DATA))
        assert "permit_fallback_to_http_transport" in site.refusal(source)
        site.set("oci", permit_fallback_to_http_transport=True)
        assert site.read(source) == DATA
    assert "not trusted" in site.refusal(Source(f"oci://{registries['public'].host}/os:1"))


def test_a_blob_is_resumed_from_a_store_that_never_sees_the_login(site):
    """Public registries redirect to such a store. The one that the tests start cannot, so it is played here."""
    origin = site.origin
    site.set("oci", permit_fallback_to_http_transport=True)
    manifest = json.dumps({"mediaType": MANIFEST, "layers": [{"digest": f"sha256:{SHA256}", "size": MIB}]}).encode()
    with Origin() as store:
        moved = {"Location": store.add("blob", DATA, cuts=[1000])}
        origin.add("v2/os/manifests/1", manifest, authorization=f"Basic {ENCODED}")
        origin.add(f"v2/os/blobs/sha256:{SHA256}", status=307, headers=moved, authorization=f"Basic {ENCODED}")
        assert site.read(Source(f"oci://127.0.0.1:{origin.port}/os:1", pull_secret=LOGIN)) == DATA
        assert (store.downloads("blob"), store.bytes_sent) == (2, MIB)
        assert not any("Authorization" in request.headers for request in store.requests)
    origin.add(f"v2/os/manifests/sha256:{SHA256}", manifest)
    assert "does not have the digest" in site.refusal(Source(f"oci://127.0.0.1:{origin.port}/os@sha256:{SHA256}"))


@pytest.mark.parametrize(
    "url", ["oci://host", "oci://host/UPPER", "oci://u:hunter2@host/os", "oci://host/os@md5:00", "oci://host/../os"]
)
def test_a_reference_that_is_not_valid_is_refused_without_quoting_it(url):
    with pytest.raises(errors.Invalid) as caught:
        Source(url).validate(require_checksum=True)
    assert "hunter2" not in f"{caught.value} {Source(url)}"


@settings(derandomize=True, deadline=None)
@given(st.text("ab0.-_/:@[]?# \n", max_size=30))
def test_a_parsed_reference_cannot_leave_its_repository(rest):
    try:
        parsed = reference.parse(f"oci://host/{rest}")
    except errors.Invalid:
        return
    assert parsed.registry == "host"
    assert all(part[0].isalnum() for part in parsed.repository.split("/"))
    assert not set(parsed.repository + parsed.tag) & set("?#@: \n")


@settings(derandomize=True, deadline=None)
@given(st.text("abc$+é", min_size=1), st.text("abc:=/é", min_size=1))
def test_both_spellings_of_a_pull_secret_give_the_same_login(user, password):
    login = logins.Login(user, password)
    assert logins.parse_pull_secret(f"{user}:{password}") == logins.parse_pull_secret(login.encoded) == login


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.binary(max_size=2000), min_size=1, max_size=3), st.integers(1, 700))
def test_zstd_frames_are_joined_however_they_are_cut(frames, step):
    packed = b"".join(map(zstandard.compress, frames))
    chunks = [packed[start : start + step] for start in range(0, len(packed), step)]
    assert b"".join(encodings.decode(chunks, "zstd")) == b"".join(frames)

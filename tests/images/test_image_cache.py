"""Sharing, keeping, granting and evicting images. Also the fixtures of the other image tests."""

import hashlib
import random
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from ironic_lite import errors
from ironic_lite.conf import CONF
from ironic_lite.images import Cache, Source, cache, shared_cache, store
from tests.origin import Origin

MIB = 1024 * 1024
DATA = random.Random(1).randbytes(MIB)
OTHER = random.Random(2).randbytes(MIB)
SHA256 = hashlib.sha256(DATA).hexdigest()


class Site:
    """A cache, its origin, and a clock that only the test moves."""

    def __init__(self, directory, origin):
        self.directory = directory
        self.origin = origin
        self.now = time.time()
        self.overridden = []
        self.set(None, state_path=str(directory))
        self.set("image_cache", download_retries=2)
        self.cache = Cache(clock=lambda: self.now)

    def set(self, group, **options):
        for name, value in options.items():
            CONF.set_override(name, value, group)
            self.overridden.append((name, group))

    def restart(self):
        self.cache.close()
        self.cache = Cache(clock=lambda: self.now)

    def get(self, source, disk=True):
        self.now += 61  # past the reuse of any earlier result
        image = self.cache.request(source, disk=disk).wait(120)
        assert image
        return image

    def read(self, source, disk=True):
        return self.get(source, disk).path.read_bytes()

    def refusal(self, source, disk=True):
        before = self.files()
        with pytest.raises(errors.ImageError) as caught:
            self.get(source, disk)
        assert self.files() == before
        return str(caught.value)

    def files(self):
        return {*self.cache.scratch.iterdir(), *(self.directory / "cache/blobs").iterdir()}


def until(condition):
    deadline, pause = time.monotonic() + 60, 0.001
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(pause := min(pause * 2, 0.1))


@pytest.fixture
def site(tmp_path):
    with Origin() as origin:
        site = Site(tmp_path, origin)
        yield site
        site.cache.close()
    for name, group in site.overridden:
        CONF.clear_override(name, group)


def test_one_download_serves_every_project_checksum_and_purpose(site):
    url = site.origin.add("os.raw", DATA)
    sums = [SHA256, hashlib.md5(DATA).hexdigest(), hashlib.sha512(DATA).hexdigest(), None]
    sources = [Source(url, sums[n % 4], project=f"p{n % 5}") for n in range(60)]
    site.origin.flowing.clear()
    with ThreadPoolExecutor(8) as pool:
        downloads = list(pool.map(lambda n: site.cache.request(sources[n], disk=n % 3 == 0), range(60)))
    until(lambda: all(download.bytes_total == MIB for download in downloads))
    assert downloads[0].wait(0) is None and downloads[0].bytes_done == 0
    assert site.cache.request(sources[0], disk=True) is downloads[0]
    site.origin.flowing.set()
    assert {download.wait(60).digest for download in downloads} == {SHA256}
    assert downloads[0].bytes_done == site.origin.bytes_sent == MIB


def test_one_askers_wrong_checksum_does_not_fail_the_others(site):
    url = site.origin.add("os.raw", DATA)
    site.origin.flowing.clear()
    wrong = site.cache.request(Source(url, "0" * 64), disk=True)
    until(lambda: wrong.bytes_total)
    right = site.cache.request(Source(url, SHA256), disk=True)
    until(lambda: right.bytes_total)
    site.origin.flowing.set()
    assert right.wait(60).path.read_bytes() == DATA
    with pytest.raises(errors.ImageError, match="Checksum mismatch"):
        wrong.wait(60)
    assert site.origin.downloads("os.raw") == 1


def test_every_poller_sees_a_failure_and_a_later_attempt_is_fresh(site):
    source = Source(site.origin.url("os.raw"), SHA256)
    for _ in range(20):
        with pytest.raises(errors.ImageError, match="404"):
            site.cache.request(source, disk=True).wait(60)
    assert site.origin.downloads("os.raw") == 1
    site.origin.add("os.raw", DATA)
    site.now += 6
    assert site.cache.request(source, disk=True).wait(60).digest == SHA256


def test_downloads_queue_but_cached_images_do_not(site):
    site.set("image_cache", parallel_downloads=2)
    site.restart()
    cached = Source(site.origin.add("cached", DATA), SHA256)
    site.get(cached)
    site.origin.flowing.clear()
    downloads = [site.cache.request(Source(site.origin.add(f"{n}", OTHER)), disk=True) for n in range(5)]
    until(lambda: site.origin.active == 2)
    assert site.read(cached) == DATA
    assert site.origin.active == 2
    site.origin.flowing.set()
    assert all(download.wait(60) for download in downloads)


@pytest.mark.parametrize("outage", ["off", "silent", "503"])
def test_cached_images_survive_a_restart_and_an_outage(site, outage):
    url = site.origin.add("os.raw", DATA)
    sums = site.origin.add("SUMS", f"{SHA256}  os.raw\n".encode())
    site.get(Source(url, sums), disk=False)
    (site.cache.scratch / "leftover").touch()
    site.restart()
    assert not list(site.cache.scratch.iterdir())
    site.set(None, webserver_verify_timeout=1)
    for file in site.origin.files.values():
        file.status = 503
    if outage != "503":
        site.origin.stop()
    with socket.create_server(("127.0.0.1", site.origin.port if outage == "silent" else 0)):
        for checksum in (sums, SHA256, hashlib.sha512(DATA).hexdigest(), None):
            assert site.read(Source(url, checksum, project="tenant")) == DATA
    assert site.origin.downloads("os.raw") == 1


def test_a_changed_sums_file_brings_the_new_image(site):
    source = Source(site.origin.url("os.raw"), site.origin.url("SUMS"))
    for data in (DATA, DATA, OTHER):
        site.origin.add("os.raw", data)
        site.origin.add("SUMS", f"{hashlib.sha256(data).hexdigest()}  ./os.raw".encode())
        assert site.read(source) == data
    assert site.read(replace(source, checksum=SHA256)) == DATA
    assert site.origin.downloads("os.raw") == 2


@pytest.mark.parametrize(("etag", "downloads"), [(True, 2), (False, 3)])
def test_a_changed_url_without_a_checksum_is_not_served_stale(site, etag, downloads):
    for data in (DATA, DATA, OTHER):
        source = Source(site.origin.add("kernel", data, etag=etag))
        assert site.read(source, disk=False) == data
    assert site.origin.downloads("kernel") == downloads
    del site.origin.files["kernel"]
    assert "404" in site.refusal(source, disk=False)


def test_a_digest_alone_opens_nothing(site):
    secret = site.directory / "secret"
    secret.write_bytes(DATA)
    blob = site.get(Source(secret.as_uri(), SHA256, trusted=True)).path
    assert "outside" in site.refusal(Source(secret.as_uri(), SHA256))
    assert "404" in site.refusal(Source(site.origin.url("nothing"), SHA256))
    assert "mismatch" in site.refusal(Source(site.origin.add("mine", OTHER), SHA256))
    site.set("conductor", file_url_allowed_paths=[str(site.directory)])
    assert "outside" in site.refusal(Source(blob.as_uri()))


def test_grants_survive_a_restart_expire_and_cannot_be_altered(site):
    image = site.get(Source(site.origin.add("os.raw", DATA), SHA256))
    other = site.get(Source(site.origin.add("other", OTHER)))
    token = site.cache.grant(image, 100)
    site.restart()
    assert site.cache.open_grant(token) == image.path
    digest, expiry, signature = token.split("-")
    altered = [f"{other.digest}-{expiry}-{signature}", f"{digest}-{int(expiry) + 1}-{signature}"]
    for bad in ("", digest, "../key", "é", token + "\n", *altered):
        with pytest.raises(errors.NotFound):
            site.cache.open_grant(bad)
    site.now += 101
    with pytest.raises(errors.NotFound):
        site.cache.open_grant(token)
    assert (site.directory / "cache").stat().st_mode & 0o077 == 0


def test_eviction_by_age_is_put_off_by_asking_again(site):
    site.set("image_cache", max_age=1000)
    source = Source(site.origin.add("os.raw", DATA), SHA256)
    image = site.get(source)
    site.now += 900
    site.get(source)
    assert site.cache.expires_at(image.digest).timestamp() == pytest.approx(site.now + 1000, abs=0.01)
    site.now += 999
    site.cache.evict()
    assert image.path.exists()
    site.now += 2
    site.cache.evict()
    assert not site.files()
    assert site.read(source) == DATA


def test_eviction_by_size_takes_the_oldest_that_is_not_in_use(site):
    granted, old, new = (site.get(Source(site.origin.add(f"{n}", bytes([n]) * MIB))) for n in range(3))
    site.cache.grant(granted, 5000)
    site.set("image_cache", max_size_mib=2)
    site.cache.evict()
    assert len(site.files()) == 3, "all were just handed out"
    site.now += 1000
    site.restart()
    site.cache.evict()
    assert site.files() == {granted.path, new.path} and not old.path.exists()
    site.set("image_cache", max_size_mib=0, max_age=1)
    site.cache.evict()
    assert site.files() == {granted.path}
    site.now += 5000
    site.cache.evict()
    assert not site.files()


def test_a_built_file_is_moved_in(site):
    built = site.cache.scratch / "boot.iso"
    built.write_bytes(DATA)
    Cache().close()  # a second process must not take it for a leftover
    image = site.cache.add(built)
    assert (image.digest, image.size, site.files()) == (SHA256, MIB, {image.path})
    assert site.cache.open_grant(site.cache.grant(image)).read_bytes() == DATA


def test_a_disk_that_fills_is_named_and_keeps_nothing_partial(site, monkeypatch):
    full = site.directory / "cache/scratch/full"

    def file_on_a_full_disk():
        full.symlink_to("/dev/full")
        return full

    source = Source(site.origin.add("os.raw", DATA), SHA256)
    with monkeypatch.context() as patch:
        patch.setattr(site.cache._store, "new_file", file_on_a_full_disk)
        assert "disk is full" in site.refusal(source)
    assert site.read(source) == DATA


def test_an_image_too_large_for_the_disk_is_refused_before_it_is_read(site):
    site.get(Source(site.origin.add("os.raw", DATA), SHA256))
    site.now += 1000
    site.set("image_cache", max_image_size_mib=2**50)
    assert "too full" in site.refusal(Source(site.origin.add("huge", headers={"Content-Length": 2**62})))


def test_closing_ends_a_download_and_leaves_nothing(site):
    site.set("image_cache", rate_limit_kib=1)
    cache = shared_cache()
    assert shared_cache() is cache
    download = cache.request(Source(site.origin.add("os.raw", DATA)), disk=True)
    until(lambda: download.bytes_done)
    cache.close()
    with pytest.raises(errors.ImageError, match="stopping"):
        download.wait(60)
    assert not site.files()


def test_requests_beyond_the_limit_fail_until_others_are_over(site, monkeypatch):
    monkeypatch.setattr(cache, "MOST_REQUESTS", 1)
    first, second = (Source(site.origin.add(name, DATA), SHA256) for name in ("first", "second"))
    site.get(first)
    with pytest.raises(errors.ImageError, match="busy"):
        site.cache.request(second, disk=True).wait(60)
    assert site.read(second) == DATA


def test_what_is_remembered_of_locations_is_limited(site, monkeypatch):
    monkeypatch.setattr(store, "MOST_RECORDS", 2)
    url = site.origin.add("os", DATA)
    for signature in range(4):
        site.get(Source(f"{url}?signature={signature}", SHA256))
    site.cache.evict()
    assert len(list((site.directory / "cache/records").iterdir())) == 2

    records = store.Store(site.directory / "other", time.time)
    keys = ["copies", *map(str, range(store.MOST_ANSWERS + 1))]
    for key in keys:
        records.remember(url, key, [key])
    assert list(records.recall(url)) == ["copies", *keys[2:]]
    records.close()

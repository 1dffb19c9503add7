"""Downloads from servers that redirect, break, lie and ask for logins."""

import base64
import gzip
import hashlib
import logging
import ssl
import subprocess
import time
import zlib

import pytest

from ironic_lite import errors
from ironic_lite.images import Source
from tests import programs
from tests.images import test_image_cache
from tests.images.test_image_cache import DATA, MIB, OTHER, SHA256, until
from tests.origin import Origin

site = test_image_cache.site
LOGIN = "Basic " + base64.b64encode(b"user:s3cr@t").decode()


def test_redirects_are_followed_and_verified(site):
    site.origin.add("0", DATA)
    for hop, status in enumerate((308, 301, 303, 307, 302)):
        url = site.origin.redirect(f"{hop + 1}", f"/{hop}", status)
    site.cache.probe(Source(url, SHA256))
    assert "mismatch" in site.refusal(Source(url, "0" * 64))
    assert site.read(Source(url, SHA256)) == DATA


@pytest.mark.parametrize(
    ("target", "cause"), [("/os.raw", "loop"), ("file:///nowhere", "other than"), ("http://[", "other than")]
)
def test_bad_redirects_fail_cleanly(site, target, cause):
    assert cause in site.refusal(Source(site.origin.redirect("os.raw", target), SHA256))


@pytest.mark.parametrize("checksum", [SHA256, None])
def test_a_broken_download_resumes(site, checksum):
    url = site.origin.add("os.raw", DATA, cuts=[100_000] * 6)
    assert site.read(Source(url, checksum)) == DATA
    assert (site.origin.downloads("os.raw"), site.origin.bytes_sent) == (7, MIB)


@pytest.mark.parametrize("checksum", [SHA256, None])
@pytest.mark.parametrize("server", [{"length": False}, {"ranges": False}, {"etag": False}])
def test_a_short_reply_is_retried(site, server, checksum):
    assert site.read(Source(site.origin.add("os.raw", DATA, cuts=[1000], **server), checksum)) == DATA


def test_an_image_that_changes_between_attempts_is_not_spliced(site):
    site.origin.flowing.clear()
    download = site.cache.request(Source(site.origin.add("os.raw", DATA, cuts=[1000])), disk=True)
    until(lambda: download.bytes_total)
    site.origin.add("os.raw", OTHER)
    site.origin.flowing.set()
    assert download.wait(60).path.read_bytes() == OTHER


def test_a_download_that_never_completes_fails(site):
    assert "connection" in site.refusal(Source(site.origin.add("a", DATA, cuts=[10] + [0] * 50), SHA256))
    assert "mismatch" in site.refusal(Source(site.origin.add("b", OTHER, length=False), SHA256))
    site.origin.stop()
    assert "Connection refused" in site.refusal(Source(site.origin.url("a"), SHA256))


@pytest.mark.parametrize("length", [True, False])
def test_size_cap(site, length):
    site.set("image_cache", max_image_size_mib=1)
    assert "max_image_size_mib" in site.refusal(Source(site.origin.add("a", DATA + b"x", length=length)))
    assert site.read(Source(site.origin.add("b", DATA, length=length), SHA256)) == DATA


def test_time_cap(site):
    site.set("image_cache", download_timeout=1)
    site.origin.rate = MIB / 4
    assert "download_timeout" in site.refusal(Source(site.origin.add("os.raw", DATA)))


def test_the_rate_limit_is_shared(site):
    site.set("image_cache", rate_limit_kib=2048)
    started = time.monotonic()
    downloads = [site.cache.request(Source(site.origin.add(name, DATA)), disk=True) for name in "ab"]
    assert all(download.wait(60) for download in downloads)
    assert time.monotonic() - started > 0.85  # a lower bound, which load cannot break


@pytest.mark.parametrize("encoding", ["gzip", "deflate"])
def test_content_encoding_is_undone_for_images_and_sums(site, encoding):
    pack = gzip.compress if encoding == "gzip" else zlib.compress
    headers = {"Content-Encoding": encoding}
    url = site.origin.add("os.raw", pack(DATA[:1000]) + pack(DATA[1000:]), headers=headers)
    sums = site.origin.add("SUMS", pack(f"{SHA256}  os.raw\n".encode()), headers=headers)
    assert site.read(Source(url, sums)) == DATA
    assert site.read(Source(site.origin.add("kernel", pack(DATA), headers=headers)), disk=False) == DATA


def test_a_bad_content_encoding_is_refused(site):
    def refusal(name, body, encoding="gzip"):
        return site.refusal(Source(site.origin.add(name, body, headers={"Content-Encoding": encoding}), SHA256))

    assert "cut short" in refusal("short", gzip.compress(DATA)[:-20])
    assert "but it is not" in refusal("plain", b"plain text")
    assert "not supported" in refusal("brotli", b"anything", "br")
    site.set("image_cache", max_image_size_mib=2)
    assert "larger than" in refusal("bomb", gzip.compress(bytes(8 * 2**20)))


def test_a_packed_file_that_is_labelled_as_encoded_stays_packed(site):
    packed = gzip.compress(DATA)
    url = site.origin.add("initrd.gz", packed, headers={"Content-Encoding": "gzip"})
    assert site.read(Source(url, hashlib.sha256(packed).hexdigest()), disk=False) == packed


def test_faulty_sums_files_are_named(site):
    url = site.origin.add("my os.raw", DATA).replace(" ", "%20") + "?signature=1"
    sums = site.origin.add("SUMS", f"\ufeff{SHA256} *my os.raw\r\n".encode())
    assert "md5 was given, but the sums file holds sha256" in site.refusal(Source(url, sums, "md5"))
    assert "NONE: The server answered 404" in site.refusal(Source(url, site.origin.url("NONE")))
    assert "larger than" in site.refusal(Source(url, site.origin.add("BIG", DATA * 5)))
    assert site.origin.downloads("my os.raw") == 0
    assert site.read(Source(url, sums)) == DATA


def test_probe_asks_the_origin_and_downloads_nothing(site):
    url = site.origin.add("os.raw", DATA)
    site.cache.probe(Source(url, SHA256))
    assert site.origin.bytes_sent == 0
    site.origin.flowing.clear()
    site.cache.probe(Source(site.origin.add("get-only", DATA, head=False)))
    for source in (Source(url + "x"), Source(url, url + ".sha256")):
        with pytest.raises(errors.ImageError, match=r"os\.raw.*404"):
            site.cache.probe(source)
    assert not site.files()


@pytest.mark.parametrize("configured", [True, False])
def test_a_login_goes_to_its_origin_alone(site, monkeypatch, configured):
    netrc = site.directory / "netrc"
    netrc.write_text("default login netrc password netrc\n")
    monkeypatch.setenv("NETRC", str(netrc))
    base = with_login = site.origin.url().replace("//", "//user:s3cr%40t@")
    if configured:
        (site.directory / "logins").write_text(f"# mirror\r\n{with_login} \r\n")
        site.set("image_cache", credentials_file=str(site.directory / "logins"))
        base = site.origin.url()
    with Origin() as elsewhere:
        site.origin.redirect("a", "/b")
        site.origin.redirect("b", elsewhere.redirect("c", site.origin.add("d", DATA, authorization=LOGIN)))
        assert site.read(Source(base + "a", elsewhere.add("SUM", SHA256.encode()))) == DATA
        assert [request.headers["Authorization"] for request in elsewhere.requests] == [None, None]
    assert [request.headers["Authorization"] for request in site.origin.requests] == [LOGIN] * 3


def test_credentials_are_needed_again_and_never_shown(site, caplog):
    caplog.set_level(logging.INFO)
    url = site.origin.add("os.raw", DATA, authorization=LOGIN)
    secret = url.replace("//", "//user:s3cr%40t@")
    site.get(Source(secret, SHA256))
    assert "401" in site.refusal(Source(url, SHA256))
    site.origin.stop()
    shown = [
        site.refusal(Source(secret + "?token=s3cr", SHA256)),
        site.refusal(Source(url, secret + "?token=s3cr")),
        site.refusal(Source("http://user:s3cr/t@127.0.0.1/os.raw")),
        repr(Source(secret, secret)),
        caplog.text,
    ]
    assert all("os.raw" in text and "s3cr" not in text for text in shown)
    assert not any(b"s3cr" in path.read_bytes() for path in site.directory.rglob("*") if path.is_file())


def test_tls_is_verified_and_not_dropped_without_a_checksum(site):
    programs.require("openssl")
    pem, key = site.directory / "cert.pem", site.directory / "key.pem"
    command = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), "-out", pem, "-keyout", key], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem, key)
    with Origin(tls=context) as secure:
        source = Source(secure.add("os.raw", DATA))
        assert "certificate is not trusted" in site.refusal(source)
        site.set(None, webserver_verify_ca=str(pem))
        assert site.read(source) == DATA
        mirror = secure.redirect("mirror", site.origin.add("os.raw", DATA))
        assert "https to http" in site.refusal(Source(mirror))
        assert site.read(Source(mirror, SHA256)) == DATA


def test_the_configured_image_server_login_goes_only_to_the_hosts_that_may_see_it(site):
    def source(name):
        return Source(site.origin.add(name, DATA, authorization=LOGIN), SHA256)

    site.set("deploy", image_server_user="user", image_server_password="s3cr@t")
    assert "401" in site.refusal(source("noauth"))
    site.set("deploy", image_server_auth_strategy="http_basic")
    assert site.read(source("any")) == DATA
    with Origin() as other:
        assert site.read(Source(site.origin.redirect("moved", other.add("os.raw", DATA)), SHA256)) == DATA
        assert not any("Authorization" in request.headers for request in other.requests)
    site.set("deploy", image_server_auth_permit_unknown_hosts=False)
    assert "401" in site.refusal(source("unknown"))
    site.set("deploy", image_server_auth_hosts=["0.0.1", ".example"])
    assert "401" in site.refusal(source("unlisted"))
    site.set("deploy", image_server_auth_hosts=["127.0.0.1"])
    assert site.read(source("listed")) == DATA
    site.set("deploy", image_server_password="")
    assert "image_server_password" in site.refusal(source("half"))
